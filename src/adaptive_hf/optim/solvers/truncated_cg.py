"""The solver of Hessian-free optimization: a few CG iterations from the previous solution."""

from functools import partial

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.curvature.diagonal import martens_diagonal
from adaptive_hf.optim.solvers.cg import Solution, conjugate_gradient
from adaptive_hf.optim.solvers.data_layer import DataLayer
from adaptive_hf.optim.solvers.kronecker_preconditioner import KroneckerPreconditioner
from adaptive_hf.optim.solvers.sample_space import SampleSpace
from adaptive_hf.optim.solvers.space import ParameterSpace, Space
from adaptive_hf.optim.solvers.system import System
from adaptive_hf.optim.vectors import NewVariable, Tensors, assign, dot, read, scaled
from adaptive_hf.options import HessianFreeOptions

FAINTEST_START = 1e-6  # as good as none for CG, and enough to measure a curvature along


class TruncatedCG:
    def __init__(
        self,
        options: HessianFreeOptions,
        variables: list[keras.Variable],
        new_variable: NewVariable,
    ) -> None:
        self._options = options
        self.warm_start = new_variable((), options.warm_start)
        self._solution = {id(it): new_variable(it.shape, "zeros") for it in variables}
        self.kronecker: KroneckerPreconditioner | None = None  # needs the model

    def space(self, system: System, allow_samples: bool) -> Space:
        """Return the space in which an iteration costs least."""
        options, objective = self._options, system.objective
        start = self._start(objective.network.variables)
        if self.kronecker:
            return ParameterSpace(system, start, self.kronecker.inverse(objective))
        if options.preconditioner:
            return ParameterSpace(system, start, martens_diagonal(objective, system.damping))
        if options.scale_damping:
            return ParameterSpace(system, start, partial(system.scaled, power=-1))
        if not allow_samples:
            return ParameterSpace(system, start)
        layer = DataLayer.find(objective)
        if options.space == "sample" and layer is None:
            raise UnsupportedError(
                'space="sample" needs an unregularized Dense layer that reads the data and alone '
                "uses its weights, and cannot run eagerly."
            )
        if layer and (
            options.space == "sample" or SampleSpace.pays(system, layer, options.cg_iterations)
        ):
            return SampleSpace(system, start, layer)
        return ParameterSpace(system, start)

    def solve(self, space: Space) -> Solution:
        options = self._options
        return conjugate_gradient(
            space.product,
            space.b,
            space.start,
            max_iterations=options.cg_iterations,
            tolerance=options.cg_tolerance,
            min_progress=options.cg_progress if options.cg_tolerance else 0.0,
            precondition=space.precondition,
            inner=space.inner,
            judge=(lambda iterate: space.line(iterate)(1.0)) if options.line_search else None,
        )

    def curvatures(
        self, system: System, space: Space, solution: Solution, delta: Tensors
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the undamped curvature along the warm start and along δ, from what CG knows."""
        start = self._start(system.objective.network.variables)
        damped = 2 * (solution.quadratic + space.inner(space.b, solution.x))
        return (
            tf.math.divide_no_nan(solution.start_curvature, dot(start, system.scaled(start)))
            - system.damping,
            tf.math.divide_no_nan(damped, dot(delta, system.scaled(delta))) - system.damping,
        )

    def previous(self, variables: list[keras.Variable]) -> Tensors:
        return read([self._solution[id(variable)] for variable in variables])

    def remember(self, variables: list[keras.Variable], solution: Tensors) -> None:
        assign([self._solution[id(variable)] for variable in variables], solution)

    def _start(self, variables: list[keras.Variable]) -> Tensors:
        share = self.warm_start.value
        if self._options.crosses_batches:
            share = tf.maximum(share, FAINTEST_START)
        return scaled(share, self.previous(variables))
