"""Kronecker-factored approximate curvature (Martens and Grosse, 2015) under any update rule."""

from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.control.line_search import bounded_share
from adaptive_hf.optim.curvature.kronecker import KroneckerCurvature
from adaptive_hf.optim.method import Direction, Logs, Needs, Upkeep, gradient_checksums
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import Route
from adaptive_hf.optim.second_order import SecondOrder
from adaptive_hf.optim.vectors import dot, scaled
from adaptive_hf.options import KFACOptions


@dataclass(frozen=True, kw_only=True)
class Bounded(Direction):
    share: tf.Tensor  # of δ, that the bound allows


@keras.saving.register_keras_serializable("adaptive_hf")
class KFAC(SecondOrder):
    """Hand δ = −(A + γ_A I)⁻¹ ∇h (S + γ_S I)⁻¹, layer by layer, to an update rule.

    A is the second moment of a layer's inputs, S that of noise propagated back to its outputs, and
    A ⊗ S stands for the layer's block of the Gauss-Newton matrix (Martens and Grosse, 2015).

    Args:
        update: "plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", or a Keras optimizer.
        learning_rate: A number or a Keras schedule. None picks a rate that suits the rule.
        **options: Those of `adaptive_hf.options.KFACOptions`, which docs/library.md explains, and
            for a named rule those of every Keras optimizer, such as `weight_decay`.

    Inputs of very different scales do not slow it down:

    >>> x = np.random.default_rng(0).normal(size=(64, 2)) * [1, 10]
    >>> trainer = ahf.Trainer(keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]))
    >>> trainer.compile(KFAC(), "mse")
    >>> trainer.fit(x, x @ [3, 0.2], epochs=100, verbose=0).history["loss"][-1] < 0.01
    True
    """

    needs = Needs(("step_size", "guard_interventions"), loss_curvature=True)

    def __init__(
        self,
        update: str | keras.Optimizer = KFACOptions.DEFAULT_UPDATE,
        learning_rate: Any = None,
        *,
        name: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(KFACOptions, update, learning_rate, name, **options)

    def build_for(self, model: keras.Model) -> None:
        super().build_for(model)
        if not self.settings_in_state():
            self.damping = self.new_variable((), self.options.damping)
            self.step_bound = self.new_variable((), self.options.step_bound)
            self.curvature = KroneckerCurvature(
                model, self.options, self.damping, self.new_variable
            )

    def upkeep(self) -> Upkeep | None:
        return self.curvature.refresh if self.curvature.is_due(int(self.iterations)) else None

    def direction(self, objectives: list[Objective], route: Route) -> Bounded:
        (objective,) = objectives
        evaluation = objective.evaluate()
        natural_gradient = self.curvature.solve(objective, evaluation.gradient)
        # To first order, δ lowers the loss by this much, which is also its squared length under G.
        promised = dot(evaluation.gradient, natural_gradient)
        return Bounded(
            evaluation,
            gradient_checksums(evaluation) | {"promised": promised},
            scaled(-1.0, natural_gradient),
            share=bounded_share(promised, evaluation.loss, self.step_bound),
        )

    def advance(self, objective: Objective, direction: Bounded) -> Logs:
        return self.move(objective, direction, direction.share)

    def settings_in_state(self) -> dict[str, keras.Variable]:
        if not hasattr(self, "curvature"):
            return {}
        return {"damping": self.damping, "step_bound": self.step_bound}
