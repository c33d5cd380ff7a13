"""Classical K-FAC against dense matrices where it is exact, and both kinds on awkward models."""

import dense
import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, losses
from numpy.testing import assert_allclose, assert_array_equal
from reference import flat
from scipy.linalg import block_diag
from scipy.special import expit, softmax
from small import batches, chain, cross_entropy, mlp, normal, trainer_for, weights_after

import adaptive_hf as ahf
from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.curvature import noise
from adaptive_hf.optim.curvature.factors import LowRankFactor

pytestmark = pytest.mark.usefixtures("float64")


def first_step(model, x, y, **options):
    """Return K-FAC's δ for the mean squared error, with the dense G and gradient."""
    outputs, j = dense.model_jacobian(model, x)
    before = flat(model.get_weights())
    optimizer = ahf.KFAC("plain", 1.0, guard=False, **{"step_bound": np.inf} | options)
    delta = weights_after(model, optimizer, [(x, y)], "mse") - before
    return delta, 2 * j.T @ j / len(j), 2 * j.T @ (outputs - y.ravel()) / len(j)


@pytest.mark.parametrize(
    ("shape", "layer"),
    [
        ((5,), lambda: layers.Dense(1)),
        ((3, 5), lambda: layers.Dense(1, use_bias=False)),
        ((5, 6, 2), lambda: layers.Conv2D(1, (2, 3), strides=2, padding="same")),
        ((5, 6, 2), lambda: layers.Conv2D(1, 2, dilation_rate=2)),
    ],
)
def test_one_linear_output_gives_the_exact_damped_inverse(shape, layer):
    model = chain(shape, layer())
    x, y = normal(20, *shape), normal(20, *model.output_shape[1:], seed=4)
    delta, g, gradient = first_step(model, x, y, damping=0.04)
    # S is a number, so (A + 0.2 ā I) ⊗ 1.2 S = 1.2 (G + 0.2 ḡ I).
    damped = 1.2 * (g + 0.2 * np.trace(g) / len(g) * np.eye(len(g)))
    assert_allclose(delta, -np.linalg.solve(damped, gradient), atol=1e-7)


def test_one_example_gives_every_layer_its_exact_block():
    model = chain((4,), layers.Dense(3, "tanh"), layers.Dense(1))
    delta, g, gradient = first_step(model, normal(1, 4), normal(1, 1), damping=0.04)
    for own, (rows, columns) in [(slice(0, 15), (5, 3)), (slice(15, 19), (4, 1))]:
        block = g[own, own].reshape(rows, columns, rows, columns)
        a, s = np.einsum("ikjk->ij", block), np.einsum("kikj->ij", block) / np.trace(g[own, own])
        assert_allclose(np.kron(a, s), g[own, own], atol=1e-8)
        damped = np.kron(*(f + 0.2 * np.trace(f) / len(f) * np.eye(len(f)) for f in (a, s)))
        assert_allclose(delta[own], -np.linalg.solve(damped, gradient[own]), atol=1e-7)


def test_a_weight_outside_dense_layers_gets_factors_from_its_sampled_gradient():
    model = chain((4,), layers.EinsumDense("ab,bc->ac", (1,)))
    delta, g, gradient = first_step(model, normal(1, 4), normal(1, 1), damping=0.04)
    damped = 2 * (g + np.trace(g) / 4 * np.eye(4))  # such factors are damped by at least their mean
    assert_allclose(delta, -np.linalg.solve(damped, gradient), atol=1e-7)


@pytest.mark.parametrize(("size", "share"), [(40, 1), (8, 1 / 4)])
def test_the_bound_limits_the_decrease_that_a_step_promises(size, share):
    model, x, y = chain((5,), layers.Dense(1)), normal(size, 5), normal(size, 1)
    loss = np.mean((model(x) - y) ** 2)
    delta, _, gradient = first_step(model, x, y, step_bound=0.125)
    assert -delta @ gradient == pytest.approx(share * 0.125 * loss)


def test_factors_are_averaged_and_the_first_input_factor_only_at_doublings():
    model, data = mlp(), batches(7)
    optimizer = ahf.KFAC("plain", 0.0, refresh_every=3, factor_decay=0.6)
    weights_after(model, optimizer, data)

    def average(inputs, steps):
        total = 0
        for count, step in enumerate(steps):
            a = np.c_[inputs(data[step][0]), np.ones(10)]
            kept = min(count / (count + 1), 0.6)
            total = kept * total + (1 - kept) * a.T @ a / 10
        return total

    first, second = (factored.inputs.matrix for factored in optimizer.solver.factored)
    assert_allclose(first, average(lambda x: x, [0, 1, 2, 4]))
    assert_allclose(second, average(model.layers[0], [0, 1, 2, 3, 4, 6]))


SHARES = np.array([0.0, 0.5, 2.0])
LOGITS = 3 * normal(3, 4)


