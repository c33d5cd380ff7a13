"""The rankings of many tasks at a glance: a row for each task, a column for each optimizer."""

from collections.abc import Callable

from adaptive_hf.analysis import ranking
from adaptive_hf.analysis.ranking import Place
from adaptive_hf.analysis.results import Panel
from adaptive_hf.report import names, wording
from adaptive_hf.report.wording import Table


def steps(panels: list[Panel]) -> Table:
    """The baseline's steps to its best score, and how many times fewer the others need."""

    def cell(panel: Panel, place: Place) -> str:
        if place.misses:
            return f"missed {place.misses} of {place.seeds}"
        if place.optimizer == panel.baseline:
            return f"{place.times['steps']:,.0f} steps"
        return wording.times(place.speedups["steps"].mean)

    return _table(panels, "validation_loss", cell)


def test_losses(panels: list[Panel]) -> Table:
    """Those of the evaluations that the deciding metric chose."""
    return _table(panels, "test_loss", lambda _, place: f"{place.score:#.4g}")


def _table(panels: list[Panel], column: str, cell: Callable[[Panel, Place], str]) -> Table:
    rows = []
    for panel in panels:
        places = {it.optimizer: it for it in ranking.places(panel, panel.metrics[column])}
        cells = {names.optimizer(job): cell(panel, places[it]) for it, job in panel.jobs.items()}
        rows.append({"task": names.words(panel.variant)} | cells)
    return wording.table(rows)
