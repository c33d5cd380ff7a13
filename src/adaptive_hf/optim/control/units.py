"""From G's diagonal to the diagonal matrix D that scales the damping."""

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.layers import custom_layers
from adaptive_hf.optim.curvature.flat import flatten, length, unflatten
from adaptive_hf.optim.curvature.sampled_diagonal import sampled_diagonal
from adaptive_hf.optim.model.network import Network
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable, Tensors, all_finite, assign, read

ALIKE = 1e3  # curvatures within this factor of the typical one are taken to have the same unit
PEAK_DECAY = 0.5


class Units:
    """Algorithm 6's D, as the recent maximum of G's diagonal on occasional batches."""

    def __init__(self, variables: list[keras.Variable], new_variable: NewVariable) -> None:
        self._peaks = {id(it): new_variable(it.shape, "zeros") for it in variables}

    def diagonal(self, objective: Objective) -> Tensors:
        """A weight that has had no effect yet has no known unit."""
        return [tf.where(it > 0, it, tf.ones_like(it)) for it in read(self._of(objective))]

    def refresh(self, objective: Objective, step: tf.Tensor) -> None:
        sampled, peaks = sampled_diagonal(objective, step), self._of(objective)
        latest = by_units(sampled, objective.network)
        parts = unflatten(tf.maximum(latest, PEAK_DECAY * flatten(read(peaks))), objective.weights)
        tf.cond(all_finite([sampled, parts]), lambda: assign(peaks, parts), lambda: None)

    def _of(self, objective: Objective) -> list[keras.Variable]:
        return [self._peaks[id(variable)] for variable in objective.network.variables]


def by_units(diagonal: tf.Tensor, network: Network) -> tf.Tensor:
    """Return the diagonal, evened out among the weights of Keras's own layers.

    A coefficient that the user added may have any unit, so it keeps its own entry (Marquardt). A
    layer's weights have like units and train better under one damping (Levenberg), so they differ
    only as far as badly scaled inputs force them to.
    """
    variables, in_layers = network.variables, _weights_of_stock_layers(network.model)
    parts = tf.split(diagonal, [length([it]) for it in variables])
    by_input = {
        i: _mean_over_last_axis(tf.reshape(part, variable.shape))
        for i, (variable, part) in enumerate(zip(variables, parts, strict=True))
        if id(variable) in in_layers
    }
    if not by_input:
        return diagonal
    typical = _geometric_mean(flatten(list(by_input.values())))
    for i, curvature in by_input.items():
        within = tf.clip_by_value(curvature, typical / ALIKE, typical * ALIKE)
        parts[i] = tf.where(curvature > 0, typical * (curvature / within), typical)
    return flatten(parts)


def _weights_of_stock_layers(model: keras.Model) -> set[int]:
    users = custom_layers(model)
    stock = [it for it in all_layers(model) if it not in users and not isinstance(it, keras.Model)]
    return {id(variable) for layer in stock for variable in layer.trainable_variables}


def _mean_over_last_axis(part: tf.Tensor) -> tf.Tensor:
    if not part.shape.rank:
        return part
    return tf.broadcast_to(tf.reduce_mean(part, axis=-1, keepdims=True), part.shape)


def _geometric_mean(values: tf.Tensor) -> tf.Tensor:
    """Of the positive values; 1 if there are none."""
    logs = tf.math.log(tf.boolean_mask(values, values > 0))
    return tf.exp(tf.math.divide_no_nan(tf.reduce_sum(logs), tf.cast(tf.size(logs), logs.dtype)))
