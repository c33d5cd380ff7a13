"""Quasi-random search in two rounds, on the same budget for every optimizer."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from adaptive_hf.study.spec.schema import Run, Tuning
from adaptive_hf.study.tuning.space import Settings, Space

FIRST_RUNG, SECOND_RUNG = 1 / 8, 1 / 3  # as parts of a whole run
SURVIVING_SHARE, FINALISTS = 0.4, 2
EDGE = 0.25  # the second round reaches this far, in ranges, either side of the leader
MOST_WIDENINGS = 6

Scorer = Callable[[Settings, int], float]  # (settings, steps) → a score; lower is better
Racer = Callable[[Settings, int], tuple[int, float, float]]  # → (steps, score, steps to the target)


@dataclass
class Trial:
    point: np.ndarray  # the first round's range is the unit cube
    settings: Settings
    round: int
    steps: int = 0
    score: float = math.inf
    arrival: float = math.inf
    winner: bool = False


def search(run: Run, tuning: Tuning, score: Scorer) -> list[Trial]:
    """Search the run's ranges, then around the leader, stopping the worse trials early."""

    def ranked(trials: list[Trial], share: float) -> list[Trial]:
        evaluations = math.ceil(share * run.steps / run.evaluate_every)
        steps = min(evaluations * run.evaluate_every, run.steps)
        for trial in trials:
            trial.steps, trial.score = steps, score(trial.settings, steps)
        return sorted(trials, key=lambda trial: trial.score)

    space = Space(run.optimizer)
    first = _first_round(space, tuning.trials, tuning.seed)
    survivors = ranked(first, FIRST_RUNG)[: math.ceil(SURVIVING_SHARE * len(first))]
    second = _second_round(space, ranked(survivors, SECOND_RUNG)[0], tuning)
    finalists = ranked(survivors + second, SECOND_RUNG)[:FINALISTS]
    ranked(finalists, 1)[0].winner = True
    return first + second


def search_whole_runs(
    run: Run, tuning: Tuning, race: Racer, first_trial: Settings | None = None
) -> list[Trial]:
    """The same two rounds without halving, which would judge a schedule before it has decayed.

    The earliest arrival at the target wins, or else the best score. A trial stops once it is late.
    A third round goes on outwards while the leader lies at an edge.
    """
    space, trials = Space(run.optimizer), list[Trial]()

    def leader() -> Trial:
        return min(trials, key=lambda trial: (trial.arrival, trial.score))

    def attempt(entrants: list[Trial]) -> None:
        for trial in entrants:
            deadline = min([run.steps, *(done.arrival for done in trials)])
            trial.steps, trial.score, trial.arrival = race(trial.settings, int(deadline))
            trials.append(trial)

    if first_trial:
        point = space.point(first_trial)
        attempt([Trial(point, space.settings(point), round=1)])
    attempt(_first_round(space, tuning.trials - len(trials), tuning.seed))
    attempt(_second_round(space, leader(), tuning))
    for _ in range(MOST_WIDENINGS):
        attempt(_beyond_an_edge(space, leader(), trials))
    leader().winner = True
    return trials


def _first_round(space: Space, count: int, seed: int) -> list[Trial]:
    points = _points(count, len(space.axes), seed)
    return [Trial(point, space.settings(point), round=1) for point in points]


def _second_round(space: Space, leader: Trial, tuning: Tuning) -> list[Trial]:
    """Ignore the ranges' bounds, and so widen one whose leader lies at its edge."""
    offsets = EDGE * (2 * _points(tuning.extra_trials, len(space.axes), tuning.seed) - 1)
    return [Trial(point, space.settings(point), round=2) for point in leader.point + offsets]


def _beyond_an_edge(space: Space, leader: Trial, trials: list[Trial]) -> list[Trial]:
    """One trial further out, if the leader has the least or greatest value of some setting."""
    points = np.array([trial.point for trial in trials])
    outwards = 1.0 * (leader.point == points.max(axis=0)) - (leader.point == points.min(axis=0))
    outwards *= [axis.may_widen for axis in space.axes.values()]
    point = leader.point + EDGE * outwards
    return [Trial(point, space.settings(point), round=3)] if outwards.any() else []


def _points(count: int, dimensions: int, seed: int) -> np.ndarray:
    # A Latin hypercube of low discrepancy covers every axis evenly at any number of points.
    sampler = qmc.LatinHypercube(dimensions, scramble=False, optimization="random-cd", rng=seed)
    return sampler.random(count)
