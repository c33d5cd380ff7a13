"""Functions to minimize."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass
class Function:
    """A function of a vector, with its derivatives.

    Example:
        >>> chain = Function(lambda x: np.cosh(x - 1).sum(), gradient=lambda x: np.sinh(x - 1))
        >>> minimize(chain, [0]).x.round(4)
        array([1.])
    """

    value: Callable[[np.ndarray], float]
    gradient: Callable[[np.ndarray], np.ndarray]
    hessian: Callable[[np.ndarray], np.ndarray] | None = None  # only Newton's method needs it


class Quadratic(Function):
    """f(x) = ½ (x − x*)ᵀ Q (x − x*) for a symmetric positive definite `matrix` Q.

    Its `condition` κ is Q's largest eigenvalue λₙ over its smallest, λ₁.

    Example:
        >>> bowl = Quadratic([[1, 0], [0, 10]])
        >>> print(bowl.condition, bowl.lecture_bound, f"{bowl.kantorovich_bound:.3f}")
        10.0 0.9 0.669
    """

    def __init__(self, matrix: ArrayLike, minimizer: ArrayLike = 0.0) -> None:
        self.matrix = q = finite(matrix, "The matrix")
        if q.ndim != 2 or q.shape != q.T.shape or np.abs(q - q.T).max() > 1e-10 * np.abs(q).max():
            raise ValueError("The matrix must be square and symmetric.")
        smallest, *_, largest = np.linalg.eigvalsh(q)[[0, -1]]
        if smallest <= 0:
            raise ValueError(
                f"The matrix is not positive definite: it has the eigenvalue {smallest:.3g}."
            )
        self.condition = largest / smallest
        self.minimizer = centre = np.broadcast_to(finite(minimizer, "The minimizer"), len(q))

        def gradient(x: np.ndarray) -> np.ndarray:
            if np.shape(x) != centre.shape:
                raise ValueError(f"A point needs {len(q)} coordinates, not shape {np.shape(x)}.")
            return q @ (x - centre)

        super().__init__(
            value=lambda x: (x - centre) @ gradient(x) / 2,
            gradient=gradient,
            hessian=lambda _: q,
        )

    def one_step_ratio(self, x: np.ndarray) -> float:
        """f(xₖ₊₁)/f(xₖ) for steepest descent with exact line search: the lecture's formula."""
        g = self.gradient(x)
        return 1 - (g @ g) ** 2 / (g @ self.matrix @ g * (g @ np.linalg.solve(self.matrix, g)))

    @property
    def lecture_bound(self) -> float:
        """1 − λ₁/λₙ, which follows from the lecture's inequality."""
        return 1 - 1 / self.condition

    @property
    def kantorovich_bound(self) -> float:
        """((κ − 1)/(κ + 1))², which some starting point attains."""
        return ((self.condition - 1) / (self.condition + 1)) ** 2


def random_quadratic(size: int, condition: float, rng: np.random.Generator) -> Quadratic:
    basis, _ = np.linalg.qr(rng.normal(size=(size, size)))
    return Quadratic(basis * np.geomspace(1, condition, size) @ basis.T, rng.normal(size=size))


def finite(values: ArrayLike, what: str) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if not np.isfinite(array).all():
        raise ValueError(f"{what} contains NaN or infinity.")
    return array


# The surfaces of the report's pictures.
BOWL = Quadratic(np.diag([1.0, 10.0]))
RAVINE = Quadratic([[3.08, -9.36], [-9.36, 47.92]])
SADDLE = Function(  # a saddle point at the origin, between minima at (0, ±√2)
    value=lambda x: x[0] ** 2 - x[1] ** 2 + x[1] ** 4 / 4,
    gradient=lambda x: np.array([2 * x[0], x[1] ** 3 - 2 * x[1]]),
    hessian=lambda x: np.diag([2, 3 * x[1] ** 2 - 2]),
)
