"""Step 3 of the iteration: how far to go. A search that finds no step returns 0."""

import warnings

import numpy as np
from scipy.optimize import line_search

from adaptive_hf.classical.problems import Function, Quadratic, finite

SUFFICIENT_DECREASE, HALVINGS = 1e-4, 100


def exact(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    if not isinstance(function, Quadratic):
        raise TypeError("The exact line search needs a Quadratic; use armijo or wolfe.")
    return -_slope(gradient, d) / (d @ function.matrix @ d)


def armijo(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    """The first of 1, ½, ¼, ... that lowers the value enough."""
    value, slope = finite(function.value(x), "The function's value"), _slope(gradient, d)
    steps = (0.5**i for i in range(HALVINGS))
    return next(
        (a for a in steps if function.value(x + a * d) - value <= SUFFICIENT_DECREASE * a * slope),
        0.0,
    )


def wolfe(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    """SciPy's search for the strong Wolfe conditions."""
    scale = armijo(function, x, gradient, d)  # SciPy gives up if its first trial is far too long
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*line search")  # the stop reason says so
        alpha, *_ = line_search(
            function.value, function.gradient, x, scale * d, gradient, maxiter=HALVINGS
        )
    return scale * (alpha or 0.0)


def full_step(function: Function, x: np.ndarray, gradient: np.ndarray, d: np.ndarray) -> float:
    """No search, as in the classical Newton method."""
    return 1.0


def _slope(gradient: np.ndarray, d: np.ndarray) -> float:
    if not (slope := gradient @ d) < 0:
        raise ValueError(f"The direction does not descend: ∇fᵀd is {slope:.3g}, not negative.")
    return slope
