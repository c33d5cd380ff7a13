"""Rank any optimizers against a baseline, paired by seed; see docs/protocol.md."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from adaptive_hf.analysis.results import Metric, Panel, Results
from adaptive_hf.analysis.statistics import (
    Interval,
    has_diverged,
    ratio_interval,
    t_interval,
)
from adaptive_hf.study.curves import arrival

CLOCKS = {"steps": "step", "seconds": "train_seconds"}
NO_INTERVAL = Interval(np.nan, np.nan, np.nan)


class Place(NamedTuple):
    """How one optimizer fares on one metric."""

    optimizer: str
    seeds: int
    diverged: int
    score: float
    comparison: str  # "ratio" or "difference"
    gain: Interval  # over the baseline; above 1, or above 0, is better
    misses: int  # the seeds on which it never reached the baseline's score, or a race's target
    times: dict[str, float]  # by clock, to get there; NaN after a miss
    speedups: dict[str, Interval]  # by clock, the baseline's time over its own

    @property
    def evidence(self) -> int:
        """1 if the interval shows it to be better than the baseline, −1 if worse, else 0."""
        parity = 1 if self.comparison == "ratio" else 0
        return int(self.gain.low > parity) - int(self.gain.high < parity)


def rank(results: Results) -> pd.DataFrame:
    """A row for each optimizer and metric. The deciding metric alone sets the ranks."""
    rows = [
        panel.labels | {"metric": metric.column, "rank": rank} | _columns(place, panel.baseline)
        for panel in results.panels
        for metric in reported(panel)
        for rank, place in enumerate(places(panel, metric), 1)
    ]
    return pd.DataFrame(rows)


def reported(panel: Panel) -> list[Metric]:
    """The deciding metric, then the test split's."""
    return [panel.deciding, *(it for it in panel.metrics.values() if it.split == "test")]


def places(panel: Panel, metric: Metric) -> list[Place]:
    """Every optimizer's place on a metric, from the first in rank to the last."""
    own = _unranked(panel, metric)
    deciding = own if metric == panel.deciding else _unranked(panel, panel.deciding)

    def standing(name: str) -> tuple[float, ...]:
        place = deciding[name]
        cost = place.score if panel.deciding.direction == "min" else -place.score
        pace = (place.misses, place.times["seconds"]) if panel.target is not None else ()
        return tuple(np.nan_to_num([*pace, cost], nan=np.inf))

    return [own[name] for name in sorted(own, key=standing)]


def chosen_evaluation(curve: pd.DataFrame, deciding: Metric) -> pd.Series:
    """A run's best evaluation by the deciding metric. A diverged run scores its first."""
    values = curve[deciding.column]
    if has_diverged(curve) or values.isna().all():
        return curve.iloc[0]
    return curve.loc[values.idxmin() if deciding.direction == "min" else values.idxmax()]


def _unranked(panel: Panel, metric: Metric) -> dict[str, Place]:
    baseline = panel.baseline
    scores = panel.scores(lambda curve: chosen_evaluation(curve, panel.deciding)[metric.column])
    times = {name: _arrivals(panel, metric, scores[baseline], it) for name, it in CLOCKS.items()}
    diverged = panel.scores(has_diverged).sum()
    # Positive losses span decades, and compare as ratios.
    as_ratio = metric.direction == "min" and bool((scores > 0).all(axis=None))

    def place(name: str) -> Place:
        if as_ratio:
            score = np.exp(np.log(scores[name]).mean())
            gain = ratio_interval(np.log(scores[baseline] / scores[name]))
        else:
            score = scores[name].mean(skipna=False)
            lead = scores[name] - scores[baseline]
            gain = t_interval(lead if metric.direction == "max" else -lead)
        misses = int(np.isinf(times["steps"][name]).sum())
        return Place(
            optimizer=name,
            seeds=len(scores),
            diverged=int(diverged[name]),
            score=score,
            comparison="ratio" if as_ratio else "difference",
            gain=gain,
            misses=misses,
            times={clock: np.nan if misses else it[name].mean() for clock, it in times.items()},
            speedups={clock: _speedup(it[baseline], it[name]) for clock, it in times.items()},
        )

    return {name: place(name) for name in panel.jobs}


def _arrivals(panel: Panel, metric: Metric, levels: pd.Series, clock: str) -> pd.DataFrame:
    """When each run first reached its seed's level, or a race's target."""
    target = panel.target if metric == panel.deciding else None

    def reached(curve: pd.DataFrame) -> float:
        level = levels[curve.seed.iloc[0]] if target is None else target
        return arrival(curve, metric.column, level, metric.direction, clock)

    return panel.scores(reached)


def _speedup(baseline: pd.Series, own: pd.Series) -> Interval:
    """A miss has no time, and a level that is met before training has no ratio."""
    both = np.concatenate([baseline, own])
    if not (np.isfinite(both) & (both > 0)).all():
        return NO_INTERVAL
    return ratio_interval(np.log(baseline / own))


def _columns(place: Place, baseline: str) -> dict[str, Any]:
    def interval(name: str, values: Interval) -> dict[str, float]:
        return {name: values.mean, f"{name}_low": values.low, f"{name}_high": values.high}

    columns = {
        "optimizer": place.optimizer,
        "baseline": baseline,
        "seeds": place.seeds,
        "diverged": place.diverged,
        "score": place.score,
        "comparison": place.comparison,
        **interval("gain", place.gain),
        "misses": place.misses,
    }
    for clock, time in place.times.items():
        columns |= {clock: time} | interval(f"{clock}_ratio", place.speedups[clock])
    return columns
