"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of the gradient's own second moments.

It uses nothing of this package, and shows what a user's optimizer looks like.
"""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

WIDEST = 1000  # a wider side is not rotated
EPSILON = 1e-8


class SOAP(keras.Optimizer):
    def __init__(
        self,
        learning_rate: float,
        beta_1: float = 0.95,
        beta_2: float = 0.95,
        refresh_every: int = 10,
        weight_decay: float | None = None,
    ) -> None:
        super().__init__(learning_rate, weight_decay=weight_decay)
        self.beta_1, self.beta_2, self.refresh_every = beta_1, beta_2, refresh_every

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self._states = [_State(it, self.add_variable) for it in variables]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        state = self._states[self._get_variable_index(variable)]
        g = tf.reshape(tf.convert_to_tensor(gradient), state.mean.shape)
        count = tf.cast(self.iterations + 1, g.dtype)

        # The bases come from earlier gradients only: in its own, a gradient is degenerate.
        _average(state.mean, g, self.beta_1)
        _average(state.mean_square, state.rotated(g) ** 2, self.beta_2)
        mean = state.rotated(state.mean) / (1 - self.beta_1**count)
        root = tf.sqrt(state.mean_square / (1 - self.beta_2**count))
        step = tf.cast(learning_rate, g.dtype) * state.rotated(mean / (root + EPSILON), back=True)
        self.assign_sub(variable, tf.reshape(step, variable.shape))

        for axis, (factor, _) in state.sides.items():
            _average(factor, tf.matmul(g, g, axis == 1, axis == 0), self.beta_2)
            is_due = self.iterations % self.refresh_every == 0
            tf.cond(is_due, partial(state.refresh, axis), lambda: None)


class _State:
    """A weight as a matrix: Adam's moments, and a factor and its basis for each side."""

    def __init__(self, variable: keras.Variable, new: Any) -> None:
        width = variable.shape[-1] if variable.shape.rank else 1
        shape = variable.shape.num_elements() // width, width
        self.mean, self.mean_square = (new(shape, "zeros", variable.dtype) for _ in range(2))
        self.sides = {
            axis: [new((size, size), start, variable.dtype) for start in ("zeros", "identity")]
            for axis, size in enumerate(shape)
            if variable.shape.rank > 1 and 1 < size <= WIDEST
        }

    def rotated(self, matrix: Any, back: bool = False) -> tf.Tensor:
        if 0 in self.sides:
            matrix = tf.matmul(self.sides[0][1], matrix, transpose_a=not back)
        if 1 in self.sides:
            matrix = tf.matmul(matrix, self.sides[1][1], transpose_b=back)
        return tf.convert_to_tensor(matrix)

    def refresh(self, axis: int) -> None:
        """One round of subspace iteration, with the largest eigenvalues first."""
        factor, basis = self.sides[axis]
        image = tf.matmul(factor, basis)
        order = tf.argsort(tf.reduce_sum(basis * image, axis=0), direction="DESCENDING")
        basis.assign(tf.linalg.qr(tf.gather(image, order, axis=1)).q)
        self.mean_square.assign(tf.gather(self.mean_square, order, axis=axis))


def _average(variable: keras.Variable, latest: tf.Tensor, decay: float) -> None:
    variable.assign(decay * variable + (1 - decay) * latest)
