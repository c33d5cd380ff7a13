"""Retrain the opening steps of every optimizer, and compare them with the committed ones."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from adaptive_hf.errors import StudyError
from adaptive_hf.study.files import write_text
from adaptive_hf.study.plan.jobs import Job
from adaptive_hf.study.run import training

OPENING_STEPS = 5
KEYS, MEASURES = ["optimizer", "seed", "step"], ["batch_loss", "rho"]
# Relative; docs/reproducing.md has the differences between instruction sets behind them.
TOLERANCES = {"batch_loss": 2e-3, "rho": 2e-2, "curve": 5e-2}
SMALLEST_SCALE = 0.1  # ρ can pass through zero


def opening(jobs: list[Job], arrays: Path) -> pd.DataFrame:
    """Train each job's first seed up to its first evaluation, and return a row for every step."""
    rows = []
    with tempfile.TemporaryDirectory() as store:  # nothing stored may stand in for the training
        for job in jobs:
            run = job.runs[0]
            short = {"steps": run.evaluate_every, "evaluate_every": 1, "measured": False}
            record = training.train(run.model_copy(update=short), arrays, Path(store))
            labels = {"optimizer": job.optimizer, "seed": run.seed}
            rows += [labels | row for row in record["curve"][1:]]
    return pd.DataFrame(rows, columns=KEYS + MEASURES)


def record(steps: pd.DataFrame, table: Path) -> None:
    first = steps[steps.step <= OPENING_STEPS]
    write_text(table, first.to_csv(index=False, float_format="%.9g", lineterminator="\n"))


def compare(steps: pd.DataFrame, dataset: str, reference: Path) -> str:
    """Raise on a difference beyond tolerance; otherwise describe the largest ones."""
    pairs = pd.concat([_steps(steps, dataset, reference), _curves(steps, dataset, reference)])
    scale = np.maximum(pairs.committed.abs(), SMALLEST_SCALE)
    pairs["gap"] = ((pairs.ours - pairs.committed).abs() / scale).fillna(np.inf)
    pairs["limit"] = pairs.measure.map(TOLERANCES)
    failures = [
        f"  {it.measure} of {it.optimizer} at step {it.step}: "
        f"off by {it.gap:.2g}, allowed {it.limit:g}"
        for it in pairs[pairs.gap > pairs.limit].itertuples()
    ]
    if failures:
        raise StudyError("\n".join([f"{dataset} does not reproduce the reference:", *failures]))
    largest = [f"{name} {gap:.1e}" for name, gap in pairs.groupby("measure").gap.max().items()]
    return f"{dataset} matches; largest relative differences: {', '.join(largest)}"


def _steps(steps: pd.DataFrame, dataset: str, reference: Path) -> pd.DataFrame:
    """A value that only one side has stays in, and fails."""
    committed = pd.read_csv(reference / "opening" / f"{dataset}.csv")
    ours, theirs = (
        table.melt(KEYS, MEASURES, "measure", name).dropna()
        for table, name in [(steps[steps.step <= OPENING_STEPS], "ours"), (committed, "committed")]
    )
    return ours.merge(theirs, how="outer", on=[*KEYS, "measure"])


def _curves(steps: pd.DataFrame, dataset: str, reference: Path) -> pd.DataFrame:
    curves = pd.read_csv(reference / "curves.csv").rename(columns={"batch_loss": "committed"})
    runs = steps.groupby(["optimizer", "seed"], as_index=False)
    means = runs.agg(step=("step", "max"), ours=("batch_loss", "mean"))
    committed = curves.loc[curves.dataset == dataset, [*KEYS, "committed"]]
    return means.merge(committed, on=KEYS).assign(measure="curve")
