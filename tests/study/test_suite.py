"""The suite's data, its likelihood and its control SOAP."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ortho_group

from adaptive_hf.study.data import bundled
from adaptive_hf.study.data.examples import Examples, Source
from adaptive_hf.study.suite import networks
from adaptive_hf.study.suite.soap import SOAP


def test_a_fifth_of_the_training_labels_are_wrong_and_no_held_out_one():
    numbers = np.arange(14_000)
    given = Examples(numbers[:, None], numbers % 10)
    splits = bundled.mislabelled(Source({"train": given, "test": given})).splits
    wrong = {name: np.mean(it.x[:, 0] % 10 != it.y) for name, it in splits.items()}
    assert wrong == {"train": pytest.approx(0.2, abs=0.01), "validation": 0, "test": 0}
    assert not set(splits["train"].x[:, 0]) & set(splits["validation"].x[:, 0])


@pytest.mark.parametrize("name", ["diamonds_log_price", "friedman", "bible_asv"])
def test_a_bundled_data_set_is_finite_and_the_same_every_time(name):
    first, second = (bundled.BUNDLED[name].make().splits["train"] for _ in range(2))
    assert len(first.x) == len(first.y) >= 40_000
    for one, other in zip(first, second, strict=True):
        assert np.isfinite(one).all()
        assert np.array_equal(one, other)


def test_the_transformer_does_not_look_ahead():
    model = networks.transformer((6,), outputs=9, width=8, heads=2, depth=1)
    one, other = model(np.array([[1, 2, 3, 4, 5, 6], [1, 2, 3, 7, 7, 7]])).numpy()
    assert_allclose(one[:3], other[:3], atol=1e-6)
    assert np.abs(one[3:] - other[3:]).max() > 1e-2


def steps_of(optimizer, gradients):
    weight = keras.Variable(np.zeros_like(gradients[0]), dtype="float64")
    for gradient in gradients:
        optimizer.apply([keras.ops.convert_to_tensor(gradient)], [weight])
    return weight.numpy()


def test_soap_is_adam_on_a_vector():
    gradients = np.random.default_rng(0).normal(size=(12, 5))
    adam = keras.optimizers.Adam(0.1, beta_1=0.95, beta_2=0.95, epsilon=1e-8)
    assert_allclose(steps_of(SOAP(0.1), gradients), steps_of(adam, gradients), atol=1e-5)


def test_soap_whitens_a_steady_gradient():
    """In the singular vectors' basis the gradient is diagonal, and Adam takes its sign."""
    left, right = ortho_group.rvs(3, size=2, random_state=0)
    gradient = left @ np.diag([9.0, 3.0, 1.0]) @ right.T
    before, after = (steps_of(SOAP(1.0, 0.5, 0.5, 1), [gradient] * count) for count in (80, 81))
    assert_allclose(before - after, left @ right.T, atol=1e-3)
