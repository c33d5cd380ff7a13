"""The default `HessianFree` does not fit one batch at the cost of the rest."""

import keras
import numpy as np
import pytest
import reference
from keras import layers, ops
from numpy.testing import assert_allclose
from reference import flat
from small import batches, cross_entropy, mlp, trainer_for

import adaptive_hf as ahf
from adaptive_hf.optim.control import unseen
from adaptive_hf.study.data import bundled


@pytest.mark.parametrize(
    ("space", "warm_start", "weight", "share"),
    [("sample", 0.95, 4.0, 1), ("parameter", 0, 4.0, 1), ("parameter", 0.95, 0.01, -1 / 2)],
)
def test_the_floor_on_damping_is_the_curvature_by_which_the_next_batch_differs(
    float64, space, warm_start, weight, share
):
    model, data, weights = mlp(), batches(2, size=2), (1.0, weight)
    options = {"damping": 0.01, "space": space, "warm_start": warm_start, "guard": False}
    trainer = trainer_for(model, ahf.HessianFree(learning_rate=0.0625, **options))
    points = [model.get_weights()]
    for batch, weight in zip(data, weights, strict=True):
        trainer.train_on_batch(*batch, np.full(2, weight))
        points.append(model.get_weights())
    delta = flat(points[1]) - flat(points[0])
    own, following = (
        weight * delta @ reference.gauss_newton(point, *batch) @ delta / (delta @ delta)
        for point, batch, weight in zip(points, data, weights, strict=False)
    )
    expected = unseen.MARGIN * (1 - unseen.DECAY) * share * (following - own)
    assert_allclose(trainer.optimizer.unseen.variables[1] * unseen.MARGIN, expected, rtol=1e-6)
    assert trainer.optimizer.damping.current.numpy() >= expected * (1 - 1e-6)


@pytest.mark.parametrize("size", [1, 4])
def test_small_batches_do_not_wreck_a_classifier(size):
    x = np.random.default_rng(0).normal(size=(512, 20)).astype("float32")
    y = (x[:, 0] * x[:, 1] > 0).astype("int32")

    def final_loss(**options):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((20,)), layers.Dense(32, "tanh"), layers.Dense(2)])
        trainer_for(model, ahf.HessianFree(**options)).fit(x, y, batch_size=size, verbose=0)
        return float(cross_entropy()(y, model(x)))

    assert final_loss() < 0.9
    assert final_loss(cross_damping=False) > 5


@pytest.mark.parametrize(("method", "limit"), [(ahf.HessianFree, 1.56), (ahf.KFAC, 1.8)])
def test_momentum_on_batches_of_four_mislabelled_digits_makes_steady_progress(method, limit):
    rng = np.random.default_rng(0)
    pixels, labels = bundled.demo().splits["train"].take(rng.permutation(5000)[:1200])
    x = ((pixels - pixels.mean(axis=0)) / 255).astype("float32").reshape(1200, -1)
    y = np.where(rng.uniform(size=1200) < 0.3, rng.integers(10, size=1200), labels)
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((784,)), layers.Dense(16, "relu"), layers.Dense(10)])
    trainer_for(model, method("momentum")).fit(x, y, batch_size=4, verbose=0, shuffle=False)
    assert cross_entropy()(y, model(x)) < limit


def test_a_likelihood_with_a_learnt_scale_is_fitted():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, size=(2048, 1)).astype("float32")
    scale = 0.05 + 0.1 * np.abs(x)
    y = np.sin(3 * x) + scale * rng.normal(size=x.shape).astype("float32")

    def likelihood(y, f):
        return f[:, 1:] + 0.5 * ((y - f[:, :1]) * ops.exp(-f[:, 1:])) ** 2

    keras.utils.set_random_seed(0)
    hidden = [layers.Dense(32, "tanh"), layers.Dense(32, "tanh")]
    model = keras.Sequential([keras.Input((1,)), *hidden, layers.Dense(2)])
    trainer_for(model, loss=likelihood).fit(x, y, batch_size=64, epochs=40, verbose=0)
    best_possible = np.mean(np.log(scale)) + 0.5
    assert np.mean(likelihood(y, model(x))) < best_possible + 0.15
