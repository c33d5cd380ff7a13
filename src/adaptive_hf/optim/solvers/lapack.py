"""Dense float64 kernels from SciPy, callable inside a graph.

TensorFlow has no symmetric product, so it takes three times as long over a Gram matrix, and XLA
takes over ten times as long as LAPACK over a Cholesky factor.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy.linalg import blas, lapack

BAND = 2**20  # entries that are scaled at a time, so that the whole matrix is not copied


def gram(matrix: tf.Tensor, weights: tf.Tensor, of_rows: bool = False) -> tf.Tensor:
    """Return the lower triangle of Mᵀ diag(weights) M, or `of_rows` that of M diag(weights) Mᵀ."""
    size = matrix.shape[0 if of_rows else 1]

    def compute(m: np.ndarray, w: np.ndarray) -> np.ndarray:
        m, roots, height = m.T if of_rows else m, np.sqrt(w)[:, None], max(BAND // size, 256)
        total = np.zeros((size, size), order="F")
        for start in range(0, len(m), height):
            band = m[start : start + height] * roots[start : start + height]
            # BLAS reads columns first, and would copy an array that is laid out by rows.
            operand = band if of_rows else band.T
            total = blas.dsyrk(1.0, operand, 1.0, total, trans=of_rows, overwrite_c=True)
        return total.T

    return _square(compute, size, matrix, weights)


def factorised(lower: tf.Tensor, shift: tf.Tensor) -> Callable[[tf.Tensor], tf.Tensor]:
    """Return b → (A + diag(shift))⁻¹ b, given A's lower triangle; NaN unless that is definite."""

    def compute(a: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        shifted = a.copy()
        shifted[np.diag_indices(len(a))] += diagonal
        factor, failed = lapack.dpotrf(shifted.T, clean=False, overwrite_a=True)
        return np.full_like(a, np.nan) if failed else factor.T

    factor = _square(compute, lower.shape[0], lower, shift)
    return lambda b: tf.linalg.cholesky_solve(factor, b[:, None])[:, 0]


def _square(function: Callable[..., np.ndarray], size: int, *arguments: tf.Tensor) -> tf.Tensor:
    quiet = np.errstate(all="ignore")(function)  # a step deals with what is not finite
    result = tf.numpy_function(quiet, arguments, tf.float64, stateful=False)
    return tf.ensure_shape(result, (size, size))
