"""A space is a way to store CG's vectors. All give the same iterates, up to rounding."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import tensorflow as tf

from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.model.objective import Evaluation
from adaptive_hf.optim.solvers.system import System
from adaptive_hf.optim.vectors import Tensors, Vector, dot, plus, scaled

Line = Callable[[tf.Tensor | float], tf.Tensor]  # α → h(θ + α δ)


class Space(Protocol):
    """The system in some coordinates. Residuals and iterates need not be stored alike."""

    NAME: ClassVar[str]
    evaluation: Evaluation
    b: Vector  # −∇h, as a residual
    start: Vector  # CG's first iterate

    def product(self, iterate: Vector) -> Vector:
        """Multiply by the system's matrix, which gives a residual."""

    def precondition(self, residual: Vector) -> Vector:
        """Multiply by P⁻¹, which gives an iterate."""

    def inner(self, residual: Vector, iterate: Vector) -> tf.Tensor: ...

    def to_weights(self, iterate: Vector) -> Tensors: ...

    def line(self, iterate: Vector) -> Line: ...


class ParameterSpace:
    """Every vector is shaped like the weights."""

    NAME: ClassVar[str] = "parameter"

    def __init__(
        self, system: System, start: Tensors, precondition: LinearMap = lambda r: r
    ) -> None:
        self._objective, self._precondition = system.objective, precondition
        self.evaluation = system.objective.evaluate()
        self.b, self.start = scaled(-1.0, self.evaluation.gradient), start
        self._matrix = system.matrix()

    def product(self, iterate: Tensors) -> Tensors:
        return self._matrix(iterate)

    def precondition(self, residual: Tensors) -> Tensors:
        return self._precondition(residual)

    def inner(self, residual: Tensors, iterate: Tensors) -> tf.Tensor:
        return dot(residual, iterate)

    def to_weights(self, iterate: Tensors) -> Tensors:
        return iterate

    def line(self, iterate: Tensors) -> Line:
        return lambda alpha: self._objective(plus(self._objective.weights, iterate, alpha))
