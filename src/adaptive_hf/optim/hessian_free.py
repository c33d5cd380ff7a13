"""Hessian-free optimization (the paper's Algorithm 6) and its adaptive variants (section 3.6)."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.taps import data_layer
from adaptive_hf.optim.control.step_length import armijo, levenberg_marquardt, reduction_ratio
from adaptive_hf.optim.curvature.diagonal import martens_diagonal
from adaptive_hf.optim.method import Logs, Proposal
from adaptive_hf.optim.model.network import batch_size
from adaptive_hf.optim.model.objective import Curvature, Objective
from adaptive_hf.optim.second_order import SecondOrder, is_count, require
from adaptive_hf.optim.solvers.cg import Stop, conjugate_gradient
from adaptive_hf.optim.solvers.spaces import (
    Problem,
    Space,
    parameter_space,
    sample_space,
    sample_space_pays,
)
from adaptive_hf.optim.vectors import Tensors, assign, read, scaled

MAX_MEMORY = 32  # each batch adds its own passes to the compiled step


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `HessianFree`; docs/library.md explains each."""

    damping: float = 1.0
    adapt_damping: bool = True
    min_damping: float | None = None
    max_damping: float = 1e10
    cg_iterations: int = 20
    cg_tolerance: float = 1e-2
    cg_progress: float = 5e-4
    warm_start: float = 0.95
    line_search: bool = False
    curvature: Curvature = "gauss_newton"
    curvature_batch_size: int | None = None
    curvature_memory: int = 1
    curvature_decay: float = 0.7
    preconditioner: Literal["martens"] | None = None
    space: Literal["auto", "parameter", "sample"] = "auto"
    chunk_size: int | None = None

    @property
    def least_damping(self) -> float:
        return min(1e-3, self.damping) if self.min_damping is None else self.min_damping

    def __post_init__(self) -> None:
        def check(name: str, holds: bool, expected: str) -> None:
            require(holds, name, getattr(self, name), expected)

        check("damping", 0 <= self.damping < float("inf"), "finite and at least 0")
        check("min_damping", 0 <= self.least_damping <= self.max_damping, "in [0, max_damping]")
        check("cg_tolerance", 0 <= self.cg_tolerance < 1, "in [0, 1)")
        check("cg_progress", self.cg_progress >= 0, "at least 0")
        check("warm_start", 0 <= self.warm_start <= 1, "in [0, 1]")
        check("curvature_decay", 0 < self.curvature_decay <= 1, "in (0, 1]")
        for name in ("cg_iterations", "curvature_memory"):
            check(name, is_count(getattr(self, name)), "a positive integer")
        check("curvature_memory", self.curvature_memory <= MAX_MEMORY, f"at most {MAX_MEMORY}")
        for name in ("curvature_batch_size", "chunk_size"):
            count = getattr(self, name)
            check(name, count is None or is_count(count), "a positive integer")
        for name, choices in [
            ("curvature", ("gauss_newton", "hessian")),
            ("preconditioner", (None, "martens")),
            ("space", ("auto", "parameter", "sample")),
        ]:
            check(name, getattr(self, name) in choices, f"one of {choices}")
        if self.chunk_size:
            check("curvature", self.curvature == "gauss_newton", '"gauss_newton" with chunk_size')
            check("preconditioner", self.preconditioner is None, "None with chunk_size")


