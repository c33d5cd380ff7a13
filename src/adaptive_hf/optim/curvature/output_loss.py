"""The loss as a function of a table F of outputs, with a row for each example."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.model.network import Effects, Outputs
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, all_finite

ROUNDING = 10  # machine epsilons of a block's largest eigenvalue, within which another is zero


class Blocks(NamedTuple):
    """Each example's block of H_L, as Q diag(e) Qᵀ. Negative eigenvalues count as zero."""

    eigenvalues: tf.Tensor  # (examples, width)
    eigenvectors: tf.Tensor  # (examples, width, width), in columns

    def coordinates(self, table: tf.Tensor) -> tf.Tensor:
        """Return Qᵀ times each row, end to end, in float64."""
        rotated = tf.reduce_sum(self.eigenvectors * table[:, :, None], axis=1)
        return tf.cast(tf.reshape(rotated, [-1]), tf.float64)


class OutputLoss:
    """F holds only the outputs that the loss reads: a softmax's logits, say, and not its result."""

    def __init__(self, objective: Objective, outputs: Outputs, effects: Effects) -> None:
        self._objective, self._outputs, self._effects = objective, outputs, effects
        with tf.GradientTape() as tape:
            tape.watch(outputs.tensors)
            loss, _ = objective.output_loss(outputs, effects, objective.weights)
        slopes = tape.gradient(loss, outputs.tensors)
        self.read = [i for i, slope in enumerate(slopes) if slope is not None]

    @property
    def width(self) -> int:
        """F's columns, or 0 if only running the model would tell."""
        return 0 if None in self._sizes else sum(self._sizes)

    def table(self, tensors: Tensors) -> tf.Tensor:
        pairs = zip(self.read, self._sizes, strict=True)
        return tf.concat([tf.reshape(tensors[i], (-1, size)) for i, size in pairs], axis=1)

    def __call__(self, table: tf.Tensor) -> tf.Tensor:
        tensors = list(self._outputs.tensors)
        for i, columns in zip(self.read, tf.split(table, self._sizes, axis=1), strict=True):
            tensors[i] = tf.reshape(columns, tf.shape(tensors[i]))
        outputs = self._outputs._replace(tensors=tensors)
        return self._objective.output_loss(outputs, self._effects, self._objective.weights)[0]

    def blocks(self, table: tf.Tensor) -> tf.Tensor:
        """Return H_L's blocks. If it has no others, one product gives a column of them all."""
        product, width = autodiff.hessian_product(self, table), table.shape[1]

        def column(j: tf.Tensor) -> tf.Tensor:
            return product(tf.zeros_like(table) + tf.one_hot(j, width, dtype=table.dtype))

        if width == 1:
            return column(0)[:, :, None]
        columns = tf.map_fn(column, tf.range(width), fn_output_signature=table.dtype)
        return tf.transpose(columns, (1, 2, 0))

    @property
    def _sizes(self) -> list[int]:
        return [self._outputs.tensors[i].shape[1:].num_elements() for i in self.read]


def decomposed(blocks: tf.Tensor) -> Blocks:
    diagonals = tf.linalg.diag_part(blocks)

    def as_they_are() -> Blocks:
        return Blocks(tf.nn.relu(diagonals), tf.linalg.diag(tf.ones_like(diagonals)))

    def rotated() -> Blocks:
        values, vectors = tf.linalg.eigh(blocks)
        noise = ROUNDING * np.finfo(values.dtype.name).eps * tf.abs(values[:, -1:])
        return Blocks(tf.where(values > noise, values, tf.zeros_like(values)), vectors)

    if blocks.shape[-1] == 1:
        return as_they_are()
    coupled = tf.reduce_any(blocks != tf.linalg.diag(diagonals)) & all_finite(blocks)
    return tf.cond(coupled, rotated, as_they_are)
