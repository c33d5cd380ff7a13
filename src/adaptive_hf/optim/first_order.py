"""A plain Keras optimizer: an update rule on the gradient."""

from dataclasses import dataclass

import keras

from adaptive_hf.optim.backend.keras_internals import check_built_for
from adaptive_hf.optim.method import Direction, Logs, Method, gradient_checksums
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import Route
from adaptive_hf.optim.update_rules import apply_rule


@dataclass
class FirstOrder(Method):
    rule: keras.Optimizer

    def build_for(self, model: keras.Model) -> None:
        if not self.rule.built:
            self.rule.build(model.trainable_variables)
        check_built_for(self.rule, model.trainable_variables)

    def direction(self, objectives: list[Objective], route: Route) -> Direction:
        evaluation = objectives[0].evaluate()
        return Direction(evaluation, gradient_checksums(evaluation))

    def advance(self, objective: Objective, direction: Direction) -> Logs:
        evaluation = direction.evaluation
        apply_rule(self.rule, objective, evaluation.gradient, evaluation.unused)
        return {}
