"""Step 3 of the iteration: how far to go. A search that finds no step returns 0."""

import warnings

import numpy as np
from scipy.optimize import line_search

from adaptive_hf.classical.problems import Function, Quadratic, finite

SUFFICIENT_DECREASE, HALVINGS = 1e-4, 100


def exact(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    """The step −∇fᵀd / dᵀQd, which minimizes a quadratic along d.

    Example:
        >>> minimize(Quadratic([[4]]), [1], steepest, exact).steps
        array([0.25])
    """
    if not isinstance(function, Quadratic):
        raise TypeError("The exact line search needs a Quadratic; use armijo or wolfe.")
    return -_slope(gradient, d) / (d @ function.matrix @ d)


def armijo(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    """The first α of 1, ½, ¼, ... with f(x + αd) ≤ f(x) + 10⁻⁴ α ∇fᵀd.

    Example:
        >>> minimize(Quadratic([[3]]), [1], steepest, armijo, max_iterations=1).steps
        array([0.5])
    """
    value, slope = finite(function.value(x), "The function's value"), _slope(gradient, d)
    for halvings in range(HALVINGS):
        alpha = 0.5**halvings
        if function.value(x + alpha * d) - value <= SUFFICIENT_DECREASE * alpha * slope:
            return alpha
    return 0.0


def wolfe(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    """SciPy's search for a step that lowers the value enough and also flattens the slope.

    Example:
        >>> minimize(Quadratic([[0.01]]), [1], steepest, wolfe, max_iterations=1).steps
        array([16.])
    """
    scale = armijo(function, x, gradient, d)  # SciPy gives up if its first trial is far too long
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*line search")  # the stop reason says so
        alpha, *_ = line_search(
            function.value, function.gradient, x, scale * d, gradient, maxiter=HALVINGS
        )
    return scale * (alpha or 0.0)


def full_step(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    """No search: α = 1, as in the classical Newton method.

    Example:
        >>> minimize(Quadratic([[4]]), [1], newton, full_step).steps
        array([1.])
    """
    return 1.0


def _slope(gradient: np.ndarray, d: np.ndarray) -> float:
    if not (slope := gradient @ d) < 0:
        raise ValueError(f"The direction does not descend: ∇fᵀd is {slope:.3g}, not negative.")
    return slope
