"""What Levenberg and Marquardt's method asks of a solver. Vectors are flat, and in float64."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import tensorflow as tf

from adaptive_hf.optim.model.objective import Evaluation
from adaptive_hf.optim.vectors import Tensors


class Solved(NamedTuple):
    step: tf.Tensor  # v, which solves (G + λ D) v = −∇h
    quadratic: tf.Tensor  # ∇hᵀv + ½ vᵀ(G + λ D) v
    cg_iterations: tf.Tensor | int = 0
    # From the outputs at θ + v, a further step that makes up for their departure from J v.
    correction: Callable[[Tensors], tf.Tensor] | None = None


Solve = Callable[[tf.Tensor], Solved]  # takes λ


class Solver(Protocol):
    """One batch's system. What does not depend on λ is computed once, for all its trials."""

    name: str
    evaluation: Evaluation
    diagonal: tf.Tensor  # G's, or an estimate
    witness: tf.Tensor | None  # what its rows of J, if it has any, make of a fixed vector

    def scaled_by(self, scale: tf.Tensor) -> Solve:
        """Take the diagonal of D."""


def exact(step: tf.Tensor, gradient: tf.Tensor) -> Solved:
    return Solved(step, tf.reduce_sum(gradient * step) / 2)
