"""Score a search's trials by training them."""

import math
from collections.abc import Callable
from statistics import fmean
from typing import Any

import pandas as pd

from adaptive_hf.errors import StudyError
from adaptive_hf.study.curves import arrival, as_loss, direction
from adaptive_hf.study.run.store import Record
from adaptive_hf.study.spec.schema import TRAINING_LOSS, Run, Tuning
from adaptive_hf.study.tuning.search import search, search_whole_runs
from adaptive_hf.study.tuning.space import Settings

SCORED_SHARE = 0.2  # of a trial's batches, the latest

Train = Callable[[Run, int], Record]  # trains a run up to a step


def tune(
    run: Run, tuning: Tuning, train: Train, first_trial: Settings | None = None
) -> list[dict[str, Any]]:
    """Return one row for each trial. Its score is in the units of the run's metric."""
    judge = _Judge(run, train)
    if tuning.whole_runs:
        trials = search_whole_runs(run, tuning, judge.race, first_trial)
    else:
        trials = search(run, tuning, judge.score)
    if any(trial.winner and trial.score == math.inf for trial in trials):
        raise StudyError(
            f"{run.optimizer.method}'s best trials on {run.recipe.name} diverged; lower its ranges."
        )
    return [
        {"round": it.round, "steps": it.steps, "score": as_loss(it.score, judge.goal)}
        | {"winner": it.winner}
        | ({} if run.target is None else {"arrival": it.arrival})
        | it.settings
        for it in trials
    ]


class _Judge:
    """Lower scores are better, so a metric that should rise is negated."""

    def __init__(self, run: Run, train: Train) -> None:
        self._run, self._train = run, train
        self.goal = "min"  # the task tells, once it has run

    def score(self, settings: Settings, steps: int) -> float:
        """The best validation metric so far, or the mean loss of the latest batches."""
        curve = self._curve(settings, steps)
        if curve.diverged.any() and curve.step.max() <= steps:
            return math.inf
        if self._run.metric != TRAINING_LOSS:
            return self._best(curve[curve.step <= steps])
        latest = curve.step.between((1 - SCORED_SHARE) * steps, steps, inclusive="right")
        return fmean(curve.batch_loss[latest])

    def race(self, settings: Settings, deadline: int) -> tuple[int, float, float]:
        run, curve = self._run, self._curve(settings, deadline)
        steps = int(curve.step.max())
        if curve.diverged.any():
            return steps, math.inf, math.inf
        score = self._best(curve.tail(1) if run.metric == TRAINING_LOSS else curve)
        if run.target is None:
            return steps, score, math.inf
        return steps, score, arrival(curve, run.metric, run.target, self.goal)

    def _best(self, rows: pd.DataFrame) -> float:
        return min(as_loss(value, self.goal) for value in rows[self._run.metric])

    def _curve(self, settings: Settings, steps: int) -> pd.DataFrame:
        record = self._train(self._run.with_settings(settings), steps)
        self.goal = direction(self._run.metric, record["metrics"])
        return pd.DataFrame(record["curve"]).assign(diverged=record["diverged"])
