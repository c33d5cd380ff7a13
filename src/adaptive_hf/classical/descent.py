"""The lecture's iteration with a line search."""

import enum
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adaptive_hf.classical.directions import steepest
from adaptive_hf.classical.line_searches import armijo
from adaptive_hf.classical.problems import Function, finite

Direction = Callable[[Function, np.ndarray, np.ndarray], np.ndarray | None]  # (f, x, ∇f) → d
LineSearch = Callable[[Function, np.ndarray, np.ndarray, np.ndarray], float]  # (f, x, ∇f, d) → α


class Stop(enum.StrEnum):
    """Why `minimize` ended.

    Example:
        >>> print(minimize(Quadratic([[3]]), [1], max_iterations=1).stop)
        the iterations are used up
    """

    CONVERGED = "the gradient is within tolerance"
    NO_DIRECTION = "no direction is left"
    NO_PROGRESS = "the line search found no step"
    MAX_ITERATIONS = "the iterations are used up"


class Result(NamedTuple):
    """The points that `minimize` visited, the last of which is `x`, and the steps between them.

    Example:
        >>> result = minimize(Quadratic([[4]], minimizer=2), [0])
        >>> result.path.tolist(), result.steps.tolist(), result.x.tolist()
        ([[0.0], [2.0]], [0.25], [2.0])
    """

    path: np.ndarray  # x₀, x₁, ...
    steps: np.ndarray  # α₀, α₁, ...
    stop: Stop

    @property
    def x(self) -> np.ndarray:
        return self.path[-1]


def minimize(
    function: Function,
    start: ArrayLike,
    direction: Direction = steepest,
    line_search: LineSearch = armijo,
    *,
    tolerance: float = 1e-6,
    max_iterations: int = 10_000,
    keep_path: bool = True,
) -> Result:
    """Repeat x ← x + αd until ‖∇f‖ ≤ `tolerance`: the lecture's steps 0 to 5.

    `direction` gives d and `line_search` gives α. Without `keep_path`, the path holds only the
    last point. Raises ValueError for NaN, and for a direction that does not descend.

    Example:
        >>> bowl = Quadratic([[1, 0], [0, 10]], minimizer=[1, 2])
        >>> minimize(bowl, [0, 0]).x.round(4)
        array([1., 2.])
    """
    x = finite(start, "The starting point")
    path, steps = [x], list[float]()

    def stopped(reason: Stop) -> Result:
        return Result(np.array(path), np.array(steps), reason)

    while True:
        gradient = finite(function.gradient(x), f"The gradient at iteration {len(steps)}")
        if np.linalg.norm(gradient) <= tolerance:
            return stopped(Stop.CONVERGED)
        if len(steps) >= max_iterations:
            return stopped(Stop.MAX_ITERATIONS)
        if (d := direction(function, x, gradient)) is None:
            return stopped(Stop.NO_DIRECTION)
        if not (alpha := line_search(function, x, gradient, d)):
            return stopped(Stop.NO_PROGRESS)
        x = x + alpha * d
        steps.append(alpha)
        if not keep_path:
            path.clear()
        path.append(x)
