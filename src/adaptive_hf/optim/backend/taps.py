"""Look inside a forward pass, at what chosen layers read and write."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.layers import all_layers, intercept, is_plain, positions
from adaptive_hf.optim.model.network import Effects, Network
from adaptive_hf.optim.vectors import Tensors, Vector


class Call(NamedTuple):
    inputs: tf.Tensor
    preactivation: tf.Tensor


class Tapped(NamedTuple):
    outputs: Tensors
    effects: Effects
    calls: dict[keras.Layer, list[Call]]
    backpropagate: Callable[[Tensors, Vector], Vector]  # (u, tensors) → ∂(u·outputs)/∂tensors


def tap(network: Network, weights: Tensors, layers: list[keras.Layer]) -> Tapped:
    """Run the network and keep every call of the given layers."""
    calls = defaultdict(list)

    def record(layer: keras.Layer, inputs: tf.Tensor, z: tf.Tensor) -> tf.Tensor:
        calls[layer].append(Call(inputs, z))
        return z

    with ExitStack() as stack, tf.GradientTape(persistent=True) as tape:
        tape.watch(weights)
        for layer in layers:
            stack.enter_context(intercept(layer, partial(record, layer)))
        outputs, effects = network(weights)

    def backpropagate(u: Tensors, tensors: Vector) -> Vector:
        return tape.gradient(outputs, tensors, u, unconnected_gradients="zero")

    return Tapped(outputs, effects, dict(calls), backpropagate)


def layer_inputs(network: Network, weights: Tensors, layer: keras.Layer) -> tf.Tensor:
    return tap(network, weights, [layer]).calls[layer][0].inputs


def data_layer(network: Network, weights: Tensors) -> keras.layers.Dense | None:
    """Return the largest unregularized Dense layer whose inputs depend on no weight.

    It must run once, on a matrix, outside any loop, and be the only user of its weights.
    """
    if tf.executing_eagerly():
        return None  # there is no graph to inspect
    dense = [
        layer
        for layer in all_layers(network.model)
        if is_plain(layer, keras.layers.Dense)
        and not any(variable.regularizer for variable in layer.trainable_variables)
    ]
    calls = tap(network, weights, dense).calls
    for layer in sorted(calls, key=lambda layer: -layer.count_params()):
        (inputs, z), *repeats = calls[layer]
        simple = not repeats and z.shape.rank == 2 and z.graph is weights[0].graph
        if not simple or not isinstance(inputs, tf.Tensor) or depends([inputs], on=weights):
            continue
        with intercept(layer, lambda _, z: tf.zeros(z.shape, z.dtype)):
            outputs, _ = network(weights)
        own = [weights[i] for i in positions(layer.trainable_variables, network.variables)]
        if not depends(outputs, on=own):
            return layer
    return None


def depends(tensors: Tensors, on: Tensors) -> bool:
    """Whether the graph has a path from any tensor in `on` to any of `tensors`."""
    sources, seen, pending = {t.op for t in on}, set(), [t.op for t in tensors]
    while pending:
        if (op := pending.pop()) in sources:
            return True
        if op not in seen:
            seen.add(op)
            pending += [tensor.op for tensor in op.inputs]
    return False
