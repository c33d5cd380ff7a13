"""A Keras model on one batch, as a pure function of its weights."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.backend import autodiff, keras_internals
from adaptive_hf.optim.backend.layers import unrolled, without_cudnn
from adaptive_hf.optim.backend.scope import Offsets, PureScope
from adaptive_hf.optim.backend.taps import intercepted
from adaptive_hf.optim.vectors import Tensors


class Outputs(NamedTuple):
    """All that the loss reads of a forward pass."""

    added_loss: tf.Tensor  # the sum of what layers passed to `add_loss`
    tensors: Tensors  # the predictions, with their logits and masks


class Effects(NamedTuple):
    """What a forward pass gives besides its outputs."""

    state: Tensors  # the next values of the state variables
    predictions: Callable[[Outputs], Any]  # rebuilds what the model returned
    scope: PureScope  # what the pass read and assigned


@dataclass(frozen=True)
class Network:
    """Maps weights to outputs.

    Every call starts from the same `state`, so Dropout draws the same mask and
    BatchNormalization advances once, however often a step looks at the batch.
    """

    model: keras.Model
    x: Any
    variables: list[keras.Variable]  # what the weights stand for
    state_variables: list[keras.Variable]  # statistics, seeds, metrics and frozen weights
    state: Tensors
    training: bool = True
    forward_mode: bool = False  # for J v
    offsets: Offsets = field(default_factory=dict)

    def __call__(self, weights: Tensors) -> tuple[Outputs, Effects]:
        with PureScope(self.values(weights, self.state), self.offsets) as scope:
            with without_cudnn(self.model):
                predictions = keras_internals.call_as_fit_does(self.model, self.x, self.training)
            state = self.read_state(scope)
        dtype = weights[0].dtype
        added = (tf.reduce_sum(tf.cast(loss, dtype)) for loss in scope.losses)
        tensors, rebuild = _flatten(predictions, dtype)
        return Outputs(sum(added, tf.zeros((), dtype)), tensors), Effects(state, rebuild, scope)

    def named(self, weights: Tensors) -> list[tuple[keras.Variable, tf.Tensor]]:
        return list(zip(self.variables, weights, strict=True))

    def values(self, weights: Tensors, state: Tensors) -> list[tuple[keras.Variable, tf.Tensor]]:
        return [*self.named(weights), *zip(self.state_variables, state, strict=True)]

    def constrained(self, weights: Tensors) -> Tensors:
        return [it.constraint(w) if it.constraint else w for it, w in self.named(weights)]

    def read_state(self, scope: PureScope) -> Tensors:
        return [scope.get_current_value(variable) for variable in self.state_variables]

    def linearize(self, weights: Tensors) -> autodiff.Linearization:
        with unrolled(self.model):
            return autodiff.linearize(self, weights, self.forward_mode)

    def added_curvature(self, weights: Tensors) -> autodiff.LinearMap:
        """The Gauss-Newton product of the squares in the added loss."""
        with unrolled(self.model):
            return autodiff.squares_product(lambda at: self(at)[0].added_loss, weights)

    def settled(self, weights: Tensors) -> tuple[Network, Tensors]:
        """Return the weights as the layers' own assignments leave them, and their network."""
        assignments = self(weights)[1].scope.assignments
        histories = {
            id(variable): [weight, *assignments.get(id(variable), [])]
            for variable, weight in self.named(weights)
        }
        offsets = {
            key: [tf.stop_gradient(value - history[-1]) for value in history]
            for key, history in histories.items()
            if len(history) > 1
        }
        return replace(self, offsets=offsets), [history[-1] for history in histories.values()]


@dataclass(frozen=True, kw_only=True)
class Tail(Network):
    """The network after one layer's affine map, whose result comes ahead of the weights."""

    layer: keras.Layer

    def __call__(self, weights: Tensors) -> tuple[Outputs, Effects]:
        preactivation = weights[0]
        with intercepted(self.layer, lambda *_: preactivation):
            return super().__call__(weights)

    def named(self, weights: Tensors) -> list[tuple[keras.Variable, tf.Tensor]]:
        return super().named(weights[1:])


def _flatten(predictions: Any, dtype: Any) -> tuple[Tensors, Callable[[Outputs], Any]]:
    """List the predictions with the logits and masks that Keras attaches to them.

    A cross-entropy reads the logits behind a softmax or sigmoid. Listing them as outputs makes G
    split there, where the loss is convex, exactly as for a model that returns logits.
    """
    parts = [
        {
            "value": part,
            "logits": keras_internals.get_logits(part),
            "mask": keras_internals.get_keras_mask(part),
        }
        for part in keras.tree.flatten(predictions)
    ]
    present = [{key: t for key, t in part.items() if t is not None} for part in parts]

    def attach(value: Any = None, logits: Any = None, mask: Any = None) -> tf.Tensor | None:
        value = None if value is None else tf.identity(value)
        if logits is not None:
            keras_internals.set_logits(value, logits)
        if mask is not None:
            keras_internals.set_keras_mask(value, mask > 0)
        return value

    def rebuild(outputs: Outputs) -> Any:
        attached = [attach(**part) for part in tf.nest.pack_sequence_as(present, outputs.tensors)]
        return keras.tree.pack_sequence_as(predictions, attached)

    return [tf.cast(tensor, dtype) for tensor in tf.nest.flatten(present)], rebuild
