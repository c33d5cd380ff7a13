"""The ranking on curves whose best points and crossings are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from synthetic import STEPS, job, study

from adaptive_hf.analysis import gathering, tables
from adaptive_hf.errors import StudyError

NOISE = np.random.default_rng(0).uniform(0, 0.1, size=5)


def overfitting(name, best_step, depth, cost=0.01, test=0.0, metric="validation_loss", **more):
    """The log validation loss falls to `-depth(seed)` at `best_step`, and then rises."""

    def columns(seed):
        fall = depth(seed) * (1 - np.abs(STEPS / best_step - 1))
        return {
            "train_seconds": cost * STEPS,
            "train_loss": np.exp(-STEPS / 100),
            "validation_loss": np.exp(-fall),
            "validation_r2": fall - 5,
            "test_loss": test + 2 - STEPS / 1000,
        }

    return job(name, columns, run={"metric": metric}, metrics={"r2": "max"}, **more)


def ranked(folder, *jobs, **plan):
    study(folder, *jobs, **plan)
    return tables.read(folder / "ranking.csv").set_index(["metric", "optimizer"])


@pytest.mark.parametrize("metric", ["validation_loss", "validation_r2"])
def test_scores_gains_and_speedups_are_paired_by_seed(tmp_path, metric):
    adam = overfitting("adam", 800, lambda seed: 1 + seed, metric=metric)
    kfac = overfitting("kfac", 200, lambda seed: 1.5 + seed + NOISE[seed], 0.03, metric=metric)
    row = ranked(tmp_path, adam, kfac).loc[metric, "kfac"]
    theirs, ours = 1 + np.arange(5), 1.5 + np.arange(5) + NOISE
    lead = [np.mean(ours - theirs), *stats.ttest_rel(ours, theirs).confidence_interval()]
    gain = np.exp(lead) if metric == "validation_loss" else lead
    assert (row["rank"], row.baseline, row.misses) == (1, "adam", 0)
    assert_allclose([row.gain, row.gain_low, row.gain_high], gain, rtol=1e-6)
    steps = 200 * theirs / ours
    ends = stats.ttest_1samp(np.log(800 / steps), 0).confidence_interval()
    assert_allclose([row.steps, row.seconds], [steps.mean(), 0.03 * steps.mean()], rtol=1e-6)
    assert_allclose([row.steps_ratio_low, row.steps_ratio_high], np.exp(ends), rtol=1e-6)
    assert_allclose(row.seconds_ratio, stats.gmean(800 / steps) / 3, rtol=1e-6)


def test_the_test_split_chooses_neither_the_rank_nor_the_evaluation(tmp_path):
    jobs = overfitting("adam", 800, lambda _: 1), overfitting("kfac", 200, lambda _: 2, test=5)
    on_test = ranked(tmp_path, *jobs).loc["test_loss"]
    assert list(on_test.index) == ["kfac", "adam"]
    assert list(on_test.score) == pytest.approx([7 - 0.2, 2 - 0.8])


def test_one_missed_seed_leaves_no_time(tmp_path):
    unlucky = overfitting("kfac", 200, lambda seed: 9 if seed else 0.5)
    row = ranked(tmp_path, overfitting("adam", 800, lambda _: 1), unlucky).iloc[0]
    assert row.misses == 1
    assert row[["steps", "seconds", "steps_ratio", "seconds_ratio"]].isna().all()


def test_a_diverged_run_scores_its_start(tmp_path):
    wild = job("sgd", lambda _: {"train_loss": [2.0, 1e-9, np.nan]})
    tame = job("adam", lambda _: {"train_loss": 2 - STEPS / 1000})
    row = ranked(tmp_path, wild, tame).loc["train_loss", "sgd"]
    assert (row["rank"], row.score, row.diverged, row.misses) == (2, 2, 5, 5)


def test_losses_below_zero_compare_as_differences(tmp_path):
    jobs = [
        job(name, lambda _, end=end: {"train_loss": 1 + (end - 1) * STEPS / 1000})
        for name, end in {"sgd": -1, "hf": -3}.items()
    ]
    row = ranked(tmp_path, *jobs).loc["train_loss", "hf"]
    assert (row.comparison, row.gain, row.steps) == ("difference", 2, 500)
    assert "iterations" not in set(tables.read(tmp_path / "claims.csv").metric)


def test_any_pair_fills_claims_csv_against_the_named_baseline(tmp_path):
    own = {"method": "custom", "function": "my_module:build"}
    jobs = (
        overfitting("mine", 400, lambda _: 1, optimizer=own),
        overfitting("adam", 200, lambda _: 2),
    )
    study(tmp_path, *jobs, baseline="mine")
    rows = tables.read(tmp_path / "claims.csv")[["metric", "optimizer", "baseline", "ratio"]]
    assert rows.to_numpy().tolist() == [
        ["steps_to_validation_loss", "adam", "mine", pytest.approx(4)],
        ["seconds_to_validation_loss", "adam", "mine", pytest.approx(4)],
    ]
    gathering.check(tmp_path)
    table = tmp_path / "ranking.csv"
    table.write_text(table.read_text().replace(",1,adam", ",2,adam"))
    with pytest.raises(StudyError, match=r"ranking\.csv does not follow"):
        gathering.check(tmp_path)
