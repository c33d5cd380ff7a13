"""A Dense layer that reads the data, and the cut of an objective just behind it."""

from dataclasses import dataclass, replace
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.backend import graphs
from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.layers import is_plain
from adaptive_hf.optim.backend.taps import tapped
from adaptive_hf.optim.model.network import Tail
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors


@dataclass(frozen=True)
class DataLayer:
    """With X its inputs and a column of ones, and W its kernel above its bias, it gives X W."""

    layer: keras.layers.Dense
    variables: list[keras.Variable]  # the whole model's

    @classmethod
    def find(cls, objective: Objective) -> DataLayer | None:
        """Return the largest unregularized Dense layer whose inputs depend on no weight.

        It must run once, on a matrix, outside any loop. Its weights must reach the loss only
        through its result: not through a tied layer, nor a derivative in the inputs.
        """
        network, weights = objective.network, objective.weights
        if tf.executing_eagerly() or objective.traits.assigns_weights:
            return None
        dense = [
            layer
            for layer in all_layers(network.model)
            if is_plain(layer, keras.layers.Dense)
            and not any(variable.regularizer for variable in layer.trainable_variables)
        ]
        with tapped(dense) as calls:
            outputs, effects = network(weights)
            results = tf.nest.flatten(outputs)
            if objective.traits.loss_reads_weights:
                results.append(objective.output_loss(outputs, effects, weights)[0])
        for layer in sorted(calls, key=lambda layer: -layer.count_params()):
            (inputs, preactivation), *repeats = calls[layer]
            candidate = cls(layer, network.variables)
            if (
                not repeats
                and isinstance(inputs, tf.Tensor)
                and inputs.shape.rank == 2
                and graphs.is_in_current_graph(preactivation)
                and not graphs.depends([inputs], on=weights)
                and not graphs.depends(results, candidate.own(weights), avoiding=preactivation)
            ):
                return candidate
        return None

    def own(self, v: list[Any]) -> list[Any]:
        """Return the kernel's and the bias's parts of a vector."""
        return [v[i] for i in self._own_positions]

    def others(self, v: list[Any]) -> list[Any]:
        return [part for i, part in enumerate(v) if i not in self._own_positions]

    def joined(self, own: Tensors, others: Tensors) -> Tensors:
        placed, rest = dict(zip(self._own_positions, own, strict=True)), iter(others)
        return [placed[i] if i in placed else next(rest) for i in range(len(self.variables))]

    def forward(self, x: tf.Tensor, own: Tensors) -> tf.Tensor:
        """Return X W."""
        kernel, *bias = own
        return x @ kernel + bias[0] if bias else x @ kernel

    def backward(self, x: tf.Tensor, c: tf.Tensor) -> Tensors:
        """Return Xᵀ C, as a kernel and a bias."""
        kernel = tf.matmul(x, c, transpose_a=True)
        return [kernel, tf.reduce_sum(c, axis=0)] if self.layer.use_bias else [kernel]

    def gram(self, x: tf.Tensor) -> tf.Tensor:
        """Return X Xᵀ."""
        return tf.matmul(x, x, transpose_b=True) + float(self.layer.use_bias)

    def cut(self, objective: Objective) -> tuple[tf.Tensor, Objective]:
        """Return the layer's inputs, and the objective in terms of X W and the other weights."""
        with tapped([self.layer]) as calls:
            objective.network(objective.weights)
        (call,) = calls[self.layer]
        rest = replace(objective.network, variables=self.others(self.variables))
        preactivation = self.forward(call.inputs, self.own(objective.weights))
        point = [preactivation, *self.others(objective.weights)]
        tail = Tail(**vars(rest), layer=self.layer)
        return call.inputs, replace(objective, network=tail, weights=point)

    @property
    def _own_positions(self) -> list[int]:
        positions = {id(variable): i for i, variable in enumerate(self.variables)}
        return [positions[id(variable)] for variable in self.layer.trainable_variables]
