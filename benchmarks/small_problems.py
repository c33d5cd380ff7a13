"""Small versions of the problems, and some that have tripped second-order defaults up."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
import problems
import tensorflow as tf
from cases import LOSS, examples
from keras import layers, ops
from problems import Problem, chain, dense, head
from sklearn.datasets import load_breast_cancer, load_digits

EXAMPLES = 1170  # leaves 1,024 for training

Data = tuple[np.ndarray, np.ndarray]


def few(data: Callable[[], Data], columns: int | None = None) -> Callable[[], Data]:
    return lambda: tuple(a[-EXAMPLES:, :columns] if columns else a[-EXAMPLES:] for a in data())


def signs() -> Data:
    x = np.random.default_rng(0).normal(size=(EXAMPLES, 20)).astype("float32")
    return x, (x[:, 0] * x[:, 1] > 0).astype("int32")


def tumours() -> Data:
    """Columns from 0.001 to 4,000, unscaled. The target is the area."""
    table = load_breast_cancer().data.astype("float32")
    return np.delete(table, 3, axis=1), table[:, [3]]


def small_digits() -> Data:
    pixels, labels = load_digits(return_X_y=True)
    return (pixels / 16).astype("float32").reshape(-1, 8, 8, 1), labels.astype("int32")


def small_cifar() -> Data:
    x, y = examples("cifar10", EXAMPLES)
    return x[:, ::4, ::4], y


def poisson() -> Data:
    """−u″ = f on [0, 1], for u = sin(3πx)."""
    x = np.random.default_rng(0).uniform(size=(EXAMPLES, 1)).astype("float32")
    return x, np.float32(3 * np.pi) ** 2 * np.sin(np.float32(3 * np.pi) * x)


class NegativeCurvature(keras.Layer):
    """Returns −u″ for a network u that vanishes at 0 and 1."""

    def build(self, shape: tuple) -> None:
        self.u = keras.Sequential(
            [keras.Input((1,)), *(it() for it in dense(16, 16, activation="tanh")), layers.Dense(1)]
        )

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape

    def call(self, x: Any) -> Any:
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                u = x * (1 - x) * self.u(2 * x - 1)
            slope = inner.gradient(u, x)
        return -outer.gradient(slope, x)


def small_convolutions(x: Any) -> Any:
    x = layers.BatchNormalization()(layers.Conv2D(8, 3, use_bias=False)(x))
    return layers.Dense(10)(layers.Flatten()(layers.MaxPool2D()(ops.relu(x))))


def small(data: Callable[[], Data], network: Callable[[Any], Any], loss: Any) -> Problem:
    return Problem(few(data), network, loss, batch_size=32, steps=300)


CHARACTERS = few(problems.text, columns=6)
SMALL = {
    "table": small(problems.diamonds, chain(*dense(32, 32), head(1)), "mse"),
    "unscaled table": small(tumours, chain(*dense(32), head(1)), "mse"),
    "likelihood": small(
        problems.uneven_noise,
        chain(*dense(32, 32, activation="tanh"), head(2)),
        problems.gaussian_likelihood,
    ),
    "signs": small(signs, chain(*dense(32, activation="tanh"), head(2)), LOSS),
    "wrong labels": small(problems.mislabelled, chain(layers.Flatten, *dense(16), head(10)), LOSS),
    "CIFAR-10": small(small_cifar, chain(layers.Flatten, *dense(32), head(10)), LOSS),
    "CNN": small(small_digits, small_convolutions, LOSS),
    "autoencoder": small(
        problems.digits, chain(*dense(64, 16, 64, activation="tanh"), head(196, "sigmoid")), "mse"
    ),
    "transformer": small(CHARACTERS, partial(problems.transformer, width=12, depth=1), LOSS),
    "LSTM": small(CHARACTERS, partial(problems.lstm, units=16), LOSS),
    "Poisson": small(poisson, chain(NegativeCurvature), "mse"),
}
