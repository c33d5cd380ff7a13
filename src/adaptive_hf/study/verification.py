"""Retrain the opening steps of every optimizer, and compare them with the committed ones."""

import csv
import io
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from adaptive_hf.errors import StudyError
from adaptive_hf.study.files import read_rows, write_text
from adaptive_hf.study.plan import jobs as plan
from adaptive_hf.study.run import training

OPENING_STEPS = 5
# Relative tolerances; docs/reproducing.md has the differences between instruction sets behind them.
TOLERANCES = {"batch_loss": 2e-3, "rho": 2e-2}
CURVE_TOLERANCE = 5e-2

Row = dict[str, str]


def opening(jobs: list[plan.Job], arrays: Path) -> Iterator[Row]:
    """Train each job's first seed up to its first evaluation, and yield a row for every step."""
    with tempfile.TemporaryDirectory() as store:  # nothing stored may stand in for the training
        for job in jobs:
            run = job.runs[0]
            short = run.model_copy(
                update={"steps": run.evaluate_every, "evaluate_every": 1, "measured": False}
            )
            for row in training.train(short, arrays, Path(store))["curve"][1:]:
                values = {key: f"{row[key]:.9g}" if key in row else "" for key in TOLERANCES}
                yield {
                    "optimizer": job.optimizer,
                    "seed": str(run.seed),
                    "step": str(row["step"]),
                } | values


def record(rows: list[Row], table: Path) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(row for row in rows if int(row["step"]) <= OPENING_STEPS)
    write_text(table, text.getvalue())


def compare(rows: list[Row], dataset: str, reference: Path) -> str:
    """Raise on a difference beyond tolerance; otherwise describe the largest ones."""
    gaps = [
        *_opening_gaps(rows, reference / f"opening/{dataset}.csv"),
        *_curve_gaps(rows, dataset, reference),
    ]
    if failures := [
        f"  {what} {where}: off by {gap:.2g}, allowed {limit:g}"
        for what, where, gap, limit in gaps
        if not gap <= limit
    ]:
        raise StudyError("\n".join([f"{dataset} does not reproduce the reference:", *failures]))
    worst = {what: max(gap for other, _, gap, _ in gaps if other == what) for what, *_ in gaps}
    return f"{dataset} matches; largest relative differences: " + ", ".join(
        f"{k} {v:.1e}" for k, v in worst.items()
    )


def _opening_gaps(rows: list[Row], table: Path) -> Iterator[tuple[str, str, float, float]]:
    ours = {_key(row): row for row in rows if int(row["step"]) <= OPENING_STEPS}
    theirs = {_key(row): row for row in read_rows(table)}
    for key in sorted(ours.keys() | theirs.keys()):
        for column, limit in TOLERANCES.items():
            new, old = (side.get(key, {}).get(column) for side in (ours, theirs))
            if new or old:
                gap = _gap(float(new), float(old)) if new and old else math.inf
                yield column, f"of {key[0]} at step {key[2]}", gap, limit


def _curve_gaps(
    rows: list[Row], dataset: str, reference: Path
) -> Iterator[tuple[str, str, float, float]]:
    last = {_key(row) for row in rows if row["step"] == rows[-1]["step"]}
    for committed in read_rows(reference / "curves.csv"):
        if committed["dataset"] == dataset and _key(committed) in last:
            name = committed["optimizer"]
            mean = fmean(float(row["batch_loss"]) for row in rows if row["optimizer"] == name)
            yield "curve", f"of {name}", _gap(mean, float(committed["batch_loss"])), CURVE_TOLERANCE


def _key(row: Row) -> tuple[str, str, str]:
    return row["optimizer"], row["seed"], row["step"]


def _gap(new: float, old: float) -> float:
    return abs(new - old) / max(abs(old), 0.1)  # ρ can pass through zero
