"""A Keras model on one batch, as a pure function of its weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import keras
import tensorflow as tf
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.layers import intercept, unrolled, without_cudnn
from adaptive_hf.optim.vectors import Tensors, plus, zeros_like


class Effects(NamedTuple):
    """What a forward pass gives besides its outputs."""

    state: Tensors  # the next values of the non-trainable variables
    predictions: Callable[[Tensors], Any]  # rebuilds what the model returned from the outputs


@dataclass(frozen=True)
class Network:
    """Maps weights to a flat list of outputs: the losses that layers add, then the predictions.

    Every call starts from the same `state`, so Dropout draws the same mask and
    BatchNormalization advances once, however often a step looks at the batch.
    """

    model: keras.Model
    x: Any
    variables: list[keras.Variable]  # what the weights stand for
    state: Tensors
    training: bool = True
    forward_mode: bool = False  # for J v

    def __call__(self, weights: Tensors) -> tuple[Tensors, Effects]:
        fixed = self.model.non_trainable_variables
        mapping = list(zip(self.variables + fixed, weights + self.state, strict=True))
        with keras.StatelessScope(mapping, collect_losses=True) as scope, without_cudnn(self.model):
            predictions = self.model(self.x, training=self.training)
        dtype = self.model.trainable_variables[0].dtype
        added = sum(
            (tf.reduce_sum(tf.cast(loss, dtype)) for loss in scope.losses), tf.zeros(1, dtype)
        )
        outputs, rebuild = _flatten(predictions, dtype)
        state = [scope.get_current_value(variable) for variable in fixed]
        return [added, *outputs], Effects(state, lambda outputs: rebuild(outputs[1:]))

    def pullback(self, weights: Tensors) -> tuple[Tensors, Effects, autodiff.LinearMap]:
        return autodiff.pullback(self, weights)

    def linearize(self, weights: Tensors) -> autodiff.Linearization:
        with unrolled(self.model):
            return autodiff.linearize(self, weights, self.forward_mode)


@dataclass(frozen=True, kw_only=True)
class Tail(Network):
    """The network after a layer's affine map, whose result takes the place of a first weight."""

    layer: keras.Layer

    def __call__(self, weights: Tensors) -> tuple[Tensors, Effects]:
        with intercept(self.layer, lambda *_: weights[0]):
            return Network(self.model, self.x, self.variables, self.state)(weights[1:])


@dataclass(frozen=True, kw_only=True)
class ChunkedNetwork(Network):
    """Holds the activations of one chunk at a time.

    The loss still sees the outputs of the whole batch, so its normalisation cannot change.
    """

    chunk_size: int

    def __call__(self, weights: Tensors) -> tuple[Tensors, Effects]:
        return self._concatenate(weights, lambda chunk: chunk(weights))

    def pullback(self, weights: Tensors) -> tuple[Tensors, Effects, autodiff.LinearMap]:
        def vjp(u: Tensors) -> Tensors:
            def add(start: tf.Tensor, state: Tensors, total: Tensors) -> tuple[Any, ...]:
                chunk, share = self._chunk(start, state, u[0].dtype)
                _, effects, pull = chunk.pullback(weights)
                part = [share * u[0], *(whole[start : start + self.chunk_size] for whole in u[1:])]
                return start + self.chunk_size, effects.state, plus(total, pull(part))

            return self._loop(add, zeros_like(weights))[1]

        return *self(weights), vjp

    def linearize(self, weights: Tensors) -> autodiff.Linearization:
        def jvp(v: Tensors) -> Tensors:
            def tangents(chunk: Network) -> tuple[Tensors, Effects]:
                linear = chunk.linearize(weights)
                return linear.jvp(v), linear.aux

            return self._concatenate(weights, tangents)[0]

        outputs, effects, vjp = self.pullback(weights)
        return autodiff.Linearization(outputs, effects, jvp, vjp)

    def _concatenate(
        self, weights: Tensors, function: Callable[[Network], tuple[Tensors, Effects]]
    ) -> tuple[Tensors, Effects]:
        # Only the structure of this pass is used, so it is never computed.
        like, effects = Network(self.model, self.x, self.variables, self.state)(weights)

        def append(start: tf.Tensor, state: Tensors, arrays: list[Any]) -> tuple[Any, ...]:
            chunk, share = self._chunk(start, state, like[0].dtype)
            (added, *outputs), after = function(chunk)
            pieces = zip(arrays, [share * added, *outputs], strict=True)
            arrays = [array.write(start // self.chunk_size, piece) for array, piece in pieces]
            return start + self.chunk_size, after.state, arrays

        count = -(-batch_size(self.x) // self.chunk_size)
        empty = [tf.TensorArray(output.dtype, count, infer_shape=False) for output in like]
        state, (added, *arrays) = self._loop(append, empty)
        joined = [tf.reduce_sum(added.concat())[None], *(array.concat() for array in arrays)]
        outputs = [tf.ensure_shape(a, b.shape) for a, b in zip(joined, like, strict=True)]
        return outputs, effects._replace(state=state)

    def _chunk(self, start: tf.Tensor, state: Tensors, dtype: Any) -> tuple[Network, tf.Tensor]:
        x = rows(self.x, start, start + self.chunk_size)
        size = tf.minimum(self.chunk_size, batch_size(self.x) - start)
        chunk = Network(self.model, x, self.variables, state, self.training, self.forward_mode)
        return chunk, tf.cast(size, dtype) / batch_size(self.x)

    def _loop(self, body: Callable[..., Any], initial: Any) -> tuple[Tensors, Any]:
        _, state, result = tf.while_loop(
            lambda start, *_: start < batch_size(self.x),
            body,
            (0, self.state, initial),
            parallel_iterations=1,
        )
        return state, result


def batch_size(data: Any) -> int:
    return next(part.shape[0] for part in keras.tree.flatten(data) if part is not None)


def rows(data: Any, start: Any, stop: Any) -> Any:
    return keras.tree.map_structure(lambda part: None if part is None else part[start:stop], data)


def first_rows(network: Network, count: int | None) -> Network:
    return replace(network, x=rows(network.x, 0, count))


def _flatten(predictions: Any, dtype: Any) -> tuple[Tensors, Callable[[Tensors], Any]]:
    """List the predictions with the logits and masks that Keras attaches to them.

    A cross-entropy reads the logits behind a softmax or sigmoid. Listing them as outputs makes G
    split there, where the loss is convex, exactly as for a model that returns logits.
    """
    parts = [
        {
            "value": part,
            "logits": getattr(part, "_keras_logits", None),
            "mask": get_keras_mask(part),
        }
        for part in keras.tree.flatten(predictions)
    ]
    present = [{key: t for key, t in part.items() if t is not None} for part in parts]

    def attach(value: tf.Tensor, logits: Any = None, mask: Any = None) -> tf.Tensor:
        value = tf.identity(value)
        if logits is not None:
            value._keras_logits = logits
        if mask is not None:
            set_keras_mask(value, mask > 0)
        return value

    def rebuild(outputs: Tensors) -> Any:
        attached = [attach(**part) for part in tf.nest.pack_sequence_as(present, outputs)]
        return keras.tree.pack_sequence_as(predictions, attached)

    return [tf.cast(tensor, dtype) for tensor in tf.nest.flatten(present)], rebuild
