"""Quasi-random search in two rounds, on the same budget for every optimizer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from scipy.stats import qmc

from adaptive_hf.errors import StudyError
from adaptive_hf.study.curves import first_reached
from adaptive_hf.study.plan.jobs import Job
from adaptive_hf.study.run import training
from adaptive_hf.study.run.store import Record
from adaptive_hf.study.spec.schema import FRACTIONS, Range, Run, Tuning

FIRST_RUNG, SECOND_RUNG = 1 / 8, 1 / 3  # as parts of a whole run
SURVIVING_SHARE, FINALISTS = 0.4, 2
SCORED_SHARE = 0.2
EDGE = 0.25  # the second round reaches this far, in ranges, either side of the leader

Settings = dict[str, float]
Scorer = Callable[[Settings, int], float]  # (settings, steps) → loss
Racer = Callable[[Settings, int], tuple[int, float, float]]  # → (steps, loss, steps to the target)


@dataclass
class Trial:
    point: np.ndarray  # the first round's range is the unit cube
    round: int
    steps: int = 0
    score: float = math.inf
    arrival: float = math.inf


def search(run: Run, tuning: Tuning, score: Scorer) -> list[dict[str, Any]]:
    """Search the run's ranges, then around the leader, and return one row per trial."""

    def ranked(trials: list[Trial], share: float) -> list[Trial]:
        steps = min(
            math.ceil(share * run.steps / run.evaluate_every) * run.evaluate_every, run.steps
        )
        for trial in trials:
            trial.steps, trial.score = steps, score(_settings(run, trial), steps)
        return sorted(trials, key=lambda trial: trial.score)

    first = _first_round(run, tuning)
    survivors = ranked(first, FIRST_RUNG)[: math.ceil(SURVIVING_SHARE * len(first))]
    second = _second_round(ranked(survivors, SECOND_RUNG)[0], tuning)
    winner = ranked(ranked(survivors + second, SECOND_RUNG)[:FINALISTS], 1)[0]
    return _rows(run, first + second, winner)


def search_whole_runs(
    run: Run, tuning: Tuning, race: Racer, first_trial: Settings | None = None
) -> list[dict[str, Any]]:
    """The same two rounds without halving, which would judge a schedule before it has decayed.

    The earliest arrival at the target wins, or else the lowest loss. A trial stops once it is late.
    """
    trials: list[Trial] = []

    def leader() -> Trial:
        return min(trials, key=lambda trial: (trial.arrival, trial.score))

    def attempt(entrants: list[Trial]) -> None:
        for trial in entrants:
            deadline = min([run.steps, *(done.arrival for done in trials)])
            trial.steps, trial.score, trial.arrival = race(_settings(run, trial), int(deadline))
            trials.append(trial)

    if first_trial:
        point = [
            _position(key, limits, first_trial[key]) if key in first_trial else 0.5
            for key, limits in run.optimizer.ranges.items()
        ]
        attempt([Trial(np.array(point), round=1)])
    attempt(_first_round(run, tuning, fewer=len(trials)))
    attempt(_second_round(leader(), tuning))
    return _rows(run, trials, leader())


def tune(job: Job, arrays: Path, store: Path) -> list[dict[str, Any]]:
    slots = set()

    def train(settings: Settings, steps: int) -> Record:
        trial = job.run.with_settings(settings)
        slots.add(training.slot_for(trial, arrays, store))
        return training.train(trial, arrays, store, until=steps)

    def score(settings: Settings, steps: int) -> float:
        """The mean loss of the latest training batches, before the step on each."""
        curve = train(settings, steps)["curve"]
        losses = [
            row["batch_loss"] for row in curve if (1 - SCORED_SHARE) * steps < row["step"] <= steps
        ]
        complete = curve[-1]["step"] >= steps and math.isfinite(sum(losses))
        return fmean(losses) if complete else math.inf

    def race(settings: Settings, deadline: int) -> tuple[int, float, float]:
        record = train(settings, deadline)
        curve = pd.DataFrame(record["curve"]).assign(diverged=record["diverged"])
        last, target = record["curve"][-1], job.run.target
        loss = math.inf if record["diverged"] else last["train_loss"]
        return last["step"], loss, first_reached(curve, math.log(target)) if target else math.inf

    assert job.tuning is not None
    if job.tuning.whole_runs:
        rows = search_whole_runs(job.run, job.tuning, race, job.first_trial)
    else:
        rows = search(job.run, job.tuning, score)
    for slot in slots:
        slot.path.unlink(missing_ok=True)
    return rows


def _first_round(run: Run, tuning: Tuning, fewer: int = 0) -> list[Trial]:
    points = _points(tuning.trials - fewer, len(run.optimizer.ranges), tuning.seed)
    return [Trial(point, round=1) for point in points]


def _second_round(leader: Trial, tuning: Tuning) -> list[Trial]:
    """Ignore the ranges' bounds, and so widen one whose leader lies at its edge."""
    points = _points(tuning.extra_trials, len(leader.point), tuning.seed)
    return [Trial(leader.point + EDGE * (2 * point - 1), round=2) for point in points]


def _points(count: int, dimensions: int, seed: int) -> np.ndarray:
    # A Latin hypercube of low discrepancy covers every axis evenly at any number of points.
    sampler = qmc.LatinHypercube(dimensions, scramble=False, optimization="random-cd", rng=seed)
    return sampler.random(count)


def _rows(run: Run, trials: list[Trial], winner: Trial) -> list[dict[str, Any]]:
    if winner.score == math.inf:
        raise StudyError(
            f"{run.optimizer.method}'s best trials on {run.dataset} diverged; lower its ranges."
        )
    return [
        {"round": t.round, "steps": t.steps, "score": t.score, "winner": t is winner}
        | ({"arrival": t.arrival} if run.target else {})
        | _settings(run, t)
        for t in trials
    ]


def _settings(run: Run, trial: Trial) -> Settings:
    pairs = zip(run.optimizer.ranges.items(), trial.point, strict=True)
    return {key: _value(key, limits, position) for (key, limits), position in pairs}


def _scale(key: str) -> tuple[Callable, Callable]:
    """A log scale, or a logit scale for what must stay below 1: the way there, and back."""
    return (logit, expit) if key in FRACTIONS else (np.log, np.exp)


def _position(key: str, limits: Range, value: float) -> float:
    low, high, at = _scale(key)[0]([*limits.search, value])
    return (at - low) / (high - low)


def _value(key: str, limits: Range, position: float) -> float:
    there, back = _scale(key)
    low, high = there(limits.search)
    value = back(low + position * (high - low))
    return min(float(f"{value:.4g}"), 0.9999) if key in FRACTIONS else float(f"{value:.3g}")
