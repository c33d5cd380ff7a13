"""What the study `paper` costs besides training, and how a step depends on the data set's size."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import psutil
from cases import PAPER, prepared, started_session
from timing import side_by_side

from adaptive_hf.analysis import tables
from adaptive_hf.pipeline.layout import Project

ONE_STEP = "extends: paper\nsteps: 1\nseeds: [0]\ntuning: {borrow: true}\n"


def fixed_costs(folder: Path) -> tuple[float, int]:
    """Run every job of `paper` for one step. Return the seconds, and the largest job's bytes."""
    shutil.copy("Snakefile", folder)
    for part in ("config", "profiles", "workflow"):
        shutil.copytree(part, folder / part)
    for path in map(prepared, PAPER):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path)
    (folder / "config/short.yaml").write_text(ONE_STEP)
    command = [sys.executable, "-m", "snakemake", "--cores", "all", "results/short/curves.csv"]
    started = time.perf_counter()
    workflow, peak = psutil.Popen([*command, "--quiet", "all"], cwd=folder), 0
    while workflow.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(
                [peak, *(job.memory_info().rss for job in workflow.children(recursive=True))]
            )
        time.sleep(0.1)
    if workflow.returncode:
        sys.exit("The study failed.")
    return time.perf_counter() - started, peak


def stepper(examples: int) -> partial:
    session, run = started_session("cifar10", "hf_adam", train_examples=examples, steps=20)

    def steps(growth: list[int]) -> None:
        session.start(run)
        before = psutil.Process().memory_info().rss
        for step in range(run.steps):
            session.step(run, step)
        growth.append(psutil.Process().memory_info().rss - before)

    return partial(steps, [])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fixed, peak_bytes = fixed_costs(Path(scratch))
    runs = tables.read(Project.installed().reference / "curves.csv").groupby(
        [*tables.LABELS, "seed"]
    )
    training = runs.train_seconds.max().sum() / len(os.sched_getaffinity(0))
    print(f"one step of every job: {fixed:.0f} s; the reference's training steps: {training:.0f} s")
    print(f"overhead: {fixed / (fixed + training):.1%}")
    print(f"largest job: {peak_bytes / 1e9:.2f} GB")
    steppers = {count: stepper(count) for count in (5_000, 50_000)}
    seconds = side_by_side(*steppers.values(), rounds=3)
    for (count, steps), total in zip(steppers.items(), seconds, strict=True):
        growth = max(steps.args[0][1:]) / 1e6
        print(f"{count:,} examples: 20 steps take {total:.2f} s, and add at most {growth:.0f} MB")
