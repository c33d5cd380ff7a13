"""The eigenvectors of a Kronecker factor, as coordinates for one side of a matrix."""

import tensorflow as tf

from adaptive_hf.optim.vectors import NewVariable

MAX_ROWS = 4096  # of a sample; a convolution has far more positions than its factors need
GOLDEN_RATIO = (5**0.5 - 1) / 2
ROUNDING = 1e-7  # of a factor's trace, which is 1

Moments = tuple[tf.Tensor, tf.Tensor]  # the mean and the mean square of some coordinates


class Axes:
    """The standard basis, for a side that is not worth rotating. `axis` 0 is the inputs' side."""

    def __init__(self, axis: int, size: int) -> None:
        self.axis, self.coordinates = axis, size

    def observe(self, rows: tf.Tensor, kept: tf.Tensor) -> None:
        """Average RᵀR into the factor, keeping this share of it."""

    def renew(self, moments: Moments) -> Moments:
        """Take the factor's present eigenvectors, and carry the moments over to them."""
        return moments

    def into(self, matrix: tf.Tensor) -> tf.Tensor:
        return matrix

    def back(self, coordinates: tf.Tensor) -> tf.Tensor:
        return coordinates

    def _project(self, basis: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
        """Return Qᵀ M on the inputs' side, or M Q on the outputs'."""
        if self.axis == 0:
            return tf.matmul(basis, matrix, transpose_a=True)
        return tf.matmul(matrix, basis)

    def _combine(self, basis: tf.Tensor, coordinates: tf.Tensor) -> tf.Tensor:
        """Return Q C on the inputs' side, or C Qᵀ on the outputs'."""
        if self.axis == 0:
            return tf.matmul(basis, coordinates)
        return tf.matmul(coordinates, basis, transpose_b=True)


class Eigenbasis(Axes):
    def __init__(self, axis: int, size: int, new_variable: NewVariable) -> None:
        super().__init__(axis, size)
        self.factor = new_variable((size, size), "zeros")
        self.vectors = new_variable((size, size), "identity")

    def observe(self, rows: tf.Tensor, kept: tf.Tensor) -> None:
        rows = _of_unit_norm(rows)
        self.factor.assign(
            kept * self.factor + (1 - kept) * tf.matmul(rows, rows, transpose_a=True)
        )

    def renew(self, moments: Moments) -> Moments:
        """The mean carries over exactly; the mean square, as if coordinates were uncorrelated."""
        old = tf.convert_to_tensor(self.vectors)
        _, new = tf.linalg.eigh(self.factor + ROUNDING * tf.eye(self.coordinates, dtype=old.dtype))
        self.vectors.assign(new)
        change, (mean, mean_square) = tf.matmul(old, new, transpose_a=True), moments
        return self._project(change, mean), self._project(change**2, mean_square)

    def into(self, matrix: tf.Tensor) -> tf.Tensor:
        return self._project(self.vectors, matrix)

    def back(self, coordinates: tf.Tensor) -> tf.Tensor:
        return self._combine(self.vectors, coordinates)


class LeadingEigenbasis(Axes):
    """For a wide side: coordinates along the leading eigenvectors, then the rest as it is.

    The factor is known only by its product with those vectors, so each renewal is one round of
    subspace iteration. Time and memory grow with the side's size, not with its square.
    """

    def __init__(self, axis: int, size: int, rank: int, new_variable: NewVariable) -> None:
        super().__init__(axis, rank + size)
        self._parts = [rank, size]
        self.vectors = new_variable((size, rank), "zeros")
        self.image = new_variable((size, rank), "zeros")  # the factor times the vectors

    def observe(self, rows: tf.Tensor, kept: tf.Tensor) -> None:
        rows, vectors = _of_unit_norm(rows), tf.convert_to_tensor(self.vectors)
        start = tf.random.stateless_normal(vectors.shape, (0, 0), dtype=vectors.dtype)
        vectors = tf.where(tf.reduce_any(vectors != 0), vectors, start)
        latest = tf.matmul(rows, rows @ vectors, transpose_a=True)
        self.image.assign(kept * self.image + (1 - kept) * latest)

    def renew(self, moments: Moments) -> Moments:
        mean, mean_square = moments
        old, plain_mean = tf.convert_to_tensor(self.vectors), self.back(mean)
        eigenvalues, new, _ = tf.linalg.svd(self.image + ROUNDING * old)
        self.vectors.assign(new)
        self.image.assign(new * eigenvalues)
        leading, rest = tf.split(mean_square, self._parts, self.axis)
        change = tf.matmul(old, new, transpose_a=True)
        entering, leaving = new - old @ change, old - tf.matmul(new, change, transpose_b=True)
        carried = [
            self._project(change**2, leading) + self._project(entering**2, rest),
            rest + self._combine(leaving**2, leading),
        ]
        return self.into(plain_mean), tf.concat(carried, self.axis)

    def into(self, matrix: tf.Tensor) -> tf.Tensor:
        leading = self._project(self.vectors, matrix)
        return tf.concat([leading, matrix - self._combine(self.vectors, leading)], self.axis)

    def back(self, coordinates: tf.Tensor) -> tf.Tensor:
        leading, rest = tf.split(coordinates, self._parts, self.axis)
        return rest + self._combine(self.vectors, leading - self._project(self.vectors, rest))


def _of_unit_norm(rows: tf.Tensor) -> tf.Tensor:
    """Only directions matter, so each batch counts alike, whatever the loss's scale."""
    count = tf.shape(rows, tf.int64)[0]
    # A fixed stride could meet the same position of every image.
    spread = tf.range(MAX_ROWS, dtype=tf.float64) * GOLDEN_RATIO % 1
    chosen = tf.cast(spread * tf.cast(count, tf.float64), tf.int64)
    rows = tf.gather(rows, tf.cond(count > MAX_ROWS, lambda: chosen, lambda: tf.range(count)))
    rows = tf.math.divide_no_nan(rows, tf.reduce_max(tf.abs(rows)))
    return tf.math.divide_no_nan(rows, tf.norm(rows))