@keras.saving.register_keras_serializable("adaptive_hf")
class HessianFree(SecondOrder):
    """Solve (G + λI) δ = −∇h by CG, and hand δ to an update rule in place of −∇h.

    Args:
        update: "plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", or a Keras optimizer.
        learning_rate: A number or a Keras schedule. None picks a rate that suits the rule.
        guard: Shorten or undo a step that blows up the loss of its own batch.
        **options: The fields of `Options`.
    """

    LOGS = ("damping", "rho", "cg_iterations", "cg_stop", "step_size", "guard_interventions")
    DIFFERENTIATES_TWICE = True

    def __init__(
        self,
        update: str | keras.Optimizer = "plain",
        learning_rate: Any = None,
        *,
        guard: bool = True,
        name: str | None = None,
        **options: Any,
    ) -> None:
        settings = Options(**options)
        if learning_rate is None and update == "plain" and settings.line_search:
            learning_rate = 1.0
        super().__init__(update, learning_rate, guard, name)
        self.options = settings
        self.chunk_size, self.memory = settings.chunk_size, settings.curvature_memory

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        initial = self.options.damping
        if self.options.adapt_damping:
            initial = min(max(initial, self.options.least_damping), self.options.max_damping)

        def scalar(name: str, value: float) -> keras.Variable:
            return self.add_variable(
                (), keras.initializers.Constant(value), variables[0].dtype, name=name
            )

        # As variables, these can be tuned or scheduled without compiling the step again.
        self.damping = scalar("damping", initial)
        self.min_damping = scalar("min_damping", self.options.least_damping)
        self.warm_start = scalar("warm_start", self.options.warm_start)
        self._directions = self.add_optimizer_variables(variables, "direction")

    def propose(self, objective: Objective, *earlier: Objective) -> Proposal:
        options = self.options
        weights, damping = read(objective.network.variables), tf.convert_to_tensor(self.damping)
        space = self._space([objective, *earlier], weights, damping)
        loss = space.evaluation.loss
        solution = conjugate_gradient(
            space.product,
            space.b,
            space.start,
            max_iterations=options.cg_iterations,
            tolerance=options.cg_tolerance,
            min_progress=options.cg_progress if options.cg_tolerance else 0.0,
            precondition=space.precondition,
            inner=space.inner,
            judge=(lambda x: space.line(x)(1.0)) if options.line_search else None,
        )
        rho = reduction_ratio(loss, space.line(solution.x)(1.0), solution.quadratic)
        rho = tf.where(solution.stop == int(Stop.NEGATIVE_CURVATURE), tf.zeros_like(rho), rho)
        delta = space.to_weights(solution.x)
        direction, alpha = delta, 1.0
        if options.line_search:
            best = solution.best
            alpha = armijo(space.line(best), loss, slope=-space.inner(space.b, best))
            direction = scaled(alpha, space.to_weights(best))

        def commit() -> Logs:
            assign(self._directions, delta)
            if options.adapt_damping:
                adapted = levenberg_marquardt(damping, rho)
                self.damping.assign(
                    tf.clip_by_value(adapted, self.min_damping.value, options.max_damping)
                )
            logs = self.move(objective, weights, loss, direction)
            return logs | {
                "step_size": alpha * logs["step_size"],
                "damping": damping,
                "rho": rho,
                "cg_iterations": solution.iterations,
                "cg_stop": solution.stop,
            }

        finite = tf.math.is_finite(loss) & (solution.stop != int(Stop.NOT_FINITE))
        return Proposal(space.evaluation, finite, commit)

    def _space(self, batches: list[Objective], weights: Tensors, damping: tf.Tensor) -> Space:
        objective, options, subset = batches[0], self.options, self.options.curvature_batch_size
        shares = [options.curvature_decay**age for age in range(len(batches))]
        smaller = subset is not None and subset < batch_size(objective.network.x)
        problem = Problem(
            objective,
            [
                (share / sum(shares), batch.first(subset) if subset and smaller else batch)
                for share, batch in zip(shares, batches, strict=True)
            ],
            options.curvature,
            weights,
            damping,
            start=scaled(self.warm_start.value, read(self._directions)),
        )
        possible = options.space != "parameter" and not (
            options.preconditioner or options.chunk_size
        )
        layer = data_layer(objective.network, weights) if possible else None
        if options.space == "sample" and layer is None:
            raise ValueError(
                'space="sample" needs an unregularized Dense layer that reads the data, '
                "and none of preconditioner, chunk_size and run_eagerly."
            )
        if layer is not None and (
            options.space == "sample" or sample_space_pays(problem, layer, options.cg_iterations)
        ):
            return sample_space(problem, layer)
        if options.preconditioner:
            return parameter_space(problem, martens_diagonal(objective, weights, damping))
        return parameter_space(problem)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | asdict(self.options)
