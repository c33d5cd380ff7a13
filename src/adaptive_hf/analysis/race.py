"""Who reaches a target loss first; see docs/protocol.md."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from adaptive_hf.analysis.statistics import Interval, log_loss_at, t_interval
from adaptive_hf.analysis.tables import LABELS, PANEL
from adaptive_hf.study.curves import first_reached
from adaptive_hf.study.spec.schema import Optimizer

Entrants = dict[tuple[str, ...], Optimizer]  # by variant, data set and name


def entrants(study: dict[str, Any]) -> Entrants:
    return {
        tuple(job["labels"][key] for key in LABELS): Optimizer(**job["run"]["optimizer"])
        for job in study["jobs"]
    }


def standings(curves: pd.DataFrame, field: Entrants) -> pd.DataFrame:
    """Means over seeds. A miss counts for as long as it ran, so its seconds are a lower bound.

    That can only flatter a baseline, and an optimizer that misses gets no ratio.
    """
    runs = curves.groupby([*LABELS, "seed"], sort=False)
    finishes = pd.DataFrame([_finish(curve) for _, curve in runs])
    table = finishes.groupby(LABELS, sort=False).agg(
        target=("target", "first"),
        seeds=("seed", "size"),
        misses=("missed", "sum"),
        **{key: (key, "mean") for key in ("seconds", "steps", "train_loss", "test_accuracy")},
    )
    plain = np.array([field[key].direction == "gradient" for key in table.index])
    whitened = np.array([bool(field[key].whiten) for key in table.index])
    arrivals = table.seconds.where(table.misses == 0)
    for column, rivals in [("first_order", plain & ~whitened), ("whitened", plain & whitened)]:
        table[column] = table.seconds.where(rivals).groupby(PANEL).transform("min") / arrivals
    return table.reset_index()


def averaging(curves: pd.DataFrame, field: Entrants) -> Iterator[tuple[tuple[str, ...], dict]]:
    """Compare each HF that averages its curvature with the same method that does not.

    A ratio is the plain one's loss over the averaged one's, at the end of the shorter run.
    """
    runs = dict(list(curves.groupby(LABELS, sort=False)))
    memory = {key: spec.curvature_memory or 1 for key, spec in field.items()}
    for key, spec in field.items():
        for other, rival in field.items():
            if (
                other[:2] == key[:2]
                and rival.method == spec.method
                and memory[other] == 1 < memory[key]
            ):
                pair = runs[other], runs[key]
                yield key, {clock: _loss_ratio(*pair, clock) for clock in ("step", "train_seconds")}


def _finish(curve: pd.DataFrame) -> dict[str, Any]:
    last = curve.iloc[-1]
    seconds, steps = (
        first_reached(curve, np.log(last.target), clock) for clock in ("train_seconds", "step")
    )
    return dict(last) | {
        "missed": np.isinf(seconds),
        "seconds": np.inf if last.diverged else min(seconds, last.train_seconds),
        "steps": min(steps, last.step),
    }


def _loss_ratio(plain: pd.DataFrame, averaged: pd.DataFrame, clock: str) -> Interval:
    def gain(seed: int) -> float:
        a, b = (runs[runs.seed == seed] for runs in (plain, averaged))
        moment = min(a[clock].max(), b[clock].max())
        return log_loss_at(a, clock, moment) - log_loss_at(b, clock, moment)

    return Interval(*np.exp(t_interval(pd.Series(map(gain, plain.seed.unique())))))
