"""Martens's diagonal preconditioner."""

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.backend.keras_internals import all_layers, owns_weights
from adaptive_hf.optim.backend.layers import describe, is_plain
from adaptive_hf.optim.backend.taps import tapped
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.objective import Objective

EXPONENT = 0.75


def martens_diagonal(objective: Objective, damping: tf.Tensor) -> LinearMap:
    """Return r → P⁻¹r for P = (mean squared per-example gradient + λ)^¾ (Martens, 2010).

    A Dense kernel's per-example gradient is an outer product, so the sum of their squares is one
    matrix product and no per-example gradient is ever stored.
    """
    layers = [layer for layer in all_layers(objective.network.model) if owns_weights(layer)]
    dense = [layer for layer in layers if is_plain(layer, keras.layers.Dense)]
    with tf.GradientTape() as tape, tapped(dense) as calls:
        tape.watch(objective.weights)
        loss = objective(objective.weights)
    simple = {
        layer: own[0] for layer, own in calls.items() if len(own) == 1 and _is_matrix(own[0].inputs)
    }
    if others := [layer for layer in layers if layer not in simple]:
        raise UnsupportedError(
            'preconditioner="martens" needs every trainable layer to be a Dense layer that runs '
            f"once on a matrix. These are not: {describe(others)}."
        )
    preactivations = [call.preactivation for call in simple.values()]
    cotangents = tape.gradient(loss, preactivations, unconnected_gradients="zero")
    squares = {}
    for (layer, call), cotangent in zip(simple.items(), cotangents, strict=True):
        # The loss is a mean, so an example's own gradient is B times its share of the cotangent.
        squared = tf.cast(batch_size(call.inputs), cotangent.dtype) * cotangent**2
        squares[id(layer.kernel)] = tf.matmul(call.inputs**2, squared, transpose_a=True)
        squares[id(layer.bias)] = tf.reduce_sum(squared, axis=0)
    inverse = [(squares[id(it)] + damping) ** -EXPONENT for it in objective.network.variables]
    return lambda r: [scale * part for scale, part in zip(inverse, r, strict=True)]


def _is_matrix(inputs: object) -> bool:
    return isinstance(inputs, tf.Tensor) and inputs.shape.rank == 2
