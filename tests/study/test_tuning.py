import math

import pytest

from adaptive_hf.errors import StudyError
from adaptive_hf.study.spec.schema import MLP, Optimizer, Range, Run, Tuning
from adaptive_hf.study.tuning import search as tuning

OPTIMIZER = Optimizer(method="sgd", learning_rate=Range(search=[0.01, 1]))
RUN = Run(
    dataset="mnist",
    model=MLP(),
    optimizer=OPTIMIZER,
    batch_size=1,
    steps=1000,
    evaluate_every=25,
    seed=9,
)


def search(score):
    rows = tuning.search(
        RUN, Tuning(), lambda settings, steps: score(settings["learning_rate"], steps)
    )
    (winner,) = (row for row in rows if row["winner"])
    return rows, winner


def test_the_search_closes_in_on_the_best_value_within_its_budget():
    rows, winner = search(lambda rate, _: abs(math.log(rate / 0.1)))
    assert winner["learning_rate"] == pytest.approx(0.1, rel=0.15)
    assert sorted(row["steps"] for row in rows) == [125] * 7 + [350] * 7 + [1000] * 2


def test_a_range_widens_when_its_leader_lies_at_the_edge():
    assert search(lambda rate, _: 1 / rate)[1]["learning_rate"] > 1.5


def test_a_search_that_only_diverges_says_so():
    with pytest.raises(StudyError, match="diverged; lower its ranges"):
        search(lambda *_: math.inf)


def test_whole_runs_start_from_a_given_trial_stop_when_late_and_pick_the_earliest_arrival():
    def race(settings, deadline):
        needed = 200 + 1000 * abs(math.log(settings["learning_rate"] / 0.05))
        return min(deadline, needed), 1 / needed, needed if needed <= deadline else math.inf

    run, budget = RUN.model_copy(update={"target": 0.1}), Tuning(trials=4, extra_trials=2)
    rows = tuning.search_whole_runs(run, budget, race, {"learning_rate": 0.03})
    (winner,) = (row for row in rows if row["winner"])
    assert (len(rows), rows[0]["learning_rate"]) == (6, 0.03)
    assert winner["arrival"] == min(row["arrival"] for row in rows) < rows[0]["arrival"]
    assert max(row["steps"] for row in rows[1:]) <= rows[0]["arrival"]
