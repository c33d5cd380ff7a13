"""Small versions of the suite's tasks, and problems that have tripped second-order defaults up."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from cases import LOSS, examples
from keras import layers
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale

from adaptive_hf.study.data import bundled
from adaptive_hf.study.data.examples import by_content
from adaptive_hf.study.run import models
from adaptive_hf.study.spec.models import MLP, RNN
from adaptive_hf.study.suite import likelihood, networks

EXAMPLES, CONTEXT, ALPHABET = 1024, 6, 70

Data = tuple[np.ndarray, np.ndarray]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Problem:
    data: Callable[[], Data]
    model: Callable[[Shape], keras.Model]
    loss: Any


def standardised(make: Callable[[], Any]) -> Data:
    x, y = by_content(make().splits["train"]).take(slice(EXAMPLES))
    return scale(x).astype("float32"), scale(y).astype("float32")


def signs() -> Data:
    x = np.random.default_rng(0).normal(size=(EXAMPLES, 20)).astype("float32")
    return x, (x[:, 0] * x[:, 1] > 0).astype("int32")


def tumours() -> Data:
    """Columns from 0.001 to 4,000, unscaled. The target is the area."""
    table = load_breast_cancer().data.astype("float32")
    return np.delete(table, 3, axis=1), table[:, [3]]


def small_digits() -> Data:
    pixels, labels = (it[:EXAMPLES] for it in load_digits(return_X_y=True))
    return (pixels / 16).astype("float32").reshape(-1, 8, 8, 1), labels.astype("int32")


def small_cifar() -> Data:
    x, y = examples("cifar10", EXAMPLES)
    return x[:, ::4, ::4], y


def halved_mnist() -> Data:
    """At half its resolution, from 0 to 1, as its own target."""
    x = examples("mnist", EXAMPLES)[0]
    x = (x - x.min(axis=0)).reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(len(x), -1)
    return x, x


def characters() -> Data:
    x, y = (it[:EXAMPLES, :CONTEXT].astype("int32") for it in bundled.bible().splits["train"])
    return x, y


def poisson() -> Data:
    """−u″ = f on [0, 1], for u = sin(3πx)."""
    x = np.random.default_rng(0).uniform(size=(EXAMPLES, 1)).astype("float32")
    return x, np.float32(3 * np.pi) ** 2 * np.sin(np.float32(3 * np.pi) * x)


class NegativeCurvature(keras.Model):
    """Returns −u″ for a network u that vanishes at 0 and 1."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.u = mlp(16, 16, outputs=1, activation="tanh")(shape)
        self.built = True

    def call(self, x: Any) -> Any:
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                u = x * (1 - x) * self.u(2 * x - 1)
            slope = inner.gradient(u, x)
        return -outer.gradient(slope, x)


def convolutional(shape: Shape) -> keras.Model:
    body = [layers.Conv2D(8, 3, use_bias=False), layers.BatchNormalization(), layers.ReLU()]
    ending = [layers.MaxPool2D(), layers.Flatten(), layers.Dense(10)]
    return keras.Sequential([keras.Input(shape), *body, *ending])


def mlp(
    *hidden: int, outputs: int, activation: str = "relu", head: str | None = None
) -> Callable[[Shape], keras.Model]:
    spec = MLP(hidden=list(hidden), activation=activation)
    return partial(models.build, spec, outputs=outputs, head=partial(layers.Dense, activation=head))


def lstm(shape: Shape) -> keras.Model:
    return models.build_for_tokens(RNN(kind="rnn", units=16), shape, ALPHABET, ALPHABET)


PROBLEMS = {
    "table": Problem(partial(standardised, bundled.diamonds), mlp(32, 32, outputs=1), "mse"),
    "unscaled table": Problem(tumours, mlp(32, outputs=1), "mse"),
    "likelihood": Problem(
        partial(standardised, bundled.friedman),
        mlp(32, 32, outputs=2, activation="tanh"),
        likelihood.negative_log_likelihood,
    ),
    "signs": Problem(signs, mlp(32, outputs=2, activation="tanh"), LOSS),
    "wrong labels": Problem(
        partial(examples, "mnist_mislabelled", EXAMPLES), mlp(16, outputs=10), LOSS
    ),
    "CIFAR-10": Problem(small_cifar, mlp(32, outputs=10), LOSS),
    "CNN": Problem(small_digits, convolutional, LOSS),
    "autoencoder": Problem(
        halved_mnist, mlp(64, 16, 64, outputs=196, activation="tanh", head="sigmoid"), "mse"
    ),
    "transformer": Problem(
        characters,
        partial(networks.transformer, outputs=ALPHABET, width=12, heads=3, depth=1),
        LOSS,
    ),
    "LSTM": Problem(characters, lstm, LOSS),
    "Poisson": Problem(poisson, NegativeCurvature, "mse"),
}
