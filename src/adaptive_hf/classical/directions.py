"""Step 2 of the iteration: where to go."""

import numpy as np

from adaptive_hf.classical.problems import Function, finite


def steepest(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """−∇f, the direction in which f falls fastest.

    Example:
        >>> bowl = Quadratic([[1, 0], [0, 10]])
        >>> len(minimize(bowl, [10, 1], steepest, exact).steps)
        83
    """
    return -gradient


def coordinate(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The steepest of the axes ±e₁, ..., ±eₙ.

    Example:
        >>> bowl = Quadratic([[1, 0], [0, 10]])
        >>> minimize(bowl, [20, 1], coordinate, exact).path.tolist()
        [[20.0, 1.0], [0.0, 1.0], [0.0, 0.0]]
    """
    axis = np.abs(gradient).argmax()
    return -np.sign(gradient) * (np.arange(len(x)) == axis)


def newton(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """−H⁻¹∇f for the Hessian H, which heads for a stationary point of whatever kind.

    Example:
        >>> bowl = Quadratic([[1, 0], [0, 10]])
        >>> minimize(bowl, [10, 1], newton, full_step).path.tolist()
        [[10.0, 1.0], [0.0, 0.0]]
    """
    return -np.linalg.solve(_hessian(function, x), gradient)


def damped_newton(function: Function, x: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """−(H + λI)⁻¹∇f, where λ is zero for a positive definite H and otherwise makes it so.

    Example:
        >>> wave = Function(lambda x: np.cos(x[0]), lambda x: -np.sin(x), lambda x: -np.cos([x]))
        >>> minimize(wave, [0.1], damped_newton).x.round(3)  # `newton` heads for the peak at 0
        array([3.142])
    """
    eigenvalues, basis = np.linalg.eigh(_hessian(function, x))
    damping = 0.0 if eigenvalues[0] > 0 else max(-2 * eigenvalues[0], np.linalg.norm(gradient))
    return -basis @ (gradient @ basis / (eigenvalues + damping))


def _hessian(function: Function, x: np.ndarray) -> np.ndarray:
    if function.hessian is None:
        raise ValueError("Newton's method needs a Function with a `hessian`.")
    return finite(function.hessian(x), "The Hessian")
