"""KFRA's factors against dense matrices."""

import keras
import numpy as np
import pytest
import reference
from keras import layers
from numpy.testing import assert_allclose
from scipy.special import softmax
from small import batches, chain, mlp, normal, trainer_for, weights_after

import adaptive_hf as ahf
from adaptive_hf.errors import UnsupportedError

pytestmark = pytest.mark.usefixtures("float64")


def factors(model, batch, loss=None):
    optimizer = ahf.KFAC("plain", 0.0, factors="kfra")
    weights_after(model, optimizer, [batch], loss)
    return [
        (it.inputs.matrix.numpy(), it.outputs.matrix.numpy()) for it in optimizer.solver.factored
    ]


def test_one_example_gives_the_blocks_of_the_dense_g():
    model, (batch,) = mlp(5, (4, 3)), batches(1, size=1, inputs=5)
    g, start = reference.gauss_newton(model.get_weights(), *batch), 0
    for a, s in factors(model, batch):
        own = slice(start, start := start + len(a) * len(s))
        assert_allclose(np.kron(a, s), g[own, own], atol=1e-12)
    assert start == len(g)


def test_a_batch_follows_the_recursion_through_a_frozen_layer_and_a_softmax_head():
    activations = [layers.Dense(4), layers.Activation("tanh")]
    frozen, head = layers.Dense(3, "tanh"), layers.Dense(3, "softmax")
    model, ((x, y),) = chain((12,), *activations, frozen, head), batches(1)
    weights, frozen.trainable = model.get_weights(), False
    a = reference.forward(weights, x)
    expected = [np.mean([np.diag(p) - np.outer(p, p) for p in softmax(a[-1], axis=1)], axis=0)]
    for i in (2, 1):
        slopes, kernel = 1 - a[i] ** 2, weights[2 * i]
        expected.append(kernel @ expected[-1] @ kernel.T * (slopes.T @ slopes / len(x)))
    first, last = factors(model, (x, y), "sparse_categorical_crossentropy")
    assert_allclose(last[1], expected[0], atol=1e-12)
    assert_allclose(first[1], expected[2], atol=1e-12)


def test_the_default_solver_trains_with_them():
    x = normal(128, 12)
    trainer = trainer_for(mlp(), ahf.KFAC(factors="kfra"), "mse")
    losses = trainer.fit(x, x[:, :3] / 4, batch_size=128, epochs=150, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 20


def residual():
    inputs = keras.Input((3,))
    hidden = layers.Dense(3)(inputs)
    return keras.Model(inputs, layers.Dense(3)(hidden + layers.Dense(3)(hidden)))


@pytest.mark.parametrize(
    ("build", "culprit"),
    [
        (residual, "Add"),
        (lambda: chain((3,), layers.Dense(3, "softmax"), layers.Dense(3)), "Dense"),
        (lambda: chain((3,), layers.Dense(3), layers.LayerNormalization()), "LayerNormalization"),
    ],
)
def test_any_other_model_is_refused_by_name(build, culprit):
    with pytest.raises(UnsupportedError, match=rf"kfra.*\({culprit}\)"):
        trainer_for(build(), ahf.KFAC(factors="kfra"), "mse").build_optimizer()
