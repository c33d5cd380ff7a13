"""Martens's diagonal preconditioner."""

import keras
import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.layers import all_layers, describe, is_plain
from adaptive_hf.optim.backend.taps import tap
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors

EXPONENT = 0.75


def martens_diagonal(
    objective: Objective, weights: Tensors, damping: tf.Tensor
) -> autodiff.LinearMap:
    """Return r → P⁻¹r for P = (mean squared per-example gradient + λ)^¾ (Martens, 2010).

    A Dense kernel's per-example gradient is an outer product, so the sum of their squares is one
    matrix product and no per-example gradient is ever stored.
    """
    network = objective.network
    layers = [layer for layer in all_layers(network.model) if _owns_weights(layer)]
    tapped = tap(network, weights, [x for x in layers if is_plain(x, keras.layers.Dense)])
    simple = {
        layer: calls[0]
        for layer, calls in tapped.calls.items()
        if len(calls) == 1 and calls[0].inputs.shape.rank == 2
    }
    if others := [layer for layer in layers if layer not in simple]:
        raise ValueError(
            'preconditioner="martens" needs every trainable layer to be a Dense layer that runs '
            f"once on a matrix. These are not: {describe(others)}."
        )
    _, slope = autodiff.gradient(lambda f: objective.output_loss(f, tapped.effects), tapped.outputs)
    cotangents = tapped.backpropagate(slope, [call.preactivation for call in simple.values()])
    squares = {}
    for (layer, call), cotangent in zip(simple.items(), cotangents, strict=True):
        # The loss is a mean, so an example's own gradient is B times its share of the cotangent.
        squared = call.inputs.shape[0] * cotangent**2
        squares[id(layer.kernel)] = tf.matmul(call.inputs**2, squared, transpose_a=True)
        squares[id(layer.bias)] = tf.reduce_sum(squared, axis=0)
    inverse = [(squares[id(variable)] + damping) ** -EXPONENT for variable in network.variables]
    return lambda r: [scale * part for scale, part in zip(inverse, r, strict=True)]


def _owns_weights(layer: keras.Layer) -> bool:
    return layer.trainable and any(variable.trainable for variable in layer._trainable_variables)
