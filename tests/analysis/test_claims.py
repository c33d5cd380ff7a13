"""The statistics on synthetic curves whose answers are known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from adaptive_hf.analysis import claims
from adaptive_hf.analysis.statistics import final_log_loss, log_spread, t_interval
from adaptive_hf.report import facts
from adaptive_hf.study.curves import first_reached

STEPS = np.arange(0, 1001, 25)
WOBBLE = (-1.0) ** np.arange(len(STEPS))


def curve(log_loss, diverged=False, **labels):
    columns = {"step": STEPS[: len(log_loss)], "train_loss": np.exp(log_loss), "diverged": diverged}
    return pd.DataFrame(columns | labels)


def judged(dataset="cifar10", seeds=5, **optimizers):
    """Each optimizer maps a seed to log losses; a curve that ends early has diverged."""
    runs = [
        curve(
            f(seed),
            len(f(seed)) < len(STEPS),
            variant="default",
            dataset=dataset,
            optimizer=name,
            seed=seed,
        )
        for name, f in optimizers.items()
        for seed in range(seeds)
    ]
    return claims.judge(pd.concat(runs, ignore_index=True)).set_index("metric")


def decay(rate, wobble=0.0):
    return lambda seed: -rate * STEPS / 1000 + wobble * WOBBLE


def test_scores_of_an_exponential_decay():
    falling = curve(-STEPS / 1000)
    assert_allclose(final_log_loss(falling), -np.mean([0.925, 0.95, 0.975, 1]))
    assert_allclose(first_reached(falling, -0.31), 310)
    assert first_reached(falling, -1.01) == np.inf


def test_spread_ignores_the_trend():
    trend = -STEPS / 500 + (STEPS / 1000) ** 2
    assert np.exp(log_spread(curve(trend))) == pytest.approx(1e-6)
    assert np.exp(log_spread(curve(trend + 0.1 * WOBBLE))) == pytest.approx(
        0.1 * (21 / 18) ** 0.5, rel=0.02
    )


def test_the_interval_is_scipys_paired_one():
    a, b = np.random.default_rng(0).normal(size=(2, 5))
    assert_allclose(t_interval(pd.Series(a - b))[1:], stats.ttest_rel(a, b).confidence_interval())


@pytest.mark.parametrize(("rate", "verdict"), [(4, "reproduced"), (1.5, "not reproduced")])
def test_iterations_are_counted_against_the_best_first_order_optimizer(rate, verdict):
    row = judged(sgd=decay(0.5), adam=decay(1), hf=decay(rate)).loc["iterations"]
    assert (row.baseline, row.ratio, row.verdict) == ("adam", pytest.approx(rate), verdict)


def test_a_missed_target_prevents_reproduced():
    row = judged(seeds=30, adam=decay(1), hf=lambda seed: decay(10 if seed else 0.5)(seed)).loc[
        "iterations"
    ]
    assert row.low > 2
    assert (row.misses, row.verdict) == (1, "inconclusive")


def test_a_tie_is_not_reproduced():
    table = judged(hf=decay(1, 0.1), hf_adam=decay(1, 0.1))
    assert_allclose(table[["ratio", "low", "high"]], 1)
    assert list(table.verdict) == ["not reproduced"] * 2


def test_pairing_removes_what_a_seed_shares():
    table = judged(hf=lambda s: decay(1, 0.2)(s) + s, hf_adam=lambda s: decay(1, 0.1)(s) + s - 0.1)
    assert_allclose(table.low, [np.exp(0.1), 2])
    assert list(table.verdict) == ["reproduced"] * 2


@pytest.mark.parametrize("seeds", [1, 4])
def test_noise_or_a_single_seed_is_inconclusive(seeds):
    table = judged(seeds=seeds, hf=decay(1), hf_adam=lambda seed: decay(1)(seed) - (-1) ** seed)
    assert table.verdict["final_loss"] == "inconclusive"


def test_a_diverged_run_scores_its_initial_loss_and_is_not_stable():
    table = judged(hf=decay(1, 0.01), hf_adam=lambda seed: np.array([0.0, -5.0, np.nan]))
    assert table.ratio["final_loss"] == pytest.approx(np.exp(-0.9625))
    assert list(table.misses) == [5, 5]
    assert list(table.verdict) == ["not reproduced"] * 2


@pytest.mark.parametrize("dataset", ["mnist", "my_data"])
def test_no_verdict_where_the_paper_claims_none(dataset):
    assert set(judged(dataset, hf=decay(1), hf_adam=decay(9)).verdict) == {"descriptive"}


@pytest.mark.parametrize(
    ("parts", "whole"),
    [
        (["reproduced", "reproduced"], "reproduced"),
        (["reproduced", "inconclusive"], "inconclusive"),
        (["reproduced", "inconclusive", "not reproduced"], "not reproduced"),
    ],
)
def test_a_claim_needs_all_its_comparisons(parts, whole):
    assert claims.overall(pd.Series(parts)) == whole


def test_only_variants_that_change_a_verdict_are_singled_out():
    rates = {"first": 9, "alike": 8, "unlike": 1}
    table = pd.concat(
        judged(hf=decay(1), hf_adam=decay(rate)).assign(variant=name).loc[["final_loss"]]
        for name, rate in rates.items()
    )
    header, row = facts.departures(table.reset_index())
    assert header[-1] == "in first"
    assert (row[0], *row[-2:]) == ("unlike", "not reproduced", "reproduced")
