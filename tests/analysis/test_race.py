"""Standings from exponential curves, whose arrival times are known."""

import numpy as np
import pytest
from synthetic import STEPS, job, study

from adaptive_hf.analysis import claims, race, ranking

FIELD = {
    "white": {"method": "adam", "whiten": 0.1},
    "hf": {"method": "hf_momentum"},
    "averaged": {"method": "hf_momentum", "curvature_memory": 3},
}
# The steps that each needs to reach the target, and its seconds per step.
PACES = {
    "adam": (850, 1),
    "sgd": (5000, 2),
    "white": (450, 1),
    "kfac": (60, 2),
    "hf": (2000, 1),
    "averaged": (1250, 4),
}


def entrant(name, needed, cost, rows=None):
    columns = {"train_seconds": 50 + cost * STEPS, "train_loss": np.exp(-STEPS / needed)[:rows]}
    return job(
        name, lambda _: columns, seeds=2, optimizer=FIELD.get(name), run={"target": 1 / np.e}
    )


@pytest.fixture
def raced(tmp_path):
    def run(**changes):
        return study(tmp_path, *(entrant(name, *it) for name, it in (PACES | changes).items()))

    return run


def test_arrivals_are_interpolated_and_include_the_setup(raced):
    kfac = race.standings(*raced().panels)["kfac"]
    assert [kfac.steps, kfac.seconds, kfac.misses] == pytest.approx([60, 170, 0])
    assert [kfac.against_first_order, kfac.against_whitened] == pytest.approx([90 / 17, 50 / 17])


def test_a_miss_gets_no_ratio_and_flatters_a_baseline(raced):
    standings = race.standings(*raced(adam=(10_000, 1)).panels)
    assert (standings["adam"].misses, standings["adam"].seconds) == (2, 1050)
    assert np.isnan(standings["hf"].against_first_order)
    assert standings["kfac"].against_first_order == pytest.approx(105 / 17)


def test_a_diverged_baseline_is_not_the_fastest(raced):
    standings = race.standings(*raced(adam=(850, 1, 2)).panels)
    assert standings["kfac"].against_first_order == pytest.approx(205 / 17)


def test_averaging_is_judged_at_equal_steps_and_at_equal_seconds(raced):
    steps, seconds = race.averaging(*raced().panels)
    assert (steps.optimizer, steps.clock, seconds.clock) == ("averaged", "steps", "seconds")
    assert steps.ratio.mean == pytest.approx(np.exp(100 / 125 - 100 / 200))
    assert seconds.ratio.mean == pytest.approx(np.exp(25 / 125 - 100 / 200))


def test_a_race_is_ranked_by_seconds_and_the_papers_claims_are_not_judged(raced):
    results = raced(kfac=(60, 10))
    assert list(ranking.rank(results).optimizer) == [
        *("white", "kfac", "adam"),
        *("averaged", "hf", "sgd"),  # misses, by their loss
    ]
    assert set(claims.judge(results).metric) == {"steps_to_train_loss", "seconds_to_train_loss"}
