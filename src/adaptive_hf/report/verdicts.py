"""The verdicts on the paper's claims, and the comparisons behind them, in words."""

from pathlib import Path
from typing import Any

import pandas as pd

from adaptive_hf.analysis import claims, results
from adaptive_hf.analysis.claims import Finding
from adaptive_hf.analysis.records import Role
from adaptive_hf.analysis.results import Results
from adaptive_hf.report import names, wording
from adaptive_hf.report.wording import Table

CLAIMS = {
    1: "Second order needs far fewer iterations",
    2: "The adaptive variants end lower on CIFAR",
    3: "They are more stable on CIFAR",
    4: "On MNIST the difference is hard to see",
}
BASELINES = {
    Role.FIRST_ORDER: "best first-order",
    Role.LINE_SEARCH: names.method("hf"),
    Role.CONSTANT_STEP: names.method("hf_tuned"),
}


def table(folder: Path) -> Table:
    """The verdicts of the study whose tables are in `folder`: a row for each claim and baseline."""
    return facts(results.load(folder))["table"]


def facts(study: Results) -> dict[str, Any]:
    judged = claims.judge(study)
    found = claims.findings(study, judged)
    departures = [
        _row(finding) | {f"in {found[0].variant}": other or wording.NOTHING}
        for finding, other in claims.departures(found)
    ]
    first = [finding for finding in found if finding.variant == found[0].variant]
    return {
        "table": wording.table(map(_row, found), unless_alike=["variant"]),
        "departures": wording.table(departures),
        "changed": len(departures),
        "ranges": {f"{it.claim}-{it.against}": wording.span(it.ratios) for it in first},
        "misses": sum(finding.misses for finding in first if finding.claim == 1),
        "widest_gap": _widest_gap(first),
        "smallest": {metric: f"{effect:g}" for metric, effect in claims.SMALLEST_EFFECT.items()},
        "comparisons": {
            metric: _comparisons(study, judged[judged.metric == metric])
            for metric in claims.SMALLEST_EFFECT
        },
    }


def _widest_gap(found: list[Finding]) -> str | None:
    """Between plain HF and an adaptive variant on MNIST, whichever is ahead."""
    ratios = [it.ratios for it in found if (it.claim, it.against) == (4, Role.LINE_SEARCH)]
    return f"{max(ratios[0].max(), 1 / ratios[0].min()):.1f}" if ratios else None


def _row(finding: Finding) -> dict[str, str]:
    return {
        "variant": finding.variant,
        "claim": f"{finding.claim}. {CLAIMS[finding.claim]}",
        "against": BASELINES[finding.against],
        "ratios": wording.span(finding.ratios),
        "verdict": finding.verdict,
    }


def _comparisons(study: Results, judged: pd.DataFrame) -> Table:
    rows = []
    for row in judged.itertuples():
        panel = study.panel(row.variant, row.dataset)
        is_bound = row.metric == "iterations" and row.misses  # a miss scores the run's length
        cells = {
            "data": names.panel(panel),
            "optimizer": names.optimizer(panel.jobs[row.optimizer]),
            "against": names.optimizer(panel.jobs[row.baseline]),
            "ratio": ("below " if is_bound else "") + wording.number(row.ratio),
            "95% interval": wording.NOTHING if is_bound else wording.interval(row.low, row.high),
            "misses": f"{row.misses} of {row.seeds}",
            "verdict": row.verdict,
        }
        rows.append(cells)
    return wording.table(rows, unless_alike=["data"])
