"""Keep an average of the weights in the model, while the optimizer runs ahead of it.

The noise of single batches cancels in the average, much as it does under a decaying learning rate,
and no length of the run has to be known. The model's own variables hold the average at all times,
so whatever reads them sees it. Only the optimizer's lead over them is kept here.
"""

from contextlib import ExitStack

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.taps import patched
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable, Tensors, assign, plus, read

SPAN = 12  # the average reaches back over about the last 1/SPAN of the steps so far
STATISTICS_SPAN = 48  # likewise; they lag behind the average, so their memory is shorter
MEASURE_EVERY = 4  # steps between passes that renew BatchNormalization's statistics


class Averaging:
    def __init__(self, variables: list[keras.Variable], new_variable: NewVariable) -> None:
        self._leads = {
            id(variable): new_variable(variable.shape, "zeros") for variable in variables
        }

    def ahead(self, variables: list[keras.Variable]) -> Tensors:
        """Return the weights that the optimizer is at."""
        return plus(read(variables), read(self._leads_of(variables)))

    def absorb(self, objective: Objective, average: Tensors, step: tf.Tensor) -> None:
        """Replace the optimizer's new weights, which the variables hold, by the new average."""
        variables = objective.network.variables
        latest, count = read(variables), tf.cast(step + 1, average[0].dtype)
        moved = plus(average, plus(latest, average, -1.0), SPAN / (count + SPAN - 1))
        average = objective.network.constrained(moved)
        assign(variables, average)
        assign(self._leads_of(variables), plus(latest, average, -1.0))
        _renew_statistics(objective, average, step)

    def _leads_of(self, variables: list[keras.Variable]) -> list[keras.Variable]:
        return [self._leads[id(variable)] for variable in variables]


def _renew_statistics(objective: Objective, average: Tensors, step: tf.Tensor) -> None:
    """BatchNormalization's statistics must be those of the average, not of the weights ahead."""
    network = objective.network
    layers = [
        it for it in all_layers(network.model) if isinstance(it, keras.layers.BatchNormalization)
    ]
    owned = {id(it) for layer in layers if layer.trainable for it in layer.non_trainable_variables}
    positions = [i for i, variable in enumerate(network.state_variables) if id(variable) in owned]
    if not positions:
        return
    before = [network.state[i] for i in positions]

    def measure() -> Tensors:
        with ExitStack() as stack:
            for layer in layers:
                stack.enter_context(patched(layer, momentum=0.0))
            of_batch = network(average)[1].state
        span = MEASURE_EVERY * STATISTICS_SPAN
        share = span / (tf.cast(step, average[0].dtype) + span)
        changes = plus([of_batch[i] for i in positions], before, -1.0)
        return plus(before, changes, share)

    statistics = tf.cond(step % MEASURE_EVERY == 0, measure, lambda: before)
    assign([network.state_variables[i] for i in positions], statistics)
