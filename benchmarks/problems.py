"""Eight kinds of learning problem, each with held-out data, on which optimizers are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pydoc_data.topics import topics
from typing import Any

import keras
import numpy as np
import pandas as pd
from cases import LOSS, examples
from keras import layers, ops

HELD_OUT = 2000  # examples each for validation and for testing
CONTEXT = 32  # characters


@dataclass(frozen=True)
class Problem:
    data: Callable[[], tuple[np.ndarray, np.ndarray]]  # in random order
    network: Callable[[Any], Any]  # from the inputs to the outputs
    loss: Any
    batch_size: int
    steps: int  # of AdamW's run

    def model(self, x: np.ndarray, seed: int) -> keras.Model:
        keras.utils.set_random_seed(seed)
        inputs = keras.Input(x.shape[1:], dtype=x.dtype.name)
        return keras.Model(inputs, self.network(inputs))


def chain(*make: Callable[[], keras.Layer]) -> Callable[[Any], Any]:
    return lambda x: keras.Sequential([layer() for layer in make])(x)


def dense(*widths: int, activation: str | None = "relu") -> list[Callable[[], keras.Layer]]:
    return [lambda width=width: layers.Dense(width, activation) for width in widths]


def head(width: int, activation: str | None = None) -> Callable[[], keras.Layer]:
    return lambda: layers.Dense(width, activation)


def diamonds() -> tuple[np.ndarray, np.ndarray]:
    """The log prices of 53,940 diamonds, from ggplot2 by way of plotnine."""
    table = pd.read_csv(metadata.distribution("plotnine").locate_file("plotnine/data/diamonds.csv"))
    table = table[table[["x", "y", "z"]].apply(lambda size: size.between(1, 11)).all(axis=1)]
    table = pd.get_dummies(table.assign(price=np.log(table.price)), dtype=float)
    table = ((table - table.mean()) / table.std()).sample(frac=1, random_state=0).astype("float32")
    return table.drop(columns="price").to_numpy(), table[["price"]].to_numpy()


def uneven_noise() -> tuple[np.ndarray, np.ndarray]:
    """Friedman's first function, under noise whose size depends on the inputs."""
    rng = np.random.default_rng(0)
    x = rng.uniform(size=(10, 30_000))
    mean = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    y = (mean - 14) / 5 + (0.01 + 0.3 * x[5] ** 2) * rng.normal(size=len(mean))
    return (4 * x.T - 2).astype("float32"), y[:, None].astype("float32")


def gaussian_likelihood(y: Any, outputs: Any) -> Any:
    mean, log_scale = outputs[:, :1], outputs[:, 1:]
    return log_scale + 0.5 * ((y - mean) * ops.exp(-log_scale)) ** 2


def mislabelled() -> tuple[np.ndarray, np.ndarray]:
    """MNIST, with a fifth of the training labels wrong. The held-out ones come first."""
    (x, y), rng = examples("mnist"), np.random.default_rng(0)
    wrong = (rng.uniform(size=len(y)) < 0.2) & (np.arange(len(y)) >= 2 * HELD_OUT)
    return x, np.where(wrong, (y + rng.integers(1, 10, len(y))) % 10, y).astype("int32")


def digits() -> tuple[np.ndarray, np.ndarray]:
    """MNIST at half its resolution, from 0 to 1, as its own target."""
    x = examples("mnist")[0]
    x = (x - x.min(axis=0)).reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(len(x), -1)
    return x, x


def text() -> tuple[np.ndarray, np.ndarray]:
    """Python's language reference, in pieces that do not overlap, with each next character."""
    paragraphs = dict.fromkeys(
        " ".join(it.split()) for t in topics.values() for it in t.split("\n\n")
    )
    codes = np.frombuffer(" ".join(paragraphs).encode("ascii", "ignore"), np.uint8) - 32
    pieces = codes[: len(codes) // (CONTEXT + 1) * (CONTEXT + 1)].reshape(-1, CONTEXT + 1)
    pieces = np.random.default_rng(0).permutation(pieces).astype("int32")
    return pieces[:, :-1], pieces[:, 1:]


def convolutions(x: Any) -> Any:
    for filters in (16, 32, 48):
        x = layers.Conv2D(filters, 3, 2, "same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization()(x))
    return layers.Dense(10)(layers.Flatten()(x))


class Positions(keras.Layer):
    def build(self, shape: tuple) -> None:
        self.table = self.add_weight(shape[1:], "uniform")

    def call(self, x: Any) -> Any:
        return x + self.table


def transformer(tokens: Any, width: int = 48, depth: int = 2) -> Any:
    x = Positions()(layers.Embedding(96, width)(tokens))
    for _ in range(depth):
        h = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(3, width // 3)(h, h, use_causal_mask=True)
        x += chain(layers.LayerNormalization, *dense(3 * width), head(width))(x)
    return layers.Dense(96)(layers.LayerNormalization()(x))


def lstm(tokens: Any, units: int = 64) -> Any:
    return layers.Dense(96)(
        layers.LSTM(units, return_sequences=True)(layers.Embedding(96, 24)(tokens))
    )


def cifar10() -> tuple[np.ndarray, np.ndarray]:
    return examples("cifar10")


AUTOENCODER = chain(*dense(128, 64, 16, 64, 128, activation="tanh"), head(196, "sigmoid"))
LIKELIHOOD = chain(*dense(64, 64, activation="tanh"), head(2))

# KFAC's defaults are chosen on these four alone.
SHAPING = {
    "table": Problem(diamonds, chain(*dense(128, 128), head(1)), "mse", 128, 8000),
    "wrong labels": Problem(
        mislabelled, chain(layers.Flatten, *dense(256, 128), head(10)), LOSS, 128, 2000
    ),
    "CNN": Problem(cifar10, convolutions, LOSS, 64, 2000),
    "transformer": Problem(text, transformer, LOSS, 32, 1500),
}
FRESH = {
    "likelihood": Problem(uneven_noise, LIKELIHOOD, gaussian_likelihood, 128, 10_000),
    "paper's network": Problem(
        cifar10, chain(layers.Flatten, *dense(300), head(10)), LOSS, 500, 800
    ),
    "autoencoder": Problem(digits, AUTOENCODER, "mse", 128, 6000),
    "LSTM": Problem(text, lstm, LOSS, 32, 1500),
}
PROBLEMS = SHAPING | FRESH
