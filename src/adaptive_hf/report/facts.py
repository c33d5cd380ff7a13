"""What every report states about a study. Numbers become text here, and nothing computes on it."""

from typing import Any

import pandas as pd

from adaptive_hf.analysis import tables
from adaptive_hf.analysis.outcomes import outcomes
from adaptive_hf.analysis.results import Panel, Results
from adaptive_hf.analysis.searches import Search, searches
from adaptive_hf.report import names, race, ranking, verdicts, wording
from adaptive_hf.report.wording import Table
from adaptive_hf.study.data import describe


def of_study(results: Results) -> dict[str, Any]:
    study, panels = results.study, results.panels
    runs = results.curves.groupby([*tables.LABELS, "seed"]).tail(1)
    races = [panel for panel in panels if panel.target is not None]
    return {
        "name": study.name,
        "title": study.title,
        "runs": len(runs),
        "diverged": int(runs.diverged.sum()),
        "seeds": results.curves.seed.nunique(),
        "panels": [names.panel(panel) for panel in panels],
        "deciding": wording.series(dict.fromkeys(names.metric(it.deciding) for it in panels)),
        "rankings": [ranking.facts(panel) for panel in panels],
        "verdicts": verdicts.facts(results),
        "race": race.facts(races) if races else None,
        "outcomes": _outcomes(panels),
        "setup": _setup(panels),
        "settings": _settings(panels),
        "tuning": _tuning(searches(results)),
        "borrowed": _borrowed(results),
        "machines": wording.table(
            {names.words(key): str(value) for key, value in it.items()} for it in study.machines
        ),
        **_data(panels),
    }


def _outcomes(panels: list[Panel]) -> Table:
    rows = [
        {
            "data": names.panel(panel),
            "optimizer": names.optimizer(panel.jobs[it.optimizer]),
            "final loss": wording.number(it.final_loss),
            "range": wording.span(it.final_losses),
            "spread": wording.share(it.spread),
            **names.test_scores(panel, it.last),
            "seconds": wording.number(it.seconds),
            "guard": f"{it.guard_interventions:g}".replace("nan", wording.NOTHING),
            "diverged": f"{it.diverged} of {it.seeds}",
        }
        for panel in panels
        for it in outcomes(panel)
    ]
    return wording.table(rows, unless_alike=["data"])


def _setup(panels: list[Panel]) -> Table:
    rows = {}
    for panel in panels:
        # An optimizer's own length and interval are among its settings.
        job = min(
            panel.jobs.values(),
            key=lambda it: len({"steps", "evaluate_every"} & set(it.optimizer.settings)),
        )
        run = job.run
        rows[panel.variant] = {
            "variant": panel.variant,
            "task": names.task(run.task) + (" in float64" if run.dtype == "float64" else ""),
            "model": names.model(run.model),
            "batch": f"{run.batch_size:,}",
            "steps": f"{run.steps:,}",
            "evaluated every": f"{run.evaluate_every:,}",
            "training examples": f"{run.train_examples:,}" if run.train_examples else "all",
            "seeds": ", ".join(map(str, job.seeds)),
        }
    uses_all = all(row["training examples"] == "all" for row in rows.values())
    optional = ["variant", "training examples"] if uses_all else ["variant"]
    return wording.table(rows.values(), unless_alike=optional)


def _settings(panels: list[Panel]) -> Table:
    rows = [
        {
            "data": names.panel(it),
            "optimizer": names.optimizer(job),
            "settings": names.settings(job),
        }
        for it in panels
        for job in it.jobs.values()
    ]
    return wording.table(rows, unless_alike=["data"])


def _tuning(found: list[Search]) -> dict[str, Any] | None:
    if not found:
        return None
    return {
        "trials": wording.span(pd.Series([len(search.outcomes) for search in found]), "d"),
        "metric": wording.series(dict.fromkeys(names.metric(it.panel.deciding) for it in found)),
        "stopped_early": any(search.outcomes.steps.nunique() > 1 for search in found),
        "at_edge": [
            f"{names.words(key)} of {_where(search.panel, search.optimizer)}"
            for search in found
            for key in search.at_edge
        ],
    }


def _borrowed(results: Results) -> Table:
    rows = []
    for it in results.study.borrowed:
        panel = results.panel(it.variant, it.dataset)
        differences = wording.series(map(names.words, it.differs)) if it.differs else None
        cells = {
            "data": names.panel(panel),
            "optimizer": names.optimizer(panel.jobs[it.optimizer]),
            "settings": wording.series(map(names.words, it.settings)),
            "from the study": it.study,
            "which differs in": differences or "unknown: its table does not say",
        }
        rows.append(cells)
    return wording.table(rows, unless_alike=["data"])


def _where(panel: Panel, optimizer: str) -> str:
    return f"{names.optimizer(panel.jobs[optimizer])} on {names.panel(panel)}"


def _data(panels: list[Panel]) -> dict[str, Any]:
    distinct: dict[tuple[str, str], Panel] = {}
    for panel in panels:
        distinct.setdefault((panel.dataset, panel.data.model_dump_json()), panel)
    return {
        "data": [
            {"name": names.panel(panel), "description": describe(panel.data.model_dump())}
            for panel in distinct.values()
        ],
        "fingerprints": [
            {"name": it.dataset, "split": split, "examples": f"{count:,}"}
            | {"fingerprint": it.data.fingerprints[split]}
            for it in distinct.values()
            for split, count in it.data.examples.items()
        ],
    }
