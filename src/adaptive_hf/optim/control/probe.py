"""The loss and the outputs at θ + δ, compiled once for all the trials of a step."""

import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.curvature.flat import flatten, unflatten
from adaptive_hf.optim.model.network import Outputs
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, plus


class Probe:
    """Takes a flat δ. The weights' constraints are applied, as the update rule will apply them."""

    outputs: Outputs

    def __init__(self, objective: Objective, xla: bool) -> None:
        self._objective = objective
        self._run = self._evaluate if tf.executing_eagerly() else Compiled(self._evaluate, xla)
        self.loss, self.outputs = self._run(objective.weights)
        if any(variable.constraint for variable in objective.network.variables):
            # The move that constraints force on the first weights is no step's doing.
            self.loss, _ = self(tf.zeros_like(flatten(objective.weights)))

    def __call__(self, step: tf.Tensor) -> tuple[tf.Tensor, Outputs]:
        return self._run(self._moved(step))

    def blocks(self, step: tf.Tensor) -> tf.Tensor:
        """Mark the weights that a constraint keeps from taking any of this step."""
        weights = self._objective.weights
        start, free = flatten(weights), flatten(plus(weights, unflatten(step, weights)))
        return (flatten(self._moved(step)) == start) & (free != start)

    def _moved(self, step: tf.Tensor) -> Tensors:
        weights = self._objective.weights
        moved = self._objective.network.named(plus(weights, unflatten(step, weights)))
        return [it.constraint(weight) if it.constraint else weight for it, weight in moved]

    def _evaluate(self, weights: Tensors) -> tuple[tf.Tensor, Outputs]:
        objective = self._objective
        outputs, effects = objective.network(weights)
        loss, _ = objective.output_loss(outputs, effects, weights)
        return loss + objective.penalty(weights), outputs
