"""Solve the damped system from products G v alone, which any model and any loss have."""

from typing import NamedTuple

import tensorflow as tf

from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.curvature.flat import flatten, length, unflatten
from adaptive_hf.optim.curvature.products import gauss_newton
from adaptive_hf.optim.curvature.sampled_diagonal import sampled_diagonal
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.solvers.cg import conjugate_gradient
from adaptive_hf.optim.solvers.damped import Solve, Solved, exact
from adaptive_hf.optim.solvers.lapack import factorised
from adaptive_hf.options import LevenbergMarquardtOptions

WARM_START = 0.95  # of the previous step, as in Martens (2010)


class Memory(NamedTuple):
    """What CG takes over from the steps before."""

    step: tf.Tensor
    steps_taken: tf.Tensor


class ByColumns:
    """Multiply G by each unit vector, and factorise the result. It suits a model of few weights."""

    name = "columns"
    witness: tf.Tensor | None = None

    def __init__(self, objective: Objective, xla: bool) -> None:
        size = length(objective.weights)

        def columns() -> tf.Tensor:
            product = flat_product(objective)
            return tf.map_fn(product, tf.eye(size, dtype=tf.float64), parallel_iterations=1)

        self.evaluation = objective.evaluate()
        self._matrix = columns() if tf.executing_eagerly() else Compiled(columns, xla)()
        self.diagonal = tf.linalg.diag_part(self._matrix)

    def scaled_by(self, scale: tf.Tensor) -> Solve:
        gradient = flatten(self.evaluation.gradient)
        return lambda damping: exact(-factorised(self._matrix, damping * scale)(gradient), gradient)


class ByCG:
    """Conjugate gradient from the previous step, with D as its preconditioner."""

    name = "cg"
    witness: tf.Tensor | None = None

    def __init__(
        self, objective: Objective, memory: Memory, options: LevenbergMarquardtOptions, xla: bool
    ) -> None:
        self._objective, self._options, self._xla = objective, options, xla
        self._start = WARM_START * memory.step
        self.evaluation = objective.evaluate()
        self.diagonal = sampled_diagonal(objective, seed=memory.steps_taken)

    def scaled_by(self, scale: tf.Tensor) -> Solve:
        descent = -flatten(self.evaluation.gradient)

        def solve(damping: tf.Tensor) -> tuple[tf.Tensor, ...]:
            product = flat_product(self._objective)
            solution = conjugate_gradient(
                lambda v: product(v) + damping * scale * v,
                descent,
                self._start,
                max_iterations=self._options.cg_iterations,
                tolerance=self._options.cg_tolerance,
                precondition=lambda r: r / scale,
            )
            return solution.x, solution.quadratic, solution.iterations

        compiled = solve if tf.executing_eagerly() else Compiled(solve, self._xla)
        return lambda damping: Solved(*compiled(damping))


def flat_product(objective: Objective) -> LinearMap:
    product = gauss_newton(objective)
    return lambda v: flatten(product(unflatten(v, objective.weights)))
