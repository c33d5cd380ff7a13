"""A running average of the weights, for any optimizer."""

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled

# The average moves by RECENCY / t, so it covers a fixed share of a run and needs no horizon.
RECENCY = 12


class Average:
    def __init__(self, weights: list[keras.Variable]) -> None:
        self._weights = weights
        self.variables = [tf.Variable(weight.value, trainable=False) for weight in weights]
        self._move = Compiled(self._move_by, xla=True)

    def update(self, steps_taken: int) -> None:
        self._move(tf.constant(min(1, RECENCY / steps_taken), tf.float64))

    def _move_by(self, share: tf.Tensor) -> None:
        for average, weight in zip(self.variables, self._weights, strict=True):
            average.assign_add(tf.cast(share, average.dtype) * (weight.value - average))
