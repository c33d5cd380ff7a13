"""The statistics on synthetic curves whose answers are known."""

from itertools import chain

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from synthetic import OWN_DATA, REFERENCE, STEPS, job, study

from adaptive_hf.analysis import claims, gathering, results, tables
from adaptive_hf.analysis.statistics import final_log_loss, log_spread, t_interval
from adaptive_hf.errors import StudyError
from adaptive_hf.study.curves import first_reached

WOBBLE = (-1.0) ** np.arange(len(STEPS))


def curve(log_loss, diverged=False, **labels):
    columns = {"step": STEPS[: len(log_loss)], "train_loss": np.exp(log_loss), "diverged": diverged}
    return pd.DataFrame(columns | labels)


def jobs(dataset="cifar10", seeds=5, variant="default", **optimizers):
    """Each optimizer maps a seed to log losses; a curve that ends early has diverged."""
    shared = {"dataset": dataset, "seeds": seeds, "variant": variant}
    return [
        job(name, lambda seed, f=f: {"train_loss": np.exp(f(seed))}, **shared)
        for name, f in optimizers.items()
    ]


def papers_rows(own):
    return claims.judge(own).dropna(subset="smallest_effect").set_index("metric")


@pytest.fixture
def judged(tmp_path):
    return lambda *args, **kwargs: papers_rows(study(tmp_path, *jobs(*args, **kwargs)))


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
def test_iterations_are_counted_against_the_best_first_order_optimizer(judged, rate, verdict):
    row = judged(sgd=decay(0.5), adam=decay(1), hf=decay(rate)).loc["iterations"]
    assert (row.baseline, row.ratio, row.verdict) == ("adam", pytest.approx(rate), verdict)


def test_a_missed_target_prevents_reproduced(judged):
    row = judged(seeds=30, adam=decay(1), hf=lambda seed: decay(10 if seed else 0.5)(seed)).loc[
        "iterations"
    ]
    assert row.low > 2
    assert (row.misses, row.verdict) == (1, "inconclusive")


def test_a_tie_is_not_reproduced(judged):
    table = judged(hf=decay(1, 0.1), hf_adam=decay(1, 0.1))
    assert_allclose(table[["ratio", "low", "high"]], 1)
    assert list(table.verdict) == ["not reproduced"] * 2


def test_pairing_removes_what_a_seed_shares(judged):
    table = judged(hf=lambda s: decay(1, 0.2)(s) + s, hf_adam=lambda s: decay(1, 0.1)(s) + s - 0.1)
    assert_allclose(table.low, [np.exp(0.1), 2])
    assert list(table.verdict) == ["reproduced"] * 2


@pytest.mark.parametrize("seeds", [1, 4])
def test_noise_or_a_single_seed_is_inconclusive(judged, seeds):
    table = judged(seeds=seeds, hf=decay(1), hf_adam=lambda seed: decay(1)(seed) - (-1) ** seed)
    assert table.verdict["final_loss"] == "inconclusive"


def test_a_diverged_run_scores_its_initial_loss_and_is_not_stable(judged):
    table = judged(hf=decay(1, 0.01), hf_adam=lambda seed: np.array([0.0, -5.0, np.nan]))
    assert table.ratio["final_loss"] == pytest.approx(np.exp(-0.9625))
    assert list(table.misses) == [5, 5]
    assert list(table.verdict) == ["not reproduced"] * 2


@pytest.mark.parametrize("dataset", ["mnist", "my_data"])
def test_no_verdict_where_the_paper_claims_none(judged, dataset):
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


def test_only_variants_that_change_a_verdict_are_singled_out(tmp_path):
    rates = {"first": 9, "alike": 8, "unlike": 1}
    variants = [
        jobs(variant=name, hf=decay(1), hf_adam=decay(rate)) for name, rate in rates.items()
    ]
    own = study(tmp_path, *chain(*variants))
    ((finding, first),) = claims.departures(claims.findings(own, claims.judge(own)))
    assert (finding.variant, finding.claim) == ("unlike", 2)
    assert (finding.verdict, first) == ("not reproduced", "reproduced")


def test_the_papers_data_are_known_by_fingerprint_and_not_by_name(tmp_path):
    real = jobs(hf=decay(1), hf_adam=decay(9))
    renamed = [it | {"labels": it["labels"] | {"dataset": "copy"}} for it in real]
    toy = [it | {"data": OWN_DATA} for it in real]
    assert papers_rows(study(tmp_path, *renamed)).verdict["final_loss"] == "reproduced"
    assert papers_rows(study(tmp_path, *toy)).verdict["final_loss"] == "descriptive"


def test_renaming_optimizers_changes_no_comparison():
    committed = results.load(REFERENCE)
    names = list(committed.panels[0].jobs)
    swapped = dict(zip(names, reversed(names), strict=True))  # SGD is now called hf_adam
    renamed = [
        it.model_copy(update={"labels": it.labels._replace(optimizer=swapped[it.name])})
        for it in committed.study.jobs
    ]
    disguised = results.Results(
        committed.study.model_copy(update={"jobs": renamed}),
        committed.curves.replace({"optimizer": swapped}),
    )
    expected = tables.read(REFERENCE / "claims.csv")
    expected = expected.replace({"optimizer": swapped, "baseline": swapped})
    assert len(expected) == 33
    pd.testing.assert_frame_equal(claims.judge(disguised), expected, check_dtype=False)


@pytest.mark.parametrize("name", ["", "sensitivity", "architectures", "suite"])
def test_the_committed_tables_check_and_an_altered_one_does_not(name, tmp_path):
    gathering.check(REFERENCE / name)
    for file in ("claims.csv", "curves.csv", "study.json"):
        (tmp_path / file).write_text((REFERENCE / name / file).read_text())
    with (tmp_path / "claims.csv").open("a") as table:
        table.write("default,1,iterations,mnist,hf,adam,5,0,3,2,4,2,reproduced\n")
    with pytest.raises(StudyError, match="does not follow"):
        gathering.check(tmp_path)
