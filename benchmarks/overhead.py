"""What the study `paper` costs besides training, and how a step depends on the data set's size."""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import psutil
from cases import PAPER, prepared
from timing import side_by_side

from adaptive_hf.analysis import tables
from adaptive_hf.study.plan.workflow import REFERENCE
from adaptive_hf.study.run.batches import Inputs
from adaptive_hf.study.run.session import Session
from adaptive_hf.study.spec.schema import MLP, Optimizer, Run

ONE_STEP = "extends: paper\nsteps: 1\nseeds: [0]\n"


def fixed_seconds(folder: Path) -> float:
    """Run every job of `paper` for one step: all its imports, compilation and scheduling."""
    shutil.copy("Snakefile", folder)
    for part in ("config", "profiles", "workflow"):
        shutil.copytree(part, folder / part)
    for path in map(prepared, PAPER):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path)
    (folder / "config/short.yaml").write_text(ONE_STEP)
    command = [sys.executable, "-m", "snakemake", "--cores", "all", "results/short/curves.csv"]
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def stepper(examples: int) -> partial:
    sizes = {"batch_size": 500, "steps": 20, "evaluate_every": 20}
    run = Run(
        dataset="cifar10", model=MLP(), optimizer=Optimizer(method="hf_adam"), seed=0, **sizes
    )
    session = Session(run, Inputs(prepared(run.dataset), examples))
    start = session.initial_state(run)

    def steps(growth: list[int]) -> None:
        session.restore(run, start, 0)
        before = psutil.Process().memory_info().rss
        for step in range(run.steps):
            session.step(run, step)
        growth.append(psutil.Process().memory_info().rss - before)

    return partial(steps, [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fixed = fixed_seconds(Path(scratch))
    runs = tables.read(REFERENCE / "curves.csv").groupby([*tables.LABELS, "seed"])
    training = runs.train_seconds.max().sum() / len(os.sched_getaffinity(0))
    print(f"one step of every job: {fixed:.0f} s; the reference's training steps: {training:.0f} s")
    print(f"overhead: {fixed / (fixed + training):.1%}")
    print(f"largest job: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6:.2f} GB")
    steppers = {count: stepper(count) for count in (5_000, 50_000)}
    seconds = side_by_side(*steppers.values(), rounds=3)
    for (count, steps), total in zip(steppers.items(), seconds, strict=True):
        growth = max(steps.args[0][1:]) / 1e6
        print(f"{count:,} examples: 20 steps take {total:.2f} s, and add at most {growth:.0f} MB")
