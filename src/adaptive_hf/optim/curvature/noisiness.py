"""How loosely the data fix the size of the weights.

Shrink the weights a little, and watch the loss. One example's slope along that path is noisy, and
the loss's curvature says how far such a slope moves the best size. Noisy labels leave the size
loose, while a precise fit fixes it tightly. The loss's scale and floor cancel.
"""

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, dot, plus

PROBE = 0.02  # the share by which the weights are shrunk
LOOSE = 0.2  # the standard error of the best relative size, by one prediction, that counts as half


def noisiness(objective: Objective, shrunk: set[int]) -> tf.Tensor:
    """Return a number from 0, for a precise fit, to 1. `shrunk` has the ids of the variables."""
    named = objective.network.named(objective.weights)
    smaller = [(1 - PROBE) * weight if id(it) in shrunk else weight for it, weight in named]
    outputs, slopes = _outputs_and_slopes(objective, objective.weights)
    if not outputs:  # the model only adds a loss
        return tf.zeros((), tf.float64)
    moved_outputs, moved_slopes = _outputs_and_slopes(objective, smaller)
    path = [(moved - part) / PROBE for moved, part in zip(moved_outputs, outputs, strict=True)]
    curvature = dot(path, plus(moved_slopes, slopes, -1.0)) / PROBE
    own_slopes = [_by_prediction(slope * part) for slope, part in zip(slopes, path, strict=True)]
    squares = [tf.cast(tf.size(it), it.dtype) * tf.reduce_sum(it**2) for it in own_slopes]
    noise = tf.sqrt(tf.add_n(squares))
    return tf.math.divide_no_nan(noise, noise + LOOSE * tf.abs(curvature))


def _outputs_and_slopes(objective: Objective, weights: Tensors) -> tuple[Tensors, Tensors]:
    """In float64, whose range holds their squares whatever the loss's scale."""
    outputs, effects = objective.network(weights)
    with tf.GradientTape() as tape:
        tape.watch(outputs)
        loss, _ = objective.output_loss(outputs, effects, objective.weights)
    slopes = autodiff.dense(tape.gradient(loss, outputs.tensors), like=outputs.tensors)
    return tf.nest.map_structure(lambda part: tf.cast(part, tf.float64), (outputs.tensors, slopes))


def _by_prediction(terms: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(terms, axis=-1) if terms.shape.rank > 1 else terms
