"""Kronecker-factored approximate curvature (Martens and Grosse, 2015) with an adaptive rule."""

import warnings
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.control.shrinkage import Shrinkage
from adaptive_hf.optim.method import Direction, Logs, Needs, Upkeep, gradient_checksums
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import Route
from adaptive_hf.optim.second_order import SecondOrder
from adaptive_hf.optim.solvers.eigen_adam import EigenAdam
from adaptive_hf.optim.solvers.kronecker import KroneckerSolver, Solution, is_due
from adaptive_hf.optim.solvers.kronecker_inverse import KroneckerInverse
from adaptive_hf.options import KFACOptions

SOLVERS: dict[str, type[EigenAdam | KroneckerInverse]] = {
    "eigen_adam": EigenAdam,
    "inverse": KroneckerInverse,
}
LAG = 0.55  # more would sharpen a precise fit, and lose the noise that holds overfitting back


@dataclass(frozen=True, kw_only=True)
class Solved(Direction):
    solution: Solution


@keras.saving.register_keras_serializable("adaptive_hf")
class KFAC(SecondOrder):
    """Adam's rule in the eigenbasis of each layer's curvature, with averaged weights.

    A layer's block of the Gauss-Newton matrix is taken to be A ⊗ S, where A is the second moment
    of its inputs, and S that of noise propagated back to its outputs (Martens and Grosse, 2015).
    Without arguments, the gradient is rotated into the eigenvectors of A and S, scaled there by
    Adam, and rotated back. Kernels decay as far as the targets are noisy, unless `weight_decay` is
    given.

    Given an `update` rule, this is classical K-FAC: the rule takes
    δ = −(A + γ_A I)⁻¹ ∇h (S + γ_S I)⁻¹ in place of the descent −∇h.

    Args:
        update: "plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", or a Keras optimizer.
        learning_rate: A number or a Keras schedule. None picks a rate that suits the rule.
        **options: Those of `adaptive_hf.options.KFACOptions`, which docs/library.md explains, and
            for a named rule those of every Keras optimizer, such as `weight_decay`.

    It tells two nearly equal inputs apart:

    >>> x = np.random.default_rng(0).normal(size=(1024, 2)) @ [[1, 1], [0, 0.05]]
    >>> trainer = ahf.Trainer(keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]))
    >>> trainer.compile(KFAC(), "mse")
    >>> _ = trainer.fit(x, x[:, 0] - x[:, 1], epochs=30, verbose=0)
    >>> trainer.get_weights()[0].round(1).tolist()
    [[1.0], [-1.0]]
    """

    needs = Needs(("step_size", "guard_interventions"), loss_curvature=True)

    def __init__(
        self,
        update: str | keras.Optimizer | None = None,
        learning_rate: Any = None,
        *,
        name: str | None = None,
        **options: Any,
    ) -> None:
        if update is None:
            implied = "inverse" if "step_bound" in options else "eigen_adam"
            solver = options.setdefault("solver", implied)
            update = "plain" if solver == "eigen_adam" else KFACOptions.DEFAULT_UPDATE
        super().__init__(KFACOptions, update, learning_rate, name, **options)
        self.solver: KroneckerSolver
        self.shrinkage: Shrinkage | None = None
        if self.options.solver == "eigen_adam":
            self.lag = LAG

    def build_for(self, model: keras.Model) -> None:
        super().build_for(model)
        if not hasattr(self, "solver"):
            self.solver = SOLVERS[self.options.solver](model, self.options, self.new_variable)
            if self.options.solver == "eigen_adam":
                self.shrinkage = Shrinkage(model, self.rule, self.new_variable)

    def upkeep(self) -> Upkeep | None:
        step = int(self.iterations)
        return self._refresh if is_due(step, self.solver.interval(step)) else None

    def direction(self, objectives: list[Objective], route: Route) -> Solved:
        (objective,) = objectives
        evaluation = objective.evaluate()
        solution = self.solver.solve(objective, evaluation, tf.convert_to_tensor(self.iterations))
        checksums = gradient_checksums(evaluation) | {"solution": solution.checksum}
        delta = solution.delta
        if self.shrinkage:
            delta = self.shrinkage.added_to(delta, objective)
        return Solved(evaluation, checksums, delta, solution=solution)

    def advance(self, objective: Objective, direction: Solved) -> Logs:
        for variable, value in direction.solution.updates:
            variable.assign(value)
        return self.move(objective, direction, direction.solution.length)

    def load_own_variables(self, store: Any) -> None:
        if self.options.solver == "eigen_adam" and len(store.keys()) != len(self.variables):
            warnings.warn(
                "The checkpoint's optimizer had other settings, so this one starts afresh from "
                'the loaded weights. KFAC("momentum") resumes what KFAC() saved in version 0.1.',
                stacklevel=2,
            )
            return
        super().load_own_variables(store)

    def settings_in_state(self) -> dict[str, keras.Variable]:
        return self.solver.settings if hasattr(self, "solver") else {}

    def _refresh(self, objective: Objective, step: tf.Tensor) -> None:
        self.solver.refresh(objective, step)
        if self.shrinkage:
            self.shrinkage.refresh(objective)
