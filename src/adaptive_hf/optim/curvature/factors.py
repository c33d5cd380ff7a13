"""A Kronecker factor: a running average of RᵀR over matrices R, and its damped inverse."""

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.optim.vectors import NewVariable

SKETCH_SHIFT = 1e-3  # in mean eigenvalues; keeps every column of a sketch alive


class Factor:
    def __init__(self, size: int, new_variable: NewVariable) -> None:
        self.size = size
        self.updates = new_variable((), "zeros")
        self.mean_eigenvalue = new_variable((), "zeros")

    def update(self, rows: tf.Tensor, decay: float) -> None:
        """Average in RᵀR. The first few count equally, so that the start leaves no bias."""
        kept = tf.minimum(self.updates / (self.updates + 1), decay)
        self.updates.assign_add(1)
        latest = tf.reduce_sum(rows**2) / self.size
        self.mean_eigenvalue.assign(kept * self.mean_eigenvalue + (1 - kept) * latest)
        self._average(rows, kept)

    def invert(self, damping: tf.Tensor) -> None:
        limits = np.finfo(self.mean_eigenvalue.dtype)
        rounding = self.mean_eigenvalue * float(4 * limits.eps * self.size)
        self._invert(tf.maximum(damping, rounding + float(limits.tiny**0.25)))

    def solve_left(self, matrix: tf.Tensor) -> tf.Tensor:
        """Return (F + γI)⁻¹ M."""
        raise NotImplementedError

    def solve_right(self, matrix: tf.Tensor) -> tf.Tensor:
        """Return M (F + γI)⁻¹."""
        raise NotImplementedError

    def _average(self, rows: tf.Tensor, kept: tf.Tensor) -> None:
        raise NotImplementedError

    def _invert(self, damping: tf.Tensor) -> None:
        raise NotImplementedError


class FullFactor(Factor):
    def __init__(self, size: int, new_variable: NewVariable) -> None:
        super().__init__(size, new_variable)
        self.matrix = new_variable((size, size), "zeros")
        self.inverse = new_variable((size, size), "identity")

    def solve_left(self, matrix: tf.Tensor) -> tf.Tensor:
        return self.inverse @ matrix

    def solve_right(self, matrix: tf.Tensor) -> tf.Tensor:
        return matrix @ self.inverse.value

    def _average(self, rows: tf.Tensor, kept: tf.Tensor) -> None:
        latest = tf.matmul(rows, rows, transpose_a=True)
        self.matrix.assign(kept * self.matrix + (1 - kept) * latest)

    def _invert(self, damping: tf.Tensor) -> None:
        half = inverse_root(self.matrix + damping * tf.eye(self.size, dtype=damping.dtype))
        self.inverse.assign(tf.matmul(half, half, transpose_a=True))


class LowRankFactor(Factor):
    """Keeps the leading eigenpairs, and takes all other eigenvalues to equal the least of them.

    Each update is one round of subspace iteration, read off by Nyström's method (Frangella, Tropp
    and Udell, "Randomized Nyström preconditioning"). No size × size matrix is ever formed.
    """

    def __init__(self, size: int, rank: int, new_variable: NewVariable) -> None:
        super().__init__(size, new_variable)
        self.basis = new_variable((size, rank), keras.initializers.RandomNormal(0, size**-0.5, 0))
        self.eigenvalues = new_variable((rank,), "zeros")  # ascending
        self.damping = new_variable((), "ones")

    def solve_left(self, matrix: tf.Tensor) -> tf.Tensor:
        basis, excess, rest = self._parts()
        along = tf.matmul(basis, matrix, transpose_a=True)
        return rest * matrix - basis @ (excess[:, None] * along)

    def solve_right(self, matrix: tf.Tensor) -> tf.Tensor:
        basis, excess, rest = self._parts()
        return rest * matrix - tf.matmul(matrix @ basis * excess, basis, transpose_b=True)

    def _parts(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        inverses = 1 / (self.eigenvalues + self.damping)
        return tf.convert_to_tensor(self.basis), inverses[0] - inverses, inverses[0]

    def _average(self, rows: tf.Tensor, kept: tf.Tensor) -> None:
        basis = tf.convert_to_tensor(self.basis)
        latest = tf.matmul(rows, rows @ basis, transpose_a=True)
        image = kept * self.eigenvalues * basis + (1 - kept) * latest
        # The eigenvalues span too many orders of magnitude for float32 to keep them apart.
        basis, image, mean = (tf.cast(t, tf.float64) for t in (basis, image, self.mean_eigenvalue))
        shift = SKETCH_SHIFT * mean + np.finfo(np.float32).tiny
        image += shift * basis
        core = tf.matmul(basis, image, transpose_a=True)
        half = tf.transpose(inverse_root((core + tf.transpose(core)) / 2))
        gram = tf.matmul(image, image, transpose_a=True)
        eigenvalues, rotation = tf.linalg.eigh(tf.matmul(half, gram @ half, transpose_a=True))
        self.basis.assign(tf.cast(image @ (half @ rotation / tf.sqrt(eigenvalues)), rows.dtype))
        self.eigenvalues.assign(tf.cast(tf.maximum(eigenvalues - shift, 0), rows.dtype))

    def _invert(self, damping: tf.Tensor) -> None:
        self.damping.assign(damping)


def new_factor(size: int, rank: int, new_variable: NewVariable) -> Factor:
    """Choose the form whose inverse takes fewer multiplications to apply."""
    if size <= 2 * rank:
        return FullFactor(size, new_variable)
    return LowRankFactor(size, rank, new_variable)


def inverse_root(matrix: tf.Tensor) -> tf.Tensor:
    """Return L⁻¹ for the Cholesky factor L."""
    identity = tf.eye(matrix.shape[0], dtype=matrix.dtype)
    return tf.linalg.triangular_solve(tf.linalg.cholesky(matrix), identity)
