"""A race's tables and conclusions, as the report states them."""

from typing import Any

import numpy as np
import pandas as pd

from adaptive_hf.analysis import race
from adaptive_hf.analysis.statistics import Interval
from adaptive_hf.analysis.tables import PANEL
from adaptive_hf.report import style, wording
from adaptive_hf.report.wording import Table

CLOCKS = {"step": "per iteration", "train_seconds": "per second"}


def describe(curves: pd.DataFrame, study: dict[str, Any]) -> dict[str, Any]:
    field = race.entrants(study)
    standings = race.standings(curves, field)
    comparisons = [
        (style.panel_title(*key[:2]), CLOCKS[clock], ratio)
        for key, ratios in race.averaging(curves, field)
        for clock, ratio in ratios.items()
    ]
    return {
        "standings": table(standings),
        "winners": [_winner(panel) for _, panel in standings.groupby(PANEL, sort=False)],
        "averaging": [["data", "compared", "ratio", "95% interval", "averaging"]]
        + [
            [data, clock, wording.number(it.mean), wording.interval(it.low, it.high), _effect(it)]
            for data, clock, it in comparisons
        ],
    }


def table(standings: pd.DataFrame) -> Table:
    header = ["data", "optimizer", "seconds", "iterations", "misses", "against first-order"]
    return [[*header, "against whitened", "last loss", "test accuracy"]] + [
        [
            style.panel_title(row.variant, row.dataset),
            style.label(row.optimizer),
            "> " * bool(row.misses) + wording.number(row.seconds),
            "> " * bool(row.misses) + f"{row.steps:,.0f}",
            f"{row.misses} of {row.seeds}",
            _times(row.first_order),
            _times(row.whitened),
            wording.number(row.train_loss),
            f"{row.test_accuracy:.1%}",
        ]
        for row in standings.itertuples()
    ]


def _winner(panel: pd.DataFrame) -> dict[str, str | None]:
    best = panel.sort_values(["misses", "seconds"]).iloc[0]
    return {
        "data": style.panel_title(best.variant, best.dataset),
        "target": wording.number(best.target),
        "optimizer": None if best.misses else style.label(best.optimizer),
        "seconds": wording.number(best.seconds),
    }


def _effect(ratio: Interval) -> str:
    return "helps" if ratio.low > 1 else "hurts" if ratio.high < 1 else "is inconclusive"


def _times(ratio: float) -> str:
    return "–" if np.isnan(ratio) else f"{ratio:.2f}×"
