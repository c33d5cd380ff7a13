"""Untuned `KFAC()` against tuned AdamW: the time to AdamW's best validation loss.

python benchmarks/held_out.py train [PROBLEM...]    tune and train; may be stopped and resumed
python benchmarks/held_out.py time [PROBLEM...]     time the steps in turn; run nothing else
python benchmarks/held_out.py table                 print the results
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")

import rivals
from problems import FRESH, PROBLEMS
from rivals import Setting
from runner import Runner

import adaptive_hf as ahf

RESULTS = Path("results/held_out")
TUNING_SEED, SEEDS = 1000, (0, 1, 2)
EVALUATIONS = 50  # in as many steps as AdamW's run, which is also where KFAC stops
TIMED_STEPS, ROUNDS = 64, 4

Curve = list[tuple[int, float, float]]  # the step, the validation loss and the test loss


def stored(problem: str, name: str, compute: Callable[[], Any] | None = None) -> Any:
    path = RESULTS / problem / f"{name}.json"
    if compute and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def curve(runner: Runner, steps: Iterator[int]) -> Curve:
    length, rows = runner.problem.steps, []
    try:
        for step in islice(steps, length):
            if step % (length // EVALUATIONS) == 0:
                rows.append((step, runner.loss("validation"), runner.loss("test")))
    except FloatingPointError:
        rows.append((length, float("inf"), float("inf")))
    return rows


def best(rows: Curve) -> tuple[int, float, float]:
    return min(rows, key=lambda row: row[1])


def train(name: str) -> None:
    problem = PROBLEMS[name]
    optimizer, adopt = rivals.adamw(problem.steps)
    baseline, ours = Runner(problem, optimizer), Runner(problem, ahf.KFAC())

    def adamw(setting: Setting, seed: int) -> Curve:
        return curve(baseline, baseline.steps(seed, prepare=partial(adopt, setting)))

    def score(setting: Setting) -> float:
        trial = f"trial {setting.learning_rate:g} {setting.weight_decay:g}"
        return best(stored(name, trial, partial(adamw, setting, TUNING_SEED)))[1]

    winner = Setting(*stored(name, "winner", partial(rivals.search, score)))
    for seed in SEEDS:
        stored(name, f"adamw {seed}", partial(adamw, winner, seed))
        stored(name, f"kfac {seed}", lambda seed=seed: curve(ours, ours.steps(seed)))


def step_seconds(name: str) -> dict[str, list[float]]:
    """Return the seconds of each one's first step, and of an average later one."""
    problem = PROBLEMS[name]
    optimizer, adopt = rivals.adamw(problem.steps)
    adopt(Setting(*stored(name, "winner")))
    runs = {
        "adamw": Runner(problem, optimizer).steps(0),
        "kfac": Runner(problem, ahf.KFAC()).steps(0),
    }

    def seconds(steps: Iterator[int], count: int) -> float:
        started = time.perf_counter()
        for _ in islice(steps, count):
            pass
        return time.perf_counter() - started

    first = {key: seconds(steps, 1) for key, steps in runs.items()}
    rounds = [{key: seconds(it, TIMED_STEPS) for key, it in runs.items()} for _ in range(ROUNDS)]
    return {key: [first[key], mean(it[key] for it in rounds) / TIMED_STEPS] for key in runs}


def table() -> None:
    print(
        "| Problem | AdamW's trials | Rate, decay | Sooner in steps | Cost of a step "
        "| Sooner in time | Test loss, AdamW | Test loss, `KFAC()` | First steps |"
    )
    print("| --- " * 9 + "|")
    speedups = {}
    for name in PROBLEMS:
        theirs, ours = (
            [stored(name, f"{it} {seed}") for seed in SEEDS] for it in ("adamw", "kfac")
        )
        gains = []
        for baseline, own in zip(theirs, ours, strict=True):
            needed, target, _ = best(baseline)
            gains += [needed / step for step, loss, _ in own if loss <= target][:1]
        seconds = stored(name, "seconds")
        cost, misses = seconds["kfac"][1] / seconds["adamw"][1], len(SEEDS) - len(gains)
        if not misses:
            speedups[name] = geometric_mean(gains) / cost
        missed = f"missed on {misses} of {len(SEEDS)}"
        cells = [
            name + ("" if name in FRESH else " †"),
            str(len([*(RESULTS / name).glob("trial *")])),
            "{:g}, {:.2g}".format(*stored(name, "winner")),
            missed if misses else f"{geometric_mean(gains):.1f}×",
            f"{cost:.2f}×",
            "–" if misses else f"{speedups[name]:.2f}×",
            *(f"{mean(best(rows)[2] for rows in runs):.4g}" for runs in (theirs, ours)),
            f"{seconds['adamw'][0]:.1f} s, {seconds['kfac'][0]:.1f} s",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    command, *names = sys.argv[1:]
    if command == "table":
        table()
    for name in [] if command == "table" else names or PROBLEMS:
        train(name) if command == "train" else stored(name, "seconds", partial(step_seconds, name))
