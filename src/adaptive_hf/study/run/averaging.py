"""A running average of the weights, for any optimizer."""

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.control.averaging import SPAN, forgetting_statistics, moving_statistics
from adaptive_hf.optim.vectors import Tensors, assign, read
from adaptive_hf.study.run.batches import Batches

MEASURED_BATCHES = 32  # for BatchNormalization's statistics


class Average:
    """It moves by SPAN / t at step t, so it covers a fixed share of a run and needs no horizon."""

    def __init__(self, model: keras.Model) -> None:
        self._model, self._weights = model, model.trainable_variables
        self.variables = [tf.Variable(weight.value, trainable=False) for weight in self._weights]
        self._statistics_of = Compiled(self._measure, xla=False)
        self._move = Compiled(self._move_by, xla=True)

    def update(self, steps_taken: int) -> None:
        self._move(tf.constant(min(1, SPAN / steps_taken), tf.float64))

    def install(self, batches: Batches, batch_size: int) -> None:
        """Give the model the average, and the BatchNormalization statistics that go with it."""
        assign(self._weights, self.variables)
        if statistics := moving_statistics(self._model):
            rows = batches.splits["train"]
            count = min(MEASURED_BATCHES, len(rows) // batch_size)
            parts = rows[: count * batch_size].reshape(count, batch_size)
            measured = [self._statistics_of(batches.inputs(tf.constant(part))) for part in parts]
            assign(statistics, [tf.reduce_mean(it, axis=0) for it in zip(*measured, strict=True)])

    def _measure(self, x: tf.Tensor) -> Tensors:
        with forgetting_statistics(self._model):
            self._model(x, training=True)
        return read(moving_statistics(self._model))

    def _move_by(self, share: tf.Tensor) -> None:
        for average, weight in zip(self.variables, self._weights, strict=True):
            average.assign_add(tf.cast(share, average.dtype) * (weight.value - average))
