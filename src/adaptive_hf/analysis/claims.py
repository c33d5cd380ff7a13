"""The paper's claims as paired comparisons with fixed decision rules; see docs/protocol.md."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from adaptive_hf.analysis import ranking
from adaptive_hf.analysis.records import Labels, Role
from adaptive_hf.analysis.results import Panel, Results
from adaptive_hf.analysis.statistics import final_log_loss, has_diverged, log_spread, ratio_interval
from adaptive_hf.study.curves import first_reached

CLAIMS = {  # (the data, the metric) → the claim's number
    ("mnist", "iterations"): 1,
    ("cifar10", "iterations"): 1,
    ("cifar100", "iterations"): 1,
    ("cifar10", "final_loss"): 2,
    ("cifar100", "final_loss"): 2,
    ("cifar10", "stability"): 3,
    ("cifar100", "stability"): 3,
    ("mnist", "final_loss"): 4,
}
DECIDABLE = (1, 2, 3)
# Each effect is a ratio, baseline over optimizer, so above 1 is what the paper claims.
SMALLEST_EFFECT = {"iterations": 2.0, "final_loss": 1.05, "stability": 1.25}
REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
DESCRIPTIVE = "descriptive"
COLUMNS = [
    *("variant", "claim", "metric", "dataset", "optimizer", "baseline", "seeds", "misses"),
    *("ratio", "low", "high", "smallest_effect", "verdict"),
]


class Comparison(NamedTuple):
    metric: str
    optimizer: str
    baseline: str
    log_ratios: pd.Series  # one for each seed
    misses: int


class Finding(NamedTuple):
    """The verdict on one claim against one kind of baseline, over optimizers and data sets."""

    variant: str
    claim: int
    against: Role
    ratios: pd.Series
    misses: int
    verdict: str


def judge(results: Results) -> pd.DataFrame:
    """Return the paper's comparisons that the runs allow, then those with the study's baseline."""
    rows = [_row(panel, it) for panel in results.panels for it in _comparisons(panel)]
    if results.study.baseline:
        rows += [row for panel in results.panels for row in _against_baseline(panel)]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"claim": "Int64"})
    return table.sort_values("claim", kind="stable", ignore_index=True)


def verdict(low: float, high: float, smallest_effect: float, misses: int = 0) -> str:
    if high < smallest_effect:
        return NOT_REPRODUCED
    return REPRODUCED if low >= smallest_effect and not misses else INCONCLUSIVE


def overall(verdicts: pd.Series) -> str:
    """A claim covers all its comparisons, so one that fails refutes it."""
    if (verdicts == NOT_REPRODUCED).any():
        return NOT_REPRODUCED
    return verdicts.iloc[0] if verdicts.nunique() == 1 else INCONCLUSIVE


def findings(results: Results, judged: pd.DataFrame) -> list[Finding]:
    roles = {job.labels: job.optimizer.role for job in results.study.jobs}
    against = [roles[Labels(it.variant, it.dataset, it.baseline)] for it in judged.itertuples()]
    found = []
    for variant, own in judged.assign(against=against).groupby("variant", sort=False):
        for (claim, role), rows in own.groupby(["claim", "against"], sort=False):
            outcome = rows.ratio, int(rows.misses.sum()), overall(rows.verdict)
            found.append(Finding(variant, claim, Role(role), *outcome))
    return found


def departures(found: list[Finding]) -> list[tuple[Finding, str | None]]:
    """The findings whose verdict is not the first variant's, each with that one."""
    first = {(it.claim, it.against): it.verdict for it in found if it.variant == found[0].variant}
    beside = [(it, first.get((it.claim, it.against))) for it in found]
    return [(finding, other) for finding, other in beside if finding.verdict != other]


def _comparisons(panel: Panel) -> list[Comparison]:
    # A race's runs end at their target, so their lengths and final losses do not compare.
    if panel.target is not None or (panel.curves.train_loss < 0).any():
        return []
    return [*_iterations(panel), *_adaptivity(panel)]


def _iterations(panel: Panel) -> Iterator[Comparison]:
    if not (rivals := panel.playing(Role.FIRST_ORDER)):
        return
    final = panel.scores(final_log_loss)
    baseline = final[rivals].mean().idxmin()
    steps = panel.scores(lambda curve: first_reached(curve, final[baseline][curve.seed.iloc[0]]))
    # A miss scores the run's length, which flatters it; `verdict` makes up for that.
    log_steps = np.log(steps.clip(1, panel.curves.step.max()))  # zero has no logarithm
    for name in panel.playing(Role.LINE_SEARCH, Role.ADAPTIVE):
        misses = int(np.isinf(steps[name]).sum())
        yield Comparison(
            "iterations", name, baseline, log_steps[baseline] - log_steps[name], misses
        )


def _adaptivity(panel: Panel) -> Iterator[Comparison]:
    plain = panel.playing(Role.LINE_SEARCH, Role.CONSTANT_STEP)
    diverged = panel.scores(has_diverged).sum()
    for metric, score in [("final_loss", final_log_loss), ("stability", log_spread)]:
        scores = panel.scores(score)
        for baseline, name in product(plain, panel.playing(Role.ADAPTIVE)):
            log_ratios = scores[baseline] - scores[name]
            if log_ratios.notna().all():
                yield Comparison(metric, name, baseline, log_ratios, int(diverged[name]))


def _row(panel: Panel, comparison: Comparison) -> dict[str, Any]:
    ratio, low, high = ratio_interval(comparison.log_ratios)
    is_papers_task = panel.jobs[comparison.optimizer].run.task == "classification"
    claim = CLAIMS.get((panel.data.known_as or "", comparison.metric)) if is_papers_task else None
    smallest_effect = SMALLEST_EFFECT[comparison.metric]
    decided = verdict(low, high, smallest_effect, comparison.misses)
    return {
        **panel.labels,
        **comparison._asdict(),
        "claim": claim,
        "seeds": len(comparison.log_ratios),
        "ratio": ratio,
        "low": low,
        "high": high,
        "smallest_effect": smallest_effect,
        "verdict": decided if claim in DECIDABLE else DESCRIPTIVE,
    }


def _against_baseline(panel: Panel) -> Iterator[dict[str, Any]]:
    for place in ranking.places(panel, panel.deciding):
        if place.optimizer == panel.baseline:
            continue
        for clock, (ratio, low, high) in place.speedups.items():
            yield panel.labels | {
                "metric": f"{clock}_to_{panel.deciding.column}",
                "optimizer": place.optimizer,
                "baseline": panel.baseline,
                "seeds": place.seeds,
                "misses": place.misses,
                "ratio": ratio,
                "low": low,
                "high": high,
                "verdict": DESCRIPTIVE,
            }
