"""Shorten or undo a step that blew up the loss of its own batch."""

import tensorflow as tf

from adaptive_hf.optim.control.line_search import backtrack
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable, Tensors, assign, plus, read

SHRINK, TRIALS = 0.5, 8
TYPICAL_LOSS_DECAY = 0.9


class Guard:
    def __init__(self, new_variable: NewVariable) -> None:
        self._typical_loss = new_variable((), 0)
        self.interventions = new_variable((), 0, dtype="int64")

    def restrain(self, objective: Objective, loss: tf.Tensor) -> tf.Tensor:
        """Judge the variables' move away from `objective.weights`; return the share that stays."""
        variables, start = objective.network.variables, objective.weights
        if any(variable.constraint for variable in variables):
            # The move that constraints force on the weights is not the step's doing.
            loss = tf.maximum(loss, objective(objective.network.constrained(start)))
        # Once the loss is tiny, a batch that happens to be easy must not trip the guard.
        typical = tf.convert_to_tensor(self._typical_loss)
        ceiling = loss + tf.maximum(tf.abs(loss), typical)
        self._typical_loss.assign_add((1 - TYPICAL_LOSS_DECAY) * (tf.abs(loss) - typical))
        moved = read(variables)

        def intervene() -> tf.Tensor:
            step = plus(moved, start, -1.0)

            def shortened(share: tf.Tensor) -> Tensors:
                kept = [tf.math.multiply_no_nan(part, share) for part in step]
                return objective.network.constrained(plus(start, kept))

            share = backtrack(
                lambda share: objective(shortened(share)) <= ceiling, SHRINK, TRIALS, loss.dtype
            )
            assign(variables, shortened(share))
            self.interventions.assign_add(1)
            return share

        return tf.cond(objective(moved) <= ceiling, lambda: tf.ones_like(loss), intervene)
