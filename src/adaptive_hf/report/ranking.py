"""The ranking in words: for the report's first page, and for a terminal."""

from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from adaptive_hf.analysis import ranking, results
from adaptive_hf.analysis.ranking import Place
from adaptive_hf.analysis.results import Metric, Panel
from adaptive_hf.analysis.statistics import Interval
from adaptive_hf.report import names, wording
from adaptive_hf.report.wording import Table

LEGEND = """\
Gains and speed-ups are over the baseline, with 95% intervals paired by seed.
A speed-up is in the time to reach the baseline's score, or a race's target."""


def text(folder: Path) -> str:
    """The ranking of the study whose tables are in `folder`, on each of its data sets."""
    blocks = []
    for panel in results.load(folder).panels:
        places = ranking.places(panel, panel.deciding)
        header, *rows = _table(panel, panel.deciding, places)
        grid = tabulate(rows, header, disable_numparse=True)
        blocks.append(f"{names.panel(panel)}: {_answer(panel, places)}\n\n{grid}")
    return "\n\n".join([*blocks, LEGEND])


def facts(panel: Panel) -> dict[str, Any]:
    places = {metric: ranking.places(panel, metric) for metric in ranking.reported(panel)}
    deciding, *tests = (
        {
            "metric": names.metric(metric),
            "as_ratio": own[0].comparison == "ratio",
            "table": _table(panel, metric, own),
        }
        for metric, own in places.items()
    )
    return {
        "data": names.panel(panel),
        "answer": _answer(panel, places[panel.deciding]),
        "baseline": names.optimizer(panel.jobs[panel.baseline]),
        "is_race": panel.target is not None,
        "deciding": deciding,
        "tests": tests,
    }


def _answer(panel: Panel, places: list[Place]) -> str:
    best, metric = places[0], names.metric(panel.deciding)
    leader, baseline = (names.optimizer(panel.jobs[it]) for it in (best.optimizer, panel.baseline))
    if panel.target is not None:
        goal = f"a {metric} of {wording.measure(panel.deciding.name, panel.target)}"
        if best.misses:
            return f"No optimizer reached {goal} on every seed."
        seconds = wording.number(best.times["seconds"])
        return f"{leader} arrived first at {goal}, after {seconds} seconds."
    if all(place.diverged == place.seeds for place in places):
        return "Every run diverged."
    score = wording.measure(panel.deciding.name, best.score)
    lead = f"{leader} has the best {metric}, {score}"
    if best.optimizer == panel.baseline:
        close = [names.optimizer(panel.jobs[it.optimizer]) for it in places[1:] if not it.evidence]
        doubt = f" The seeds do not tell it apart from {wording.series(close)}." if close else ""
        return f"{lead}, and is the baseline.{doubt}"
    if best.seeds < 2:
        return f"{lead}. One seed cannot show whether it beats the baseline, {baseline}."
    if best.evidence > 0:
        return f"{lead}, and its 95% interval lies clear of the baseline, {baseline}."
    return f"{lead}, but {best.seeds} seeds do not tell it apart from the baseline, {baseline}."


def _table(panel: Panel, metric: Metric, places: list[Place]) -> Table:
    rows = []
    for rank, place in enumerate(places, 1):
        is_baseline = place.optimizer == panel.baseline
        diverged = f" ({place.diverged} of {place.seeds} diverged)" if place.diverged else ""
        row = {
            "rank": str(rank),
            "optimizer": names.optimizer(panel.jobs[place.optimizer]) + diverged,
            names.metric(metric): wording.measure(metric.name, place.score),
            "gain": "baseline" if is_baseline else _gain(metric, place),
        }
        if panel.target is not None and metric == panel.deciding:
            del row["gain"]  # every run that arrives ends at about the same score
        paces = {f"speed-up in {it}": _pace(place, it, is_baseline) for it in place.times}
        rows.append(row | paces)
    return wording.table(rows)


def _gain(metric: Metric, place: Place) -> str:
    if place.comparison == "ratio":
        return wording.estimate(place.gain, "×")
    if metric.name == "accuracy":
        return wording.estimate(
            Interval(*np.round(np.multiply(100, place.gain), 6) + 0.0), " points", sign="+"
        )
    return wording.estimate(place.gain, sign="+")


def _pace(place: Place, clock: str, is_baseline: bool) -> str:
    """The speed-up, or the time itself where there is nothing to divide by."""
    if place.misses:
        return f"missed {place.misses} of {place.seeds}"
    time, speedup = place.times[clock], place.speedups[clock]
    if is_baseline or np.isnan(speedup.mean):
        return f"{time:,.0f} steps" if clock == "steps" else f"{wording.number(time)} s"
    return wording.estimate(speedup, "×")
