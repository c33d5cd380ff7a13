"""A race's tables and conclusions, in words."""

from pathlib import Path
from typing import Any

from adaptive_hf.analysis import race, results
from adaptive_hf.analysis.race import Averaging, Standing
from adaptive_hf.analysis.results import Panel
from adaptive_hf.report import names, wording
from adaptive_hf.report.wording import Table

CLOCKS = {"steps": "per iteration", "seconds": "per second"}


def facts(panels: list[Panel]) -> dict[str, Any]:
    comparisons = [(names.panel(panel), it) for panel in panels for it in race.averaging(panel)]
    return {
        "standings": wording.table(
            (_row(panel, it) for panel in panels for it in race.standings(panel).values()),
            unless_alike=["data"],
        ),
        "averaging": wording.table(
            {
                "data": data,
                "compared": CLOCKS[it.clock],
                "ratio": wording.number(it.ratio.mean),
                "95% interval": wording.interval(it.ratio.low, it.ratio.high),
                "averaging": _effect(it),
            }
            for data, it in comparisons
        ),
        "averaging_answer": _averaging_answer(comparisons),
    }


def headline(folder: Path, contender: str = "kfac") -> Table:
    """One entrant of the race in `folder`, against the baseline and against whitened inputs."""
    rows = []
    for panel in results.load(folder).panels:
        standings = race.standings(panel)
        whitened = [standings[name] for name, it in panel.jobs.items() if it.optimizer.is_whitened]
        control, own = min(whitened, key=lambda it: it.seconds), standings[contender]
        row = {"data": names.panel(panel)}
        for it in (standings[panel.baseline], control, own):
            seconds = "missed in " * bool(it.misses) + f"{wording.number(it.seconds)} s"
            row[names.optimizer(panel.jobs[it.optimizer])] = seconds
        row["against first-order"] = wording.times(own.against_first_order)
        row["against whitened"] = "over " * bool(control.misses) + wording.times(
            own.against_whitened
        )
        rows.append(row)
    return wording.table(rows)


def _row(panel: Panel, standing: Standing) -> dict[str, str]:
    at_least = "> " if standing.misses else ""
    return {
        "data": names.panel(panel),
        "optimizer": names.optimizer(panel.jobs[standing.optimizer]),
        "seconds": at_least + wording.number(standing.seconds),
        "iterations": at_least + f"{standing.steps:,.0f}",
        "misses": f"{standing.misses} of {standing.seeds}",
        "against first-order": wording.times(standing.against_first_order),
        "against whitened": wording.times(standing.against_whitened),
        "last loss": wording.number(standing.last.train_loss),
    } | names.test_scores(panel, standing.last)


def _averaging_answer(comparisons: list[tuple[str, Averaging]]) -> str:
    where: dict[str, dict[str, list[str]]] = {}  # clock → effect → data sets
    for data, it in comparisons:
        where.setdefault(it.clock, {}).setdefault(_effect(it), []).append(data)
    sentences = []
    for clock, effects in where.items():
        parts = [f"it {effect} on {wording.series(data)}" for effect, data in effects.items()]
        sentences.append(f"Counted {CLOCKS[clock]}, {'; '.join(parts)}.")
    return " ".join(sentences)


def _effect(comparison: Averaging) -> str:
    if comparison.ratio.low > 1:
        return "helps"
    return "hurts" if comparison.ratio.high < 1 else "is inconclusive"
