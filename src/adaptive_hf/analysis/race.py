"""Who reaches a target first; see docs/protocol.md."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from adaptive_hf.analysis.ranking import CLOCKS
from adaptive_hf.analysis.results import Panel
from adaptive_hf.analysis.statistics import (
    Interval,
    has_diverged,
    log_loss_at,
    ratio_interval,
)
from adaptive_hf.study.curves import arrival


class Standing(NamedTuple):
    """Means over seeds. A miss counts for as long as it ran, so its times are lower bounds."""

    optimizer: str
    seeds: int
    misses: int
    seconds: float
    steps: float
    against_first_order: float  # the best such rival's seconds over its own; NaN after a miss
    against_whitened: float
    last: pd.Series  # every metric at the last evaluation


class Averaging(NamedTuple):
    """The loss of HF without averaged curvature over that with it, when the shorter run ends."""

    optimizer: str
    clock: str
    ratio: Interval


def standings(panel: Panel) -> dict[str, Standing]:
    """A miss can only flatter a baseline, since an optimizer that misses gets no ratio."""
    metric, target = panel.deciding, panel.target
    assert target is not None

    def arrivals(clock: str) -> pd.DataFrame:
        return panel.scores(lambda it: arrival(it, metric.column, target, metric.direction, clock))

    def capped(clock: str) -> pd.DataFrame:
        return np.minimum(arrivals(clock), panel.scores(lambda curve: curve[clock].iloc[-1]))

    misses, steps = np.isinf(arrivals("step")).sum(), capped("step").mean()
    seconds = capped("train_seconds").mask(panel.scores(has_diverged), np.inf).mean()
    first_order = {
        n: job.optimizer for n, job in panel.jobs.items() if job.optimizer.is_first_order
    }
    best_plain = seconds[[name for name, it in first_order.items() if not it.is_whitened]].min()
    best_whitened = seconds[[name for name, it in first_order.items() if it.is_whitened]].min()
    finishes = seconds.where(misses == 0)
    ends = panel.curves.groupby(["optimizer", "seed"]).tail(1)
    last = ends.groupby("optimizer")[list(panel.metrics)].mean()
    return {
        name: Standing(
            optimizer=name,
            seeds=len(job.seeds),
            misses=int(misses[name]),
            seconds=seconds[name],
            steps=steps[name],
            against_first_order=best_plain / finishes[name],
            against_whitened=best_whitened / finishes[name],
            last=last.loc[name],
        )
        for name, job in panel.jobs.items()
    }


def averaging(panel: Panel) -> Iterator[Averaging]:
    """Compare each HF that averages its curvature with the same method that does not."""
    for own, rival in product(panel.jobs.values(), repeat=2):
        is_pair = own.optimizer.averages_curvature and not rival.optimizer.averages_curvature
        if is_pair and own.optimizer.method == rival.optimizer.method:
            pairs = [(panel.runs[rival.name][it], panel.runs[own.name][it]) for it in own.seeds]
            for clock, column in CLOCKS.items():
                log_ratios = pd.Series([_log_ratio(*pair, column) for pair in pairs])
                yield Averaging(own.name, clock, ratio_interval(log_ratios))


def _log_ratio(plain: pd.DataFrame, averaged: pd.DataFrame, clock: str) -> float:
    moment = min(plain[clock].max(), averaged[clock].max())
    return log_loss_at(plain, clock, moment) - log_loss_at(averaged, clock, moment)
