"""Hessian-free optimization (the paper's Algorithm 6) and its adaptive variants (section 3.6)."""

from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.control.damping import Damping, reduction_ratio
from adaptive_hf.optim.control.line_search import armijo
from adaptive_hf.optim.control.units import Units
from adaptive_hf.optim.control.unseen import Curvatures, UnseenCurvature
from adaptive_hf.optim.method import Direction, Logs, Needs, Upkeep
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import Route, agree
from adaptive_hf.optim.second_order import SecondOrder
from adaptive_hf.optim.solvers.cg import Stop
from adaptive_hf.optim.solvers.kronecker import is_due
from adaptive_hf.optim.solvers.kronecker_preconditioner import KroneckerPreconditioner
from adaptive_hf.optim.solvers.system import System
from adaptive_hf.optim.solvers.truncated_cg import TruncatedCG
from adaptive_hf.optim.vectors import Tensors, assign, dot
from adaptive_hf.options import HessianFreeOptions

LOGS = ("damping", "rho", "cg_iterations", "cg_stop", "step_size", "guard_interventions")
REFRESH_EVERY = 4  # steps, for D and the Kronecker factors


@dataclass(frozen=True, kw_only=True)
class Solved(Direction):
    last_iterate: Tensors  # δ itself, unless the line search chose an earlier iterate
    alpha: tf.Tensor | float
    curvatures: Curvatures
    logs: Logs


@keras.saving.register_keras_serializable("adaptive_hf")
class HessianFree(SecondOrder):
    """Solve (G + λI) δ = −∇h by conjugate gradient, and hand δ to an update rule in place of −∇h.

    Here h is the batch's loss, G its Gauss-Newton matrix and λ the damping. With the plain rule
    this is Martens's method (2010); Motokawa and Tezuka add Momentum and Adam.

    Args:
        update: "plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", or a Keras optimizer.
        learning_rate: A number or a Keras schedule. None picks a rate that suits the rule.
        **options: Those of `adaptive_hf.options.HessianFreeOptions`, which docs/library.md
            explains, and for a named rule those of every Keras optimizer, such as `weight_decay`.

    A full step with little damping fits a straight line at once:

    >>> x = np.linspace(-1, 1, 9)[:, None]
    >>> trainer = ahf.Trainer(keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)]))
    >>> trainer.compile(HessianFree(learning_rate=1, damping=1e-6, cg_tolerance=0), "mse")
    >>> _ = trainer.train_on_batch(x, 3 * x + 2)
    >>> [round(weight.item(), 3) for weight in trainer.get_weights()]
    [3.0, 2.0]
    """

    def __init__(
        self,
        update: str | keras.Optimizer = HessianFreeOptions.DEFAULT_UPDATE,
        learning_rate: Any = None,
        *,
        name: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(HessianFreeOptions, update, learning_rate, name, **options)
        chosen: HessianFreeOptions = self.options
        self.needs = Needs(
            LOGS,
            loss_curvature=True,
            network_curvature=True,
            batches=chosen.curvature_memory,
            chunk_size=chosen.chunk_size,
            sample_space=chosen.space != "parameter" and not chosen.chunk_size,
        )

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self.damping = Damping(self.options, self.new_variable)
            self.solver = TruncatedCG(self.options, variables, self.new_variable)
            crossed = self.options.crosses_batches
            self.unseen = UnseenCurvature(self.new_variable) if crossed else None
            self.units = Units(variables, self.new_variable) if self.options.scale_damping else None

    def build_for(self, model: keras.Model) -> None:
        super().build_for(model)
        if self.options.preconditioner == "kronecker" and not self.solver.kronecker:
            self.solver.kronecker = KroneckerPreconditioner(model, self.new_variable)

    def upkeep(self) -> Upkeep | None:
        learns = self.units or self.solver.kronecker
        return self._refresh if learns and is_due(int(self.iterations), REFRESH_EVERY) else None

    def direction(self, objectives: list[Objective], route: Route) -> Solved:
        # b ← −∇h and A ← G + λD; δ ← PCG(b, A, ξ δ_previous, P)
        damping = tf.convert_to_tensor(self.damping.current)
        system = self._system(objectives, damping)
        space = self.solver.space(system, route.sample_space)
        solution, loss = self.solver.solve(space), space.evaluation.loss

        # How well the quadratic model foresaw the loss at θ + δ
        rho = reduction_ratio(loss, space.line(solution.x)(1.0), solution.quadratic)
        rho = tf.where(solution.stop == int(Stop.NEGATIVE_CURVATURE), tf.zeros_like(rho), rho)

        # Choose α
        delta = last_iterate = space.to_weights(solution.x)
        alpha = 1.0
        if self.options.line_search:
            delta, slope = space.to_weights(solution.best), -space.inner(space.b, solution.best)
            alpha = armijo(space.line(solution.best), loss, slope)

        return Solved(
            space.evaluation,
            {"loss": loss, "quadratic": solution.quadratic, "damping": damping},
            delta,
            space.NAME,
            last_iterate=last_iterate,
            alpha=alpha,
            curvatures=Curvatures(*self.solver.curvatures(system, space, solution, last_iterate)),
            logs={"rho": rho, "cg_iterations": solution.iterations, "cg_stop": solution.stop},
        )

    def advance(self, objective: Objective, direction: Solved) -> Logs:
        # Update λ; θ ← θ + α δ, or what the update rule makes of it
        self.solver.remember(objective.network.variables, direction.last_iterate)
        floor = 0.0
        if self.unseen:
            examples = batch_size(objective.network.x)
            floor = self.unseen.least_damping(direction.curvatures, examples, self.learning_rate)
        self.damping.adapt(direction.logs["rho"], floor)
        moved = self.move(objective, direction, direction.alpha)
        return moved | direction.logs | {"damping": direction.checksums["damping"]}

    def confirms(self, checksums: Logs, objectives: list[Objective]) -> bool:
        """CG's value of the quadratic rests on the gradient and on every product that it took."""
        system = self._system(objectives, checksums["damping"])
        evaluation = system.objective.evaluate()
        delta = self.solver.previous(system.objective.network.variables)
        quadratic = dot(evaluation.gradient, delta) + dot(delta, system.matrix()(delta)) / 2
        same_loss = agree([checksums["loss"]], [evaluation.loss])
        return same_loss and agree([checksums["quadratic"]], [quadratic])

    def load_own_variables(self, store: Any) -> None:
        """A checkpoint made without `cross_damping` holds all the state but that."""
        added = (
            {id(variable) for variable in self.unseen.variables}
            if self.built and self.unseen
            else set()
        )
        others = [variable for variable in self.variables if id(variable) not in added]
        if len(store.keys()) == len(others):
            assign(others, [store[str(i)] for i in range(len(others))])
        else:
            super().load_own_variables(store)

    def settings_in_state(self) -> dict[str, keras.Variable]:
        if not self.built:
            return {}
        return {
            "damping": self.damping.current,
            "min_damping": self.damping.floor,
            "warm_start": self.solver.warm_start,
        }

    def _system(self, objectives: list[Objective], damping: tf.Tensor) -> System:
        scale = self.units.diagonal(objectives[0]) if self.units else None
        return System.of(objectives, damping, self.options, scale)

    def _refresh(self, objective: Objective, step: tf.Tensor) -> None:
        if self.units:
            self.units.refresh(objective, step)
        if self.solver.kronecker:
            self.solver.kronecker.refresh(objective, step, self.damping.current.value)
