"""Every number and verdict that the report states, computed from the tables and formatted."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from adaptive_hf.analysis import claims, tables
from adaptive_hf.analysis.statistics import final_log_loss, log_spread
from adaptive_hf.analysis.tables import PANEL
from adaptive_hf.report import race_facts, style, wording
from adaptive_hf.report.figures import loss_figure_name
from adaptive_hf.report.wording import Table

CLAIMS = {
    1: "Second order needs far fewer iterations",
    2: "The adaptive variants end lower on CIFAR",
    3: "They are more stable on CIFAR",
    4: "On MNIST the difference is hard to see",
}
METRICS = {"iterations": "iterations", "final_loss": "final loss", "stability": "spread"}


def study(source: Path) -> dict[str, Any]:
    about = tables.read_study(source)
    curves, judged = tables.read(source / "curves.csv"), tables.read(source / "claims.csv")
    runs = curves.groupby([*tables.LABELS, "seed"], sort=False).tail(1)
    panels = curves[PANEL].drop_duplicates().itertuples(index=False)
    return {
        "name": about["name"],
        "title": about["title"],
        "runs": len(runs),
        "diverged": int(runs.diverged.sum()),
        "seeds": curves.seed.nunique(),
        "second_order": bool(curves.damping.notna().any()),
        "panels": [
            {"title": style.panel_title(*it), "figure": loss_figure_name(*it)} for it in panels
        ],
        "race": race_facts.describe(curves, about) if claims.is_race(curves) else None,
        "verdicts": verdicts(judged),
        "departures": departures(judged),
        "comparisons": {
            metric: _comparisons(judged[judged.metric == metric]) for metric in METRICS
        },
        "ranges": {
            f"{claim:g}-{baseline}": wording.span(rows.ratio)
            for (claim, baseline), rows in _by_baseline(judged).groupby(["claim", "against"])
        },
        "misses": int(judged.misses[judged.metric == "iterations"].sum()),
        "smallest": {metric: f"{effect:g}" for metric, effect in claims.SMALLEST_EFFECT.items()},
        "outcomes": _outcomes(curves),
        "setup": _setup(about),
        "settings": _settings(about),
        "tuning": _tuning(about["trials"]),
        "machines": [
            [*map(wording.words, about["machines"][0])],
            *([*it.values()] for it in about["machines"]),
        ],
        "data": [["data set", "split", "examples", "fingerprint"]]
        + [
            [name, split, f"{count:,}", summary["fingerprints"][split]]
            for name, summary in about["data"].items()
            for split, count in summary["examples"].items()
        ],
    }


def verdicts(judged: pd.DataFrame) -> Table:
    """One row for each claim and baseline."""
    several = judged.variant.nunique() > 1
    rows = [["variant"] * several + ["claim", "against", "ratios", "verdict"]]
    for variant, own in _by_baseline(judged).groupby("variant", sort=False):
        for (claim, against), part in own.groupby(["claim", "against"], sort=False):
            name = "best first-order" if claim == 1 else style.label(str(against))
            cells = [
                f"{claim:g}. {CLAIMS[int(claim)]}",
                name,
                wording.span(part.ratio),
                claims.overall(part.verdict),
            ]
            rows.append([str(variant)] * several + cells)
    return rows


def departures(judged: pd.DataFrame) -> Table:
    """The rows of `verdicts` whose verdict is not the first variant's, which stands beside it."""
    if judged.variant.nunique() < 2:
        return []
    header, *rows = verdicts(judged)
    first = {(claim, against): it for name, claim, against, _, it in rows if name == rows[0][0]}
    beside = [[*row, first.get((row[1], row[2]), "–")] for row in rows]
    return [[*header, f"in {rows[0][0]}"], *(row for row in beside if row[-1] != row[-2])]


def ravine(table: Path) -> dict[str, Any]:
    last = tables.read(table).groupby("method").tail(1)
    return {
        row.method: {"rate": f"{row.learning_rate:g}", "steps": row.step}
        for row in last.itertuples()
    }


def _by_baseline(judged: pd.DataFrame) -> pd.DataFrame:
    return judged.assign(against=judged.baseline.where(judged.metric != "iterations", "first"))


def _comparisons(judged: pd.DataFrame) -> Table:
    header = ["data", "optimizer", "against", "ratio", "95% interval", "misses", "verdict"]
    return [header] + [
        [
            style.panel_title(row.variant, row.dataset),
            style.label(row.optimizer),
            style.label(row.baseline),
            wording.number(row.ratio),
            wording.interval(row.low, row.high),
            f"{row.misses} of {row.seeds}",
            row.verdict,
        ]
        for row in judged.itertuples()
    ]


def _outcomes(curves: pd.DataFrame) -> Table:
    rows = [
        [
            "data",
            "optimizer",
            "final loss",
            "spread",
            "test accuracy",
            "seconds",
            "guard",
            "diverged",
        ]
    ]
    for (variant, dataset, optimizer), runs in curves.groupby(tables.LABELS, sort=False):
        last = runs.groupby("seed").tail(1)
        loss, spread = (
            np.exp(claims.scores(runs, it).mean(axis=None)) for it in (final_log_loss, log_spread)
        )
        accuracy = runs.groupby("seed").test_accuracy.last().mean()
        rows.append(
            [
                style.panel_title(str(variant), str(dataset)),
                style.label(str(optimizer)),
                wording.number(loss),
                "–" if np.isnan(spread) else f"{spread:.1%}",
                f"{accuracy:.1%}",
                wording.number(last.train_seconds.mean()),
                "–"
                if last.guard_interventions.isna().all()
                else f"{last.guard_interventions.sum():g}",
                f"{last.diverged.sum()} of {len(last)}",
            ]
        )
    return rows


def _setup(about: dict[str, Any]) -> Table:
    rows = {
        job["variant"]: [
            wording.pairs(job["run"]["model"]),
            *(f"{job['run'][key]:,}" for key in ("batch_size", "steps", "evaluate_every")),
            f"{job['run']['train_examples']:,}" if "train_examples" in job["run"] else "all",
            ", ".join(map(str, job["seeds"])),
        ]
        for job in about["jobs"]
    }
    header = ["variant", "model", "batch", "steps", "evaluated every", "training examples", "seeds"]
    return [
        row[len(rows) == 1 :] for row in [header, *([name, *row] for name, row in rows.items())]
    ]


def _settings(about: dict[str, Any]) -> Table:
    return [["data", "optimizer", "settings"]] + [
        [
            style.panel_title(job["labels"]["variant"], job["labels"]["dataset"]),
            style.label(job["optimizer"]),
            wording.pairs(
                {k: v for k, v in job["run"]["optimizer"].items() if v != job["optimizer"]}
            )
            or "defaults",
        ]
        for job in about["jobs"]
    ]


def _tuning(rows: list[dict[str, str]]) -> dict[str, Any] | None:
    if not rows:
        return None
    trials, at_edge = pd.DataFrame(rows), []
    searches = trials.groupby(tables.LABELS, sort=False)
    for (variant, dataset, optimizer), own in searches:
        values = tables.trial_settings(own)
        winner = values[own.winner.str.lower() == "true"].iloc[0]
        where = f"{style.label(str(optimizer))} on {style.panel_title(str(variant), str(dataset))}"
        at_edge += [
            f"{key} of {where}"
            for key in values
            if winner[key] in (values[key].min(), values[key].max())
        ]
    return {"trials": wording.span(searches.size(), "d"), "at_edge": at_edge}
