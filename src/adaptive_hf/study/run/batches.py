"""A data set on the device, served in batches."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.curvature.factors import inverse_root
from adaptive_hf.study import data
from adaptive_hf.study.spec.schema import Run

CHUNK = 1000
WHITENING_EXAMPLES = 10_000

Batch = tuple[tf.Tensor, tf.Tensor]


class Inputs:
    """Examples are standardised batch by batch, so that pixels stay one byte each."""

    def __init__(self, path: Path, train_examples: int | None, whiten: float | None = None) -> None:
        x, y = (array[:train_examples] for array in data.load(path, "train"))
        test = data.load(path, "test")
        self.shape, self.classes = x.shape[1:], data.summary(path)["classes"]
        self.train, self.test = np.arange(len(y)), len(y) + np.arange(len(test.y))
        mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = 255.0 if x.dtype == np.uint8 and x.ndim > 2 else x.std(axis=0, dtype=np.float64)
        scale = (1 / np.where(spread > 0, spread, 1)).astype(np.float32)
        self._labels = tf.constant(np.concatenate([y, test.y]).astype(np.int32))
        self._serve(
            tf.constant(np.concatenate([x, test.x])),
            lambda rows: (tf.cast(rows, tf.float32) - mean) * scale,
        )
        self.whitening_seconds = self._whiten(whiten) if whiten else 0.0

    def indices(self, run: Run, step: int) -> tf.Tensor:
        """A step's batch depends on the seed alone, so it is the same for every optimizer."""
        epoch, position = divmod(step, len(self.train) // run.batch_size)
        order = _permutation(len(self.train), run.seed, epoch)
        return tf.constant(order[position * run.batch_size :][: run.batch_size])

    def chunks(self, indices: np.ndarray) -> Iterator[Batch]:
        return map(self._compiled_gather, np.split(indices, range(CHUNK, len(indices), CHUNK)))

    def _serve(self, features: tf.Tensor, prepare: Callable[[tf.Tensor], tf.Tensor]) -> None:
        def gather(indices: tf.Tensor) -> Batch:
            return prepare(tf.gather(features, indices)), tf.gather(labels, indices)

        labels = self._labels
        self.gather, self._compiled_gather = gather, Compiled(gather, xla=True)

    def _whiten(self, damping: float) -> float:
        """Serve X L⁻ᵀ, where L Lᵀ is the covariance plus `damping` times its mean eigenvalue.

        Return the seconds that this took for the training set.
        """
        started, width = time.perf_counter(), int(np.prod(self.shape))
        sample = self.train[:WHITENING_EXAMPLES]
        rows = (tf.reshape(x, (-1, width)) for x, _ in self.chunks(sample))
        covariance = sum(tf.matmul(x, x, transpose_a=True) for x in rows) / len(sample)
        identity, variance = tf.eye(width), tf.linalg.trace(covariance) / width
        transform = tf.transpose(inverse_root(covariance + damping * variance * identity))
        whitened = tf.Variable(tf.zeros((len(self._labels), width)))

        def fill(indices: np.ndarray) -> None:
            for start, (x, _) in zip(indices[::CHUNK], self.chunks(indices), strict=True):
                whitened[start : start + len(x)].assign(tf.reshape(x, (-1, width)) @ transform)

        fill(self.train)
        seconds = time.perf_counter() - started
        fill(self.test)
        self._serve(tf.reshape(whitened, (-1, *self.shape)), lambda rows: rows)
        return seconds


@lru_cache(maxsize=1)
def _permutation(size: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)
