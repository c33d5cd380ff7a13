"""Step 2 of the iteration: where to go."""

import numpy as np

from adaptive_hf.classical.problems import Function, finite


def steepest(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    return -gradient


def coordinate(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The steepest of ±e₁, ..., ±eₙ."""
    axis = np.abs(gradient).argmax()
    return -np.sign(gradient) * (np.arange(len(x)) == axis)


def newton(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """−H⁻¹∇f, which heads for the nearest stationary point, of whatever kind."""
    return -np.linalg.solve(_hessian(function, x), gradient)


def damped_newton(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """−(H + λI)⁻¹∇f, where λ is zero for a positive definite H and otherwise makes it so."""
    eigenvalues, basis = np.linalg.eigh(_hessian(function, x))
    damping = 0.0 if eigenvalues[0] > 0 else max(-2 * eigenvalues[0], np.linalg.norm(gradient))
    return -basis @ (gradient @ basis / (eigenvalues + damping))


def _hessian(function: Function, x: np.ndarray) -> np.ndarray:
    if function.hessian is None:
        raise ValueError("Newton's method needs a Function with a `hessian`.")
    return finite(function.hessian(x), "The Hessian")
