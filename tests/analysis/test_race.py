"""Standings from exponential curves, whose arrival times are known."""

import numpy as np
import pandas as pd
import pytest

from adaptive_hf.analysis import claims, race
from adaptive_hf.study.spec.schema import Optimizer

FIELD = {
    ("default", "mnist", name): Optimizer(**spec)
    for name, spec in {
        "adam": {"method": "adam"},
        "sgd": {"method": "sgd"},
        "white": {"method": "adam", "whiten": 0.1},
        "kfac": {"method": "kfac"},
        "hf": {"method": "hf_momentum"},
        "averaged": {"method": "hf_momentum", "curvature_memory": 3},
    }.items()
}
# The steps that each needs to reach the target, and its seconds per step.
PACES = {
    "adam": (85, 1),
    "sgd": (500, 2),
    "white": (45, 1),
    "kfac": (6, 2),
    "hf": (200, 1),
    "averaged": (125, 4),
}


def curves(**changes):
    steps = np.arange(0, 101, 10)
    runs = [
        pd.DataFrame(
            {"variant": "default", "dataset": "mnist", "optimizer": name, "seed": seed}
            | {"step": steps, "train_seconds": 5 + cost * steps, "test_accuracy": 0.5}
            | {"train_loss": np.exp(-steps / needed), "target": np.exp(-1), "diverged": False}
        )
        for name, (needed, cost) in (PACES | changes).items()
        for seed in (0, 1)
    ]
    return pd.concat(runs, ignore_index=True)


def standings(table):
    return race.standings(table, FIELD).set_index("optimizer")


def test_arrivals_are_interpolated_and_include_the_setup():
    kfac = standings(curves()).loc["kfac"]
    assert [kfac.steps, kfac.seconds, kfac.misses] == pytest.approx([6, 17, 0])
    assert [kfac.first_order, kfac.whitened] == pytest.approx([90 / 17, 50 / 17])


def test_a_miss_gets_no_ratio_and_flatters_a_baseline():
    table = standings(curves(adam=(1000, 1)))
    assert (table.misses["adam"], table.seconds["adam"]) == (2, 105)
    assert np.isnan(table.first_order["hf"])
    assert table.first_order["kfac"] == pytest.approx(105 / 17)


def test_a_diverged_baseline_is_not_the_fastest():
    table = curves()
    table = table[(table.optimizer != "adam") | (table.step <= 10)]
    table = table.assign(diverged=table.optimizer == "adam")
    assert standings(table).first_order["kfac"] == pytest.approx(205 / 17)


def test_averaging_is_judged_at_equal_steps_and_at_equal_seconds():
    ((key, ratios),) = race.averaging(curves(), FIELD)
    assert key[-1] == "averaged"
    assert ratios["step"].mean == pytest.approx(np.exp(100 / 125 - 100 / 200))
    assert ratios["train_seconds"].mean == pytest.approx(np.exp(25 / 125 - 100 / 200))


def test_the_papers_claims_are_not_judged_on_a_race():
    assert claims.judge(curves()).empty
    assert not claims.judge(curves().drop(columns="target").replace("averaged", "hf_adam")).empty
