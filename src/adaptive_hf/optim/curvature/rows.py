"""The Jacobian J of the outputs in the weights, a row at a time.

A row is the gradient of one output of one example, so it costs a pass over that example alone,
and all rows together cost little more than a few gradients of the batch.
"""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.curvature.flat import flatten, length
from adaptive_hf.optim.curvature.independence import on_examples
from adaptive_hf.optim.curvature.output_loss import Blocks, OutputLoss
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors

# Takes some rows of J, and the same entries of each vector.
Term = Callable[..., Any]


class Rows:
    """Qᵀ J in float64, for the eigenvectors Q of H_L, computed `piece` rows at a time.

    If it is not `kept`, each use computes the rows again, and holds only one piece.
    """

    def __init__(
        self,
        objective: Objective,
        loss: OutputLoss,
        blocks: Blocks,
        piece: int,
        kept: bool,
        xla: bool,
    ) -> None:
        self._objective, self._loss = objective, loss
        examples, self._width = blocks.eigenvalues.shape
        self._count = examples * self._width
        self._pieces = -(-self._count // piece)
        self._piece = -(-self._count // self._pieces)  # all alike, so it is compiled once
        self._directions = tf.reshape(
            tf.transpose(blocks.eigenvectors, (0, 2, 1)), (-1, self._width)
        )
        self._compute = self._rows if tf.executing_eagerly() else Compiled(self._rows, xla)
        self.matrix = self.diagonal = None
        if kept:
            self.matrix, self.diagonal = self._stacked(flatten([blocks.eigenvalues]))

    def sum(self, term: Term, *vectors: tf.Tensor) -> Any:
        """Add up `term(rows, *entries)` over the pieces. It must be zero for rows of zeros."""
        if self.matrix is not None:
            return term(self.matrix, *vectors)

        def of_piece(i: tf.Tensor) -> Any:
            entries = [tf.gather(vector, self._indices(i)) for vector in vectors]
            return term(self._of_piece(i), *entries)

        def add(i: tf.Tensor, total: Any) -> tuple[tf.Tensor, Any]:
            return i + 1, tf.nest.map_structure(tf.add, total, of_piece(i))

        start = tf.constant(1), of_piece(tf.constant(0))
        return tf.while_loop(lambda i, _: i < self._pieces, add, start, parallel_iterations=1)[1]

    def _stacked(self, curvatures: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Return all rows, and the diagonal of G, which is summed while a piece is in the cache."""

        def append(i: tf.Tensor, pieces: tf.TensorArray, diagonal: tf.Tensor) -> tuple[Any, ...]:
            rows, own = self._of_piece(i), tf.gather(curvatures, self._indices(i))
            diagonal += (own[None] @ tf.square(rows))[0]
            return i + 1, pieces.write(i, rows[: self._count - i * self._piece]), diagonal

        size = length(self._objective.weights)
        empty = tf.TensorArray(
            tf.float64, self._pieces, infer_shape=False, element_shape=(None, size)
        )
        start = tf.constant(0), empty, tf.zeros(size, tf.float64)
        _, pieces, diagonal = tf.while_loop(
            lambda i, *_: i < self._pieces, append, start, parallel_iterations=1
        )
        return tf.ensure_shape(pieces.concat(), (self._count, size)), diagonal

    def _indices(self, i: tf.Tensor) -> tf.Tensor:
        return tf.minimum(i * self._piece + tf.range(self._piece), self._count - 1)

    def _of_piece(self, i: tf.Tensor) -> tf.Tensor:
        """The last piece is filled up with rows of zeros."""
        indices = self._indices(i)
        exists = i * self._piece + tf.range(self._piece) < self._count
        directions = tf.gather(self._directions, indices)
        directions *= tf.cast(exists, directions.dtype)[:, None]
        return self._compute(indices // self._width, directions)

    def _rows(self, examples: tf.Tensor, directions: tf.Tensor) -> tf.Tensor:
        def row(arguments: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            example, direction = arguments
            alone = on_examples(self._objective.network, example[None])

            def outputs(weights: Tensors) -> tuple[tf.Tensor, None]:
                return self._loss.table(alone(weights)[0].tensors)[0], None

            return flatten(autodiff.pullback(outputs, self._objective.weights).vjp(direction))

        if tf.executing_eagerly() or self._objective.traits.has_loop:  # which does not vectorise
            return tf.map_fn(row, (examples, directions), fn_output_signature=tf.float64)
        return tf.vectorized_map(row, (examples, directions), warn=False)
