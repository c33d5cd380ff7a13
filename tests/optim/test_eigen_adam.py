"""The default `KFAC()`: Adam in the factors' eigenbasis, with averaged weights."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose
from reference import flat
from small import chain, mlp, normal, pure_model, trainer_for, weights_after

import adaptive_hf as ahf
from adaptive_hf.optim.curvature.blocks import partition
from adaptive_hf.optim.curvature.eigenbasis import LeadingEigenbasis
from adaptive_hf.optim.curvature.samples import sample

pytestmark = pytest.mark.usefixtures("float64")


def test_steps_on_a_linear_model_match_adam_in_the_inputs_eigenbasis_with_averaging():
    mixing = normal(4, 4)
    data = [(normal(32, 4, seed=i) @ mixing, normal(32, 1, seed=99 - i)) for i in range(12)]
    model = chain((4,), layers.Dense(1))
    theta = average = flat(model.get_weights())
    factor, basis, mean, square = np.zeros((5, 5)), np.eye(5), np.zeros(5), np.zeros(5)
    refreshes = noisiness = 0

    def start():
        return theta + 0.55 * (average - theta)

    for t, (x, y) in enumerate(data, 1):
        a = np.c_[x, np.ones(32)]
        if t - 1 in (0, 1, 2, 4, 8):
            kept, refreshes = refreshes / (refreshes + 1), refreshes + 1
            factor = kept * factor + (1 - kept) * a.T @ a / np.sum(a**2)
            new = np.linalg.eigh(factor)[1]
            mean, square, basis = new.T @ basis @ mean, (new.T @ basis) ** 2 @ square, new
            # The standard error of a least-squares coefficient, by the sandwich formula.
            signal, residual = x @ start()[:4], a @ start() - y[:, 0]
            error = np.sqrt(np.mean((signal * residual) ** 2)) / np.mean(signal**2)
            noisiness = 0.7 * noisiness + 0.3 * error / (error + 0.2)
        gradient = basis.T @ (2 * a.T @ (a @ start() - y[:, 0]) / 32)
        mean, square = 0.96 * mean + 0.04 * gradient, 0.98 * square + 0.02 * gradient**2
        descent = -(0.6 * mean + 0.4 * gradient) / np.sqrt(square + 3e-3 * square.mean())
        descent = 64**-0.25 * basis @ descent  # one output cuts the rate
        kernel = start() * [1, 1, 1, 1, 0]
        # A quarter of the usual batch halves the decay and the rate.
        descent -= (descent * kernel < 0) * 0.4 * (4 / 10_000) * 0.5 * noisiness * kernel
        unbiased = np.sqrt(1 - 0.98**t) / (1 - 0.6 * 0.96**t)
        theta = theta + 0.25 * 0.5 * (t / 30) * (1 + t / 200) ** -0.35 * unbiased * descent
        average = average + 8 / (t + 7) * (theta - average)
    assert_allclose(weights_after(model, ahf.KFAC(learning_rate=0.25), data, "mse"), average)


def test_the_losss_scale_and_floor_do_not_matter():
    data = [(normal(16, 12, seed=i), normal(16, 3, seed=99 - i)) for i in range(6)]

    def weights(scale, floor):
        def loss(y, f):
            return scale * keras.ops.mean((y - f) ** 2) + floor

        return weights_after(mlp(), ahf.KFAC(learning_rate=0.1), data, loss)

    assert_allclose(weights(2.0**-20, -5), weights(1, 0), atol=1e-7)


@pytest.mark.parametrize("ending", [lambda _: None, keras.ops.mean], ids=["nothing", "scalar"])
def test_a_model_that_adds_its_own_loss_gets_its_batchs_rate_whatever_it_returns(ending):
    class Copier(keras.Model):
        def __init__(self):
            super().__init__()
            self.inner = chain((3,), layers.Dense(3))

        def call(self, x):
            outputs = self.inner(x)
            self.add_loss(keras.ops.mean((outputs - x) ** 2))
            return ending(outputs)

    trainer = ahf.Trainer(Copier())
    trainer.compile(ahf.KFAC(learning_rate=1), jit_compile=False)
    logs = trainer.train_on_batch(normal(32, 3), return_dict=True)
    unbiased, schedule = 0.02**0.5 / (1 - 0.6 * 0.96), 1.005**-0.35 / 30
    assert logs["step_size"] == pytest.approx(unbiased * schedule * (32 / 128) ** 0.5)


def attention():
    inputs = keras.Input((3, 4))
    return keras.Model(inputs, layers.MultiHeadAttention(2, 3)(inputs, inputs))


@pytest.mark.parametrize(
    ("build", "shapes"),
    [
        (attention, [(4, 6), (4, 6), (4, 6), (6, 4)]),
        (lambda: chain((3, 4), layers.LSTM(2, return_sequences=True)), [(4, 8), (2, 8)]),
        (lambda: chain((3, 4), layers.GRU(2, return_sequences=True)), [(4, 6), (2, 6)]),
    ],
)
def test_attention_and_recurrent_kernels_get_factors_from_what_they_multiply(build, shapes):
    model, x = build(), tf.constant(normal(5, 3, 4))
    pure = pure_model(model, "mse", x, y := model(x))
    kernels = [it for it in partition(model, whole_heads=True) if "kernel" in it.variables[0].name]

    @tf.function(autograph=False)
    def first_factor():
        _, samples = sample(pure.objective((x, y)), kernels, tf.constant(0), every_product=True)
        assert not any(it.rough for it in samples)
        return tf.matmul(samples[0].inputs, samples[0].inputs, transpose_a=True)

    rows = x.numpy().reshape(-1, 4)
    assert [(it.height, it.width) for it in kernels] == shapes
    assert_allclose(first_factor(), rows.T @ rows / len(rows))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_wide_side_finds_the_leading_eigenvectors_and_loses_nothing(axis):
    def new_variable(shape, initializer):
        return keras.Variable(keras.initializers.get(initializer), shape)

    rotation, spectrum = np.linalg.qr(normal(12, 12))[0], 4.0 ** -np.arange(12)
    side, matrix = LeadingEigenbasis(axis, 12, 3, new_variable), tf.constant(normal(12, 12))
    moments = side.into(matrix), side.into(matrix) ** 2
    for _ in range(30):
        side.observe(
            tf.constant(np.sqrt(spectrum)[:, None] * rotation.T), tf.constant(0.2, "float64")
        )
        moments = side.renew(moments)
    assert_allclose(np.abs(rotation[:, :3].T @ side.vectors.numpy()), np.eye(3), atol=1e-4)
    assert_allclose(side.back(moments[0]), matrix, atol=1e-10)
    assert np.linalg.norm(moments[0]) == pytest.approx(np.linalg.norm(matrix))


def test_state_stays_in_proportion_to_a_large_vocabulary_and_wide_layers():
    body = [
        layers.Embedding(20_000, 16),
        layers.Dense(2000),
        layers.Dense(16),
        layers.Dense(20_000),
    ]
    trainer = trainer_for(model := chain((3,), *body, dtype="int32"), ahf.KFAC())
    trainer.build_optimizer()
    state = sum(np.prod(variable.shape) for variable in trainer.optimizer.variables)
    assert state < 6 * model.count_params()


def test_the_model_holds_the_average_with_statistics_that_suit_it_across_fits():
    x = 3 * normal(256, 12) + 1
    y = np.sin(x[:, :3])

    def build():
        return chain((12,), layers.Dense(4), layers.BatchNormalization(), layers.Dense(3))

    def fit(*epochs):
        trainer = trainer_for(model := build(), ahf.KFAC(), "mse")
        for count in epochs:
            logs = trainer.fit(
                x, y, batch_size=256, epochs=count, validation_data=(x, y), verbose=0, shuffle=False
            )
        assert logs.history["val_loss"][-1] == pytest.approx(np.mean((model(x) - y) ** 2), rel=1e-5)
        return model

    model = fit(5, 40)
    assert_allclose(flat(model.get_weights()), flat(fit(45).get_weights()))
    dense, normalization, _ = model.layers
    assert_allclose(normalization.moving_mean, np.mean(dense(x), axis=0), atol=0.3)
    assert_allclose(normalization.moving_variance, np.var(dense(x), axis=0), rtol=0.1)
