"""The paper's claims as paired comparisons with fixed decision rules; see docs/protocol.md."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from adaptive_hf.analysis.statistics import final_log_loss, log_spread, t_interval
from adaptive_hf.study.curves import first_reached

FIRST_ORDER = ("sgd", "momentum", "adam")
SECOND_ORDER = ("hf", "hf_momentum", "hf_adam")
ADAPTIVE = ("hf_momentum", "hf_adam")
BASELINES = ("hf", "hf_tuned")
CIFAR, MNIST = ("cifar10", "cifar100"), "mnist"

# Each effect is a ratio, baseline over optimizer, so above 1 is what the paper claims.
SMALLEST_EFFECT = {"iterations": 2.0, "final_loss": 1.05, "stability": 1.25}
REPRODUCED, NOT_REPRODUCED, INCONCLUSIVE = "reproduced", "not reproduced", "inconclusive"
DESCRIPTIVE = "descriptive"
COLUMNS = [
    *("variant", "claim", "metric", "dataset", "optimizer", "baseline", "seeds", "misses"),
    *("ratio", "low", "high", "smallest_effect", "verdict"),
]


def judge(curves: pd.DataFrame) -> pd.DataFrame:
    """Return every comparison that the runs allow; only the paper's own get a verdict."""
    rows = [
        {"variant": variant, "dataset": dataset} | _decide(str(dataset), comparison)
        for (variant, dataset), runs in curves.groupby(["variant", "dataset"], sort=False)
        if not is_race(runs)
        for comparison in (*_iterations(runs), *_adaptivity(runs))
    ]
    table = pd.DataFrame(rows, columns=COLUMNS).astype({"claim": "Int64"})
    return table.sort_values("claim", kind="stable", ignore_index=True)


def is_race(curves: pd.DataFrame) -> bool:
    """A race's runs end at their target, so their lengths and final losses do not compare."""
    return "target" in curves and bool(curves.target.notna().any())


def verdict(low: float, high: float, smallest_effect: float, misses: int = 0) -> str:
    if high < smallest_effect:
        return NOT_REPRODUCED
    return REPRODUCED if low >= smallest_effect and not misses else INCONCLUSIVE


def overall(verdicts: pd.Series) -> str:
    """A claim covers all its comparisons, so one that fails refutes it."""
    if (verdicts == NOT_REPRODUCED).any():
        return NOT_REPRODUCED
    return verdicts.iloc[0] if verdicts.nunique() == 1 else INCONCLUSIVE


def scores(runs: pd.DataFrame, score: Callable[[pd.DataFrame], float]) -> pd.DataFrame:
    """One score per run: a row for each seed, a column for each optimizer."""
    grouped = runs.groupby(["seed", "optimizer"], sort=False)
    return pd.Series({key: score(curve) for key, curve in grouped}).unstack()


def _iterations(runs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    final = scores(runs, final_log_loss)
    if not (rivals := [name for name in FIRST_ORDER if name in final]):
        return
    baseline = final[rivals].mean().idxmin()
    steps = scores(runs, lambda curve: first_reached(curve, final[baseline][curve.seed.iloc[0]]))
    # A miss scores the run's length, which flatters it; `verdict` makes up for that.
    log_steps = np.log(steps.clip(1, runs.step.max()))  # zero steps would have no logarithm
    for optimizer in (name for name in SECOND_ORDER if name in final):
        yield {
            "metric": "iterations",
            "optimizer": optimizer,
            "baseline": baseline,
            "gains": log_steps[baseline] - log_steps[optimizer],
            "misses": int(np.isinf(steps[optimizer]).sum()),
        }


def _adaptivity(runs: pd.DataFrame) -> Iterator[dict[str, Any]]:
    diverged = scores(runs, lambda curve: curve.diverged.any())
    for metric, score in [("final_loss", final_log_loss), ("stability", log_spread)]:
        table = scores(runs, score)
        for baseline, optimizer in product(BASELINES, ADAPTIVE):
            if {baseline, optimizer} <= set(table) and table[[baseline, optimizer]].notna().all(
                axis=None
            ):
                yield {
                    "metric": metric,
                    "optimizer": optimizer,
                    "baseline": baseline,
                    "gains": table[baseline] - table[optimizer],
                    "misses": int(diverged[optimizer].sum()),
                }


def _decide(dataset: str, comparison: dict[str, Any]) -> dict[str, Any]:
    metric, gains = comparison["metric"], comparison["gains"]
    ratio, low, high = np.exp(t_interval(gains))
    claim = {
        **{(name, "iterations"): 1 for name in (MNIST, *CIFAR)},
        **{(name, "final_loss"): 2 for name in CIFAR},
        **{(name, "stability"): 3 for name in CIFAR},
        (MNIST, "final_loss"): 4,
    }.get((dataset, metric))
    decided = verdict(low, high, SMALLEST_EFFECT[metric], comparison["misses"])
    return comparison | {
        "claim": claim,
        "seeds": len(gains),
        "ratio": ratio,
        "low": low,
        "high": high,
        "smallest_effect": SMALLEST_EFFECT[metric],
        "verdict": decided if claim in (1, 2, 3) else DESCRIPTIVE,
    }
