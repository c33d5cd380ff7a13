"""Time the suite's runs side by side on one core, and print a Markdown table.

python benchmarks/suite.py [TASK...]

Each optimizer trains for the steps that it needs, by the committed curves, to reach AdamW's best
validation loss. They take turns in 40 slices, so that a noisy machine slows them alike. The first
step, which compiles, is timed apart and stands in brackets.
"""

import os
import sys
import time
from pathlib import Path
from statistics import geometric_mean

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")

import numpy as np

from adaptive_hf.analysis import ranking, results
from adaptive_hf.pipeline import layout
from adaptive_hf.study import data
from adaptive_hf.study.plan.jobs import Job, training_jobs
from adaptive_hf.study.run import sessions, user_code
from adaptive_hf.study.spec import study_file

STUDY, REFERENCE, SLICES = Path("config/suite.yaml"), Path("report/reference/suite"), 40


class Runner:
    def __init__(self, job: Job, steps: float) -> None:
        self._run, arrays = job.runs[0], layout.SHARED_DATA / f"{job.arrays}.npz"
        if not arrays.exists():
            data.prepare(self._run.recipe, arrays)
        with sessions.session_for(self._run, arrays, user_code.read(self._run.functions)) as it:
            it.start(self._run)
        self._session, self._slices = it, iter(np.array_split(range(round(steps)), SLICES))
        self.first_step, self.seconds = it.setup_seconds, 0.0

    def advance(self) -> None:
        started = time.perf_counter()
        for step in next(self._slices).tolist():
            self._session.step(self._run, step)
        self.seconds += time.perf_counter() - started


def timed(panel: results.Panel, jobs: dict[str, Job]) -> dict[str, Runner]:
    """Leaves out an optimizer that misses on any seed."""
    runners = {
        it.optimizer: Runner(jobs[it.optimizer], it.times["steps"])
        for it in ranking.places(panel, panel.deciding)
        if not it.misses
    }
    for _ in range(SLICES):
        for runner in runners.values():
            runner.advance()
    return runners


if __name__ == "__main__":
    jobs, panels = training_jobs(study_file.load(STUDY)), results.load(REFERENCE).panels
    speedups: dict[str, list[float]] = {name: [] for name in panels[0].jobs}
    print(f"| Task | {' | '.join(speedups)} |\n" + "| --- " * (1 + len(speedups)) + "|")
    for panel in (it for it in panels if it.variant in (sys.argv[1:] or [it.variant])):
        runners = timed(panel, {it.optimizer: it for it in jobs if it.variant == panel.variant})
        cells = dict.fromkeys(speedups, "missed")
        for name, it in runners.items():
            speedups[name].append(speedup := runners[panel.baseline].seconds / it.seconds)
            cells[name] = f"{it.seconds:.1f} s (+{it.first_step:.1f}), {speedup:.2f}×"
        print(f"| {panel.variant} | {' | '.join(cells.values())} |", flush=True)
    means = [f"{geometric_mean(it):.2f}× on {len(it)}" if it else "" for it in speedups.values()]
    print(f"| geometric mean | {' | '.join(means)} |")
