import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize_scalar
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import cross_val_score

from adaptive_hf.classical import AdaBoost


@settings(max_examples=20)
@given(st.integers(0, 999))
def test_each_round_takes_the_best_stump_and_the_exact_step(seed):
    rng = np.random.default_rng(seed)
    x, b = rng.integers(6, size=(30, 3)).astype(float), rng.permutation([-1, 1] * 15)
    every_stump = [
        s * np.where(column > t, 1, -1) for column in x.T for t in range(-1, 6) for s in (-1, 1)
    ]
    model, margins, bound = AdaBoost(8).fit(x, b), np.zeros(30), 1.0
    assert len(model.stumps_) == 8
    for stump, step in zip(model.stumps_, model.steps_, strict=True):
        weights, agreement = np.exp(-margins) / np.exp(-margins).sum(), b * stump(x)
        error = weights[agreement < 0].sum()
        assert_allclose(error, min(weights[h != b].sum() for h in every_stump))
        assert_allclose(step, np.log((1 - error) / error) / 2)
        along = minimize_scalar(lambda a, w=weights, d=agreement: w @ np.exp(-a * d))
        assert_allclose(step, along.x, atol=1e-6)
        margins, bound = margins + step * agreement, bound * 2 * np.sqrt(error * (1 - error))
        assert np.mean(margins <= 0) <= bound
    assert_allclose(b * model.decision_function(x), margins)


def test_accuracy_is_close_to_scikit_learns():
    x, y = load_breast_cancer(return_X_y=True)
    rivals = AdaBoost(), AdaBoostClassifier(random_state=0)
    ours, theirs = (cross_val_score(model, x, y).mean() for model in rivals)
    assert abs(ours - theirs) < 0.015


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 5], [False, True]])
def test_a_perfect_stump_ends_the_boosting(labels):
    x, y = [[7, 0], [7, 1], [7, 2], [7, 3]], np.repeat(labels, 2)
    model = AdaBoost().fit(x, y)
    assert model.stumps_ == [(1, 1.5, 1)]
    assert np.isfinite(model.steps_).all()
    assert_array_equal(model.predict(x), y)


@pytest.mark.parametrize(("y", "rounds", "guess"), [([0, 1, 1, 1], 1, 1), ([0, 0, 1, 1], 0, 0)])
def test_constant_features_give_the_majority(y, rounds, guess):
    model = AdaBoost().fit(np.ones((4, 2)), y)
    assert (len(model.stumps_), *model.predict([[0, 9]])) == (rounds, guess)


@pytest.mark.parametrize(
    ("x", "y", "message"), [([0, np.nan, 1], [0, 1, 1], "NaN"), ([0, 1, 2], [0, 1, 2], "3 classes")]
)
def test_bad_data_is_named(x, y, message):
    with pytest.raises(ValueError, match=message):
        AdaBoost().fit(np.array(x)[:, None], y)
