"""Conjugate gradient on a quadratic, by the solver inside Hessian-free optimization."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from adaptive_hf.classical.problems import Quadratic, finite
from adaptive_hf.optim.solvers import cg


def conjugate_gradient(
    quadratic: Quadratic, start: ArrayLike, *, tolerance: float = 1e-6, max_iterations: int = 10_000
) -> tuple[np.ndarray, int]:
    """Return the point where ‖∇f‖ ≤ `tolerance`, and the number of iterations.

    Example:
        >>> x, iterations = conjugate_gradient(Quadratic([[1, 0], [0, 10]], [1, 2]), [0, 0])
        >>> x.round(6), iterations
        (array([1., 2.]), 2)
    """
    x = finite(start, "The starting point")
    gradient = quadratic.gradient(x)
    solution = cg.conjugate_gradient(
        lambda v: tf.linalg.matvec(quadratic.matrix, v),
        tf.constant(-gradient),
        max_iterations=max_iterations,
        tolerance=tolerance / float(np.linalg.norm(gradient) or 1),
    )
    return x + solution.x.numpy(), int(solution.iterations)
