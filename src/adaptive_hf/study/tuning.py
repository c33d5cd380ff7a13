"""Quasi-random search with successive halving, on the same budget for every optimizer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import expit, logit
from scipy.stats import qmc

from adaptive_hf.study import StudyError, training
from adaptive_hf.study.schema import FRACTIONS, Range, Run, Tuning

FIRST_RUNG, SECOND_RUNG = 1 / 8, 1 / 3  # as parts of a whole run
SURVIVING_SHARE, FINALISTS = 0.4, 2
SCORED_SHARE = 0.2
EDGE = 0.25  # the second round reaches this far, in ranges, either side of the leader

Scorer = Callable[[dict[str, float], int], float]  # (settings, steps) → loss


@dataclass
class Trial:
    point: np.ndarray  # the first round's range is the unit cube
    round: int
    steps: int = 0
    score: float = math.inf


def search(run: Run, tuning: Tuning, score: Scorer) -> list[dict[str, Any]]:
    """Search the run's ranges, then around the leader, and return one row per trial.

    The second round ignores the ranges' bounds, so it widens one whose leader lies at its edge.
    """
    ranges = run.optimizer.ranges

    def settings(trial: Trial) -> dict[str, float]:
        pairs = zip(ranges.items(), trial.point, strict=True)
        return {key: _value(key, limits, position) for (key, limits), position in pairs}

    def ranked(trials: list[Trial], share: float) -> list[Trial]:
        steps = min(
            math.ceil(share * run.steps / run.evaluate_every) * run.evaluate_every, run.steps
        )
        for trial in trials:
            trial.steps, trial.score = steps, score(settings(trial), steps)
        return sorted(trials, key=lambda trial: trial.score)

    def points(count: int) -> np.ndarray:
        # A Latin hypercube of low discrepancy covers every axis evenly at any number of points.
        sampler = qmc.LatinHypercube(
            len(ranges), scramble=False, optimization="random-cd", rng=tuning.seed
        )
        return sampler.random(count)

    first = [Trial(point, round=1) for point in points(tuning.trials)]
    survivors = ranked(first, FIRST_RUNG)[: math.ceil(SURVIVING_SHARE * len(first))]
    leader = ranked(survivors, SECOND_RUNG)[0]
    offsets = EDGE * (2 * points(tuning.extra_trials) - 1) if tuning.extra_trials else []
    second = [Trial(leader.point + offset, round=2) for offset in offsets]
    winner = ranked(ranked(survivors + second, SECOND_RUNG)[:FINALISTS], 1)[0]
    if winner.score == math.inf:
        raise StudyError(
            f"{run.optimizer.method}'s best trials on {run.dataset} diverged; lower its ranges."
        )
    return [
        {"round": t.round, "steps": t.steps, "score": t.score, "winner": t is winner, **settings(t)}
        for t in first + second
    ]


def tune(run: Run, tuning: Tuning, arrays: Path, store: Path) -> list[dict[str, Any]]:
    """Score a trial by the mean loss of its latest training batches, before it stepped on each."""
    slots = set()

    def score(settings: dict[str, float], steps: int) -> float:
        trial = run.model_copy(update={"optimizer": run.optimizer.model_copy(update=settings)})
        slots.add(training.slot_for(trial, arrays, store))
        curve = training.train(trial, arrays, store, until=steps)["curve"]
        losses = [
            row["batch_loss"] for row in curve if (1 - SCORED_SHARE) * steps < row["step"] <= steps
        ]
        complete = curve[-1]["step"] >= steps and math.isfinite(sum(losses))
        return fmean(losses) if complete else math.inf

    rows = search(run, tuning, score)
    for slot in slots:
        slot.path.unlink(missing_ok=True)
    return rows


def _value(key: str, limits: Range, position: float) -> float:
    """Interpolate on a log scale, or on a logit scale for what must stay below 1."""
    there, back = (logit, expit) if key in FRACTIONS else (np.log, np.exp)
    low, high = there(limits.search)
    value = back(low + position * (high - low))
    return min(float(f"{value:.4g}"), 0.9999) if key in FRACTIONS else float(f"{value:.3g}")
