"""Keep an average of the weights in the model, while the optimizer runs ahead of it.

The noise of single batches cancels in the average, much as it does under a decaying learning rate,
and no length of the run has to be known. The model's own variables hold the average at all times,
so whatever reads them sees it. Only the optimizer's lead over them is kept here.

A step may take its gradient partway along that lead, where there is less noise, and still add its
whole move to the lead (Defazio et al., "The Road Less Scheduled", 2024).
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.taps import patched
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable, Tensors, assign, plus, read

SPAN = 8  # the average reaches back over about the last 1/SPAN of the steps so far
STATISTICS_SPAN = 48  # likewise; they lag behind the average, so their memory is shorter
MEASURE_EVERY = 4  # steps between passes that renew BatchNormalization's statistics


class Averaging:
    """A step starts short of the optimizer's weights, by the share `lag` of their lead."""

    def __init__(
        self, variables: list[keras.Variable], lag: float, new_variable: NewVariable
    ) -> None:
        self._lag = lag
        self._leads = {
            id(variable): new_variable(variable.shape, "zeros") for variable in variables
        }

    def ahead(self, variables: list[keras.Variable]) -> Tensors:
        """Return the weights from which the next step starts."""
        return plus(read(variables), read(self._leads_of(variables)), 1 - self._lag)

    def absorb(self, objective: Objective, average: Tensors, step: tf.Tensor) -> None:
        """The variables hold the result of a step from `ahead`. Put the new average there."""
        variables, count = objective.network.variables, tf.cast(step + 1, average[0].dtype)
        latest = plus(read(variables), read(self._leads_of(variables)), self._lag)
        latest = objective.network.constrained(latest)
        moved = plus(average, plus(latest, average, -1.0), SPAN / (count + SPAN - 1))
        average = objective.network.constrained(moved)
        assign(variables, average)
        assign(self._leads_of(variables), plus(latest, average, -1.0))
        _renew_statistics(objective, average, step)

    def _leads_of(self, variables: list[keras.Variable]) -> list[keras.Variable]:
        return [self._leads[id(variable)] for variable in variables]


def moving_statistics(model: keras.Model) -> list[keras.Variable]:
    return [it for layer in _normalizations(model) for it in layer.non_trainable_variables]


@contextmanager
def forgetting_statistics(model: keras.Model) -> Iterator[None]:
    """Let a training pass set the moving statistics to those of its own batch."""
    with ExitStack() as stack:
        for layer in _normalizations(model):
            stack.enter_context(patched(layer, momentum=0.0))
        yield


def _normalizations(model: keras.Model) -> list[keras.Layer]:
    kind = keras.layers.BatchNormalization
    return [layer for layer in all_layers(model) if isinstance(layer, kind) and layer.trainable]


def _renew_statistics(objective: Objective, average: Tensors, step: tf.Tensor) -> None:
    """BatchNormalization's statistics must be those of the average, not of the weights ahead."""
    network = objective.network
    owned = set(map(id, moving_statistics(network.model)))
    positions = [i for i, variable in enumerate(network.state_variables) if id(variable) in owned]
    if not positions:
        return
    before = [network.state[i] for i in positions]

    def measure() -> Tensors:
        with forgetting_statistics(network.model):
            of_batch = network(average)[1].state
        span = MEASURE_EVERY * STATISTICS_SPAN
        share = span / (tf.cast(step, average[0].dtype) + span)
        changes = plus([of_batch[i] for i in positions], before, -1.0)
        return plus(before, changes, share)

    statistics = tf.cond(step % MEASURE_EVERY == 0, measure, lambda: before)
    assign([network.state_variables[i] for i in positions], statistics)
