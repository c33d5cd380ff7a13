import math

import pytest
from studies import carry_out, load, new_run, save_examples, tune

from adaptive_hf.errors import StudyError
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.spec.schema import Tuning
from adaptive_hf.study.tuning import search as searching
from adaptive_hf.study.tuning import trials

RATES = {"method": "sgd", "learning_rate": {"search": [0.01, 1]}}
RUN = new_run(RATES, steps=1000, evaluate_every=25)


def search(score, run=RUN):
    (key,) = run.optimizer.ranges
    tried = searching.search(run, Tuning(), lambda settings, steps: score(settings[key], steps))
    (winner,) = (trial for trial in tried if trial.winner)
    return tried, winner.settings


def test_the_search_closes_in_on_the_best_value_within_its_budget():
    rows, winner = search(lambda rate, _: abs(math.log(rate / 0.1)))
    assert winner["learning_rate"] == pytest.approx(0.1, rel=0.15)
    assert sorted(row.steps for row in rows) == [125] * 7 + [350] * 7 + [1000] * 2


def test_a_range_widens_when_its_leader_lies_at_the_edge():
    assert search(lambda rate, _: 1 / rate)[1]["learning_rate"] > 1.5


def test_whole_runs_go_on_outwards_until_the_winner_is_at_no_edge():
    def race(settings, steps):
        return steps, abs(math.log(settings["learning_rate"] / 30)), math.inf

    rows = searching.search_whole_runs(RUN, Tuning(), race)
    (winner,) = (row.settings["learning_rate"] for row in rows if row.winner)
    assert 10 < winner < max(row.settings["learning_rate"] for row in rows)


def test_a_search_that_only_diverges_says_so():
    record = {"curve": [{"step": 1, "batch_loss": math.nan}], "diverged": True, "metrics": {}}
    with pytest.raises(StudyError, match="diverged; lower its ranges"):
        trials.tune(RUN, Tuning(), lambda *_: record)


@pytest.mark.parametrize(
    ("optimizer", "key", "ends"),
    [
        ({"method": "hf"}, "cg_iterations", [2, 50]),
        ({"method": "hf"}, "curvature_memory", [1, 32]),
        ({"method": "hf"}, "warm_start", [0, 1]),
        ({"method": "hf"}, "cg_tolerance", [0.01, 0.9]),
        ({"method": "lion"}, "weight_decay", [0, 0.1]),
        ({"method": "ftrl"}, "learning_rate_power", [-1, 0]),
        ({"method": "mine", "function": "m:f"}, "anything", [0.5, 0.99]),
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_any_number_can_be_searched_and_stays_allowed(optimizer, key, ends, sign):
    run = new_run(optimizer | {key: {"search": ends}})
    tried, _ = search(lambda value, _: sign * value, run)
    values = [run.with_settings(trial.settings).optimizer.get(key) for trial in tried]
    assert len(set(values)) >= 8
    if run.optimizer.scale(key) != "logit":
        assert ends[0] <= min(values) < max(values) <= ends[1]


def test_tuning_picks_the_highest_of_a_validation_metric_that_should_rise(folder):
    save_examples("mine.npz", count=200)
    study = load(
        "{datasets: [mine.npz], validation: 0.3, metric: validation_accuracy, model: {hidden: []},"
        " batch_size: 20, steps: 8, evaluate_every: 4, tuning: {trials: 3, extra_trials: 0,"
        " whole_runs: true}, optimizers: {sgd: {learning_rate: {search: [1e-4, 3]}}}}"
    )
    tried = tune(study)
    (winner,) = (trial for trial in tried if trial["winner"])
    scores = sorted(trial["score"] for trial in tried)
    assert 0 < scores[0] < 0.7 < scores[-1] == winner["score"] <= 1
    (job,) = jobs.training_jobs(study)
    assert job.run.optimizer.settings == {"learning_rate": winner["learning_rate"]}

    race = load("extends: mine\ntargets: {mine: 0.7}\ntuning: {borrow: true}", "race")
    (record,) = carry_out(*jobs.training_jobs(race))["records"]
    *before, last = (row["validation_accuracy"] for row in record["curve"])
    assert max(before) < 0.7 <= last


def test_whole_runs_start_from_a_given_trial_stop_when_late_and_pick_the_earliest_arrival():
    def race(settings, deadline):
        needed = 200 + 1000 * abs(math.log(settings["learning_rate"] / 0.05))
        return min(deadline, needed), 1 / needed, needed if needed <= deadline else math.inf

    run, budget = RUN.model_copy(update={"target": 0.1}), Tuning(trials=4, extra_trials=2)
    rows = searching.search_whole_runs(run, budget, race, {"learning_rate": 0.03})
    (winner,) = (row for row in rows if row.winner)
    assert (len(rows), rows[0].settings["learning_rate"]) == (6, 0.03)
    assert winner.arrival == min(row.arrival for row in rows) < rows[0].arrival
    assert max(row.steps for row in rows[1:]) <= rows[0].arrival
