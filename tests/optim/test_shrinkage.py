"""The weight decay that `KFAC()` sets by itself."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from small import chain, normal, pure_model, trainer_for

import adaptive_hf as ahf
from adaptive_hf.optim.curvature.noisiness import noisiness


def noisiness_of(model, loss, x, y):
    batch = tf.constant(x, "float32"), tf.constant(y, "float32")
    objective = pure_model(model, loss, *batch).objective(batch)
    return float(noisiness(objective, {id(model.trainable_variables[0])}))


@pytest.mark.parametrize("noise", [0.01, 0.2, 3])
def test_noisiness_follows_a_linear_fits_ratio_of_noise_to_signal(noise):
    model, x = chain((3,), layers.Dense(1)), normal(20_000, 3)
    signal = model(x).numpy()
    y = signal + noise * signal.std() * normal(20_000, 1, seed=1)
    expected = noise / (noise + 0.2)
    assert noisiness_of(model, "mse", x, y) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("loss", ["mse", "mae", "huber"])
def test_a_precise_fit_is_not_noisy_even_if_its_outputs_are_residuals_around_zero(loss):
    inputs, x = keras.Input((3,)), normal(256, 3)
    dense = layers.Dense(3, kernel_initializer="identity")
    model = keras.Model(inputs, dense(inputs) - inputs)
    assert noisiness_of(model, loss, x, 1e-3 * normal(256, 3, seed=1)) < 0.1


def test_kernels_shrink_on_noisy_targets_unless_the_user_takes_over():
    x = normal(1024, 100)
    y = x[:, :1] + normal(1024, 1, seed=1)

    def kernel_size(weight_decay=None, excluded=()):
        model = chain((100,), layers.Dense(100, "tanh"), layers.Dense(1))
        optimizer = ahf.KFAC(weight_decay=weight_decay)
        optimizer.exclude_from_weight_decay(var_names=excluded)
        trainer_for(model, optimizer, "mse").fit(x, y, 128, epochs=25, shuffle=False, verbose=0)
        return np.linalg.norm(model.layers[0].kernel)

    without = kernel_size(weight_decay=0)
    assert kernel_size() < 0.9 * without
    assert kernel_size(excluded=["kernel"]) == pytest.approx(without, rel=1e-3)
