"""A race's tables and conclusions, in words."""

from typing import Any

from adaptive_hf.analysis import race
from adaptive_hf.analysis.race import Averaging, Standing
from adaptive_hf.analysis.results import Panel
from adaptive_hf.report import names, wording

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
