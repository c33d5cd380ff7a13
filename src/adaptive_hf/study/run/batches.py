"""A data set on the device, served in batches."""

import math
import time
from collections.abc import Iterator
from functools import lru_cache

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.curvature.factors import inverse_root
from adaptive_hf.study.data import Dataset
from adaptive_hf.study.spec.schema import Run

CHUNK, CHUNK_TOKENS = 1000, 64_000
WHITENING_EXAMPLES = 10_000


class Batches:
    """All splits lie in one array, and `splits` has the row numbers of each.

    Examples are standardised batch by batch, so that pixels stay one byte each.
    """

    def __init__(self, data: Dataset, dtype: str, whiten: float | None = None) -> None:
        self.data, self._dtype = data, dtype
        ends = np.cumsum([len(examples.x) for examples in data.splits.values()])
        self.splits = dict(zip(data.splits, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))
        self._x = Rows(np.concatenate([examples.x for examples in data.splits.values()]))
        self._y = Rows(np.concatenate([examples.y for examples in data.splits.values()]))
        self._whitened: tf.Variable | None = None
        self._whitening: tf.Tensor | None = None
        self.whitening_seconds = self._whiten(whiten) if whiten else 0.0

    def indices(self, run: Run, step: int) -> tf.Tensor:
        """A step's batch depends on the seed alone, so it is the same for every optimizer."""
        examples = len(self.splits["train"])
        epoch, position = divmod(step, examples // run.batch_size)
        order = _permutation(examples, run.seed, epoch)
        return tf.constant(order[position * run.batch_size :][: run.batch_size])

    def chunks(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        """Cut rows into pieces that fit in memory. Each token has a row of logits to itself."""
        is_text = self.data.mean is None
        size = min(CHUNK, max(1, CHUNK_TOKENS // self.data.shape[0])) if is_text else CHUNK
        return (indices[start : start + size] for start in range(0, len(indices), size))

    def standardised(self, indices: tf.Tensor) -> tf.Tensor:
        x = self._x[indices]
        if self.data.mean is None:  # tokens
            return x
        return (tf.cast(x, self._dtype) - self.data.mean) * self.data.scale

    def inputs(self, indices: tf.Tensor) -> tf.Tensor:
        if self._whitened is None:
            return self.standardised(indices)
        return tf.reshape(self._whitened.sparse_read(indices), (-1, *self.data.shape))

    def labels(self, indices: tf.Tensor) -> tf.Tensor:
        return self._y[indices]

    def preprocessing(self) -> list[keras.Layer]:
        """Return layers that make `inputs` from examples as the user has them."""
        data, layers = self.data, keras.layers
        if data.mean is None:
            return []
        mean, spread = (data.mean, 255) if data.pixels else (data.feature_mean, data.feature_spread)
        scale = np.ones(data.shape) / np.asarray(spread)
        steps = [layers.Rescaling(scale.tolist(), (-scale * mean).tolist(), dtype="float64")]
        if self._whitening is not None:
            width = len(self._whitening)
            decorrelate = layers.Dense(width, use_bias=False, trainable=False)
            decorrelate.build((None, width))
            decorrelate.set_weights([self._whitening.numpy()])
            steps += [layers.Flatten(), decorrelate, layers.Reshape(data.shape)]
        return steps

    def _whiten(self, damping: float) -> float:
        """Serve X L⁻ᵀ, where L Lᵀ is the covariance plus `damping` times its mean eigenvalue.

        Return the seconds that this took for the training set.
        """
        started, width = time.perf_counter(), math.prod(self.data.shape)
        rows = Compiled(lambda at: tf.reshape(self.standardised(at), (-1, width)), xla=True)
        # Compiled keeps a GPU's products in full precision.
        gram = Compiled(lambda x: tf.matmul(x, x, transpose_a=True), xla=False)
        product, root = Compiled(tf.matmul, xla=False), Compiled(inverse_root, xla=False)

        sample = self.splits["train"][:WHITENING_EXAMPLES]
        covariance = sum(gram(rows(chunk)) for chunk in self.chunks(sample)) / len(sample)
        variance = tf.linalg.trace(covariance) / width
        damped = covariance + damping * variance * tf.eye(width, dtype=self._dtype)
        self._whitening = tf.transpose(root(damped))
        examples = sum(map(len, self.splits.values()))
        self._whitened = whitened = tf.Variable(tf.zeros((examples, width), self._dtype))

        seconds = {}
        for split, indices in self.splits.items():
            for chunk in self.chunks(indices):
                whitened[chunk[0] : chunk[-1] + 1].assign(product(rows(chunk), self._whitening))
            seconds[split] = time.perf_counter() - started
        return seconds["train"]


class Rows:
    """An array whose rows are gathered on the device that holds it.

    Outside XLA, a GPU can gather uint8 only from a variable, and keeps int32 on the host.
    """

    def __init__(self, array: np.ndarray) -> None:
        self._dtype = array.dtype
        stored = array.astype(np.uint32) if array.dtype == np.int32 else array
        self._variable = tf.Variable(stored, trainable=False)

    def __getitem__(self, indices: tf.Tensor) -> tf.Tensor:
        return tf.cast(self._variable.sparse_read(indices), self._dtype)


@lru_cache(maxsize=1)
def _permutation(size: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)