@pytest.mark.parametrize(
    ("loss", "y", "example_hessian"),
    [
        (cross_entropy(), np.arange(3), lambda f: np.diag(p := softmax(f)) - np.outer(p, p)),
        (losses.MeanSquaredError(), normal(3, 4), lambda f: np.eye(4) / 2),
        (
            losses.BinaryCrossentropy(from_logits=True),
            np.eye(3, 4),
            lambda f: np.diag(expit(f) * expit(-f)) / 4,
        ),
    ],
)
def test_the_noise_has_the_covariance_of_the_losss_hessian(loss, y, example_hessian):
    outputs = [tf.constant(LOGITS)]
    loss._dtype = "float64"
    hessian = autodiff.hessian_product(lambda f: loss(y, f[0], SHARES), outputs, False)
    root = noise.hessian_root(hessian, outputs)
    columns = np.array([flat(root([tf.constant(e.reshape(3, 4))])) for e in np.eye(12)])
    expected = block_diag(
        *(w / 3 * example_hessian(f) for w, f in zip(SHARES, LOGITS, strict=True))
    )
    assert_allclose(columns.T @ columns, expected, atol=1e-12)


def test_a_low_rank_factor_finds_the_leading_eigenpairs_and_levels_the_rest():
    rotation, spectrum = np.linalg.qr(normal(12, 12))[0], 2.0 ** -np.arange(12)
    factor = LowRankFactor(
        12, 4, lambda shape, how: keras.Variable(keras.initializers.get(how), shape)
    )
    for _ in range(40):
        factor.update(tf.constant(np.sqrt(spectrum)[:, None] * rotation.T), decay=0.1)
    factor.invert(tf.constant(0.01, tf.float64))
    expected = rotation / (np.maximum(spectrum, spectrum[3]) + 0.01) @ rotation.T
    assert_allclose(factor.solve_left(tf.eye(12, dtype="float64")), expected, atol=1e-6)
    assert_allclose(factor.solve_right(tf.eye(12, dtype="float64")), expected, atol=1e-6)


class Looping(layers.Layer):
    def __init__(self):
        super().__init__()
        self.dense, self.state_size = layers.Dense(4, "tanh"), 4

    def build(self, shape):
        self.dense.build((None, shape[-1] + 4))

    def call(self, x, states):
        h = self.dense(keras.ops.concatenate([x, states[0]], axis=1))
        return h, [h]


@pytest.mark.parametrize("options", [{"rank": 2}, {"update": "momentum", "rank": 5}])
def test_a_model_of_many_kinds_of_layer_trains_in_float32_with_low_ranks(options):
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")
    x = np.random.default_rng(0).integers(30, size=(64, 5))
    body = [layers.Embedding(30, 12), layers.LayerNormalization(), layers.RNN(Looping())]
    model = chain(
        (5,), *body, layers.Dense(20), layers.Dropout(0.1), layers.Dense(3), dtype="int32"
    )
    trainer = trainer_for(model, ahf.KFAC(**options))
    history = trainer.fit(x, x[:, -1] % 3, batch_size=32, epochs=60, verbose=0).history
    assert history["loss"][-1] < history["loss"][0] / 4


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_a_zero_head_or_a_loss_without_curvature_still_trains(loss):
    model, x = chain((5,), layers.Dense(8, "tanh"), layers.Dense(1)), normal(64, 5)
    model.layers[-1].kernel.assign(np.zeros((8, 1)))
    trainer = trainer_for(model, ahf.KFAC("momentum"), loss)
    history = trainer.fit(x, np.sin(x[:, :1]), batch_size=64, epochs=60, verbose=0).history
    assert history["loss"][-1] < history["loss"][0] / 3


class Offset(layers.Layer):
    """Its weight has a gradient and no curvature."""

    def build(self, shape):
        self.offset = self.add_weight((2,), "zeros")

    def call(self, h):
        self.add_loss(keras.ops.sum(keras.ops.abs(self.offset - 1)))
        return h


# In classical K-FAC, such a weight still takes most of the bound that all the steps share.
@pytest.mark.parametrize(("update", "fall"), [(None, 10), ("momentum", 5)])
def test_a_weight_without_curvature_does_not_stop_the_layers(update, fall):
    model, x = chain((5,), layers.Dense(1), offset := Offset()), normal(128, 5)
    before = np.mean((model(x) - x[:, :1]) ** 2)
    trainer = trainer_for(model, ahf.KFAC(update), "mse")
    trainer.fit(x, x[:, :1], batch_size=128, epochs=150, verbose=0)
    assert np.mean((model(x) - x[:, :1]) ** 2) < before / fall
    assert np.abs(offset.offset - 1).max() < 0.5


@pytest.mark.parametrize("options", [{"rank": 1}, {"update": "adam", "rank": 3}])
def test_a_batch_with_nan_changes_nothing_and_a_checkpoint_resumes_exactly(tmp_path, options):
    data, path = batches(5), tmp_path / "run.weights.h5"
    trainer = trainer_for(mlp(), ahf.KFAC(**options))
    for batch in data[:2]:
        trainer.train_on_batch(*batch)
    trainer.save_weights(path)
    with pytest.raises(FloatingPointError, match="Step 3: the batch's inputs"):
        trainer.train_on_batch(data[2][0] * np.nan, data[2][1])
    resumed = trainer_for(
        mlp(), keras.optimizers.deserialize(keras.optimizers.serialize(ahf.KFAC(**options)))
    )
    resumed.load_weights(path)
    for batch in data[2:]:
        assert trainer.train_on_batch(*batch) == resumed.train_on_batch(*batch)
    assert_array_equal(flat(resumed.model.get_weights()), flat(trainer.model.get_weights()))


@pytest.mark.parametrize(
    "options", [{"damping": 0}, {"step_bound": -1}, {"factor_decay": 2}, {"rank": 1.5}]
)
def test_a_bad_option_is_refused_by_name(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}` must be"):
        ahf.KFAC(**options)
