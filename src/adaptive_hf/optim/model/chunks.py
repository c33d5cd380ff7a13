"""A network that holds the activations of one chunk of its batch at a time."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.model.batches import batch_size, rows
from adaptive_hf.optim.model.network import Effects, Network, Outputs
from adaptive_hf.optim.vectors import Tensors, plus, zeros_like


@dataclass(frozen=True, kw_only=True)
class ChunkedNetwork(Network):
    """The loss still sees the outputs of the whole batch, so its normalisation cannot change."""

    chunk_size: int

    @property
    def whole(self) -> Network:
        return Network(*(getattr(self, field.name) for field in fields(Network)))

    def __call__(self, weights: Tensors) -> tuple[Outputs, Effects]:
        return self._concatenate(weights, lambda chunk: chunk(weights))

    def linearize(self, weights: Tensors) -> autodiff.Linearization:
        def jvp(v: Tensors) -> Outputs:
            def tangents(chunk: Network) -> tuple[Outputs, Effects]:
                linear = chunk.linearize(weights)
                return linear.jvp(v), linear.aux

            return self._concatenate(weights, tangents)[0]

        def vjp(u: Outputs) -> Tensors:
            def add(start: tf.Tensor, chunk: Network, total: Tensors) -> tuple[Tensors, Tensors]:
                _, effects, pull = autodiff.pullback(chunk, weights)
                own = rows(u.tensors, start, start + self.chunk_size)
                added = self._share(chunk, u.added_loss.dtype) * u.added_loss
                return effects.state, plus(total, pull(Outputs(added, own)))

            return self._fold(add, zeros_like(weights))[1]

        return autodiff.Linearization(*self(weights), jvp, vjp)

    def added_curvature(self, weights: Tensors) -> autodiff.LinearMap:
        def product(v: Tensors) -> Tensors:
            def add(_: tf.Tensor, chunk: Network, total: Tensors) -> tuple[Tensors, Tensors]:
                share = self._share(chunk, weights[0].dtype)
                own = chunk.added_curvature(weights)(v)
                return chunk(weights)[1].state, plus(total, own, share)

            return self._fold(add, zeros_like(weights))[1]

        return product

    def _concatenate(
        self, weights: Tensors, function: Callable[[Network], tuple[Outputs, Effects]]
    ) -> tuple[Outputs, Effects]:
        # In a graph, only the structure of this pass is used, so it is never computed.
        like, effects = self.whole(weights)
        dtype = like.added_loss.dtype

        def append(start: tf.Tensor, chunk: Network, so_far: Outputs) -> tuple[Tensors, Outputs]:
            outputs, after = function(chunk)
            added = so_far.added_loss + self._share(chunk, dtype) * outputs.added_loss
            pieces = zip(so_far.tensors, outputs.tensors, strict=True)
            arrays = [array.write(start // self.chunk_size, piece) for array, piece in pieces]
            return after.state, Outputs(added, arrays)

        count = -(-batch_size(self.x) // self.chunk_size)
        empty = [tf.TensorArray(dtype, count, infer_shape=False) for _ in like.tensors]
        state, (added, arrays) = self._fold(append, Outputs(tf.zeros((), dtype), empty))
        joined = [
            tf.ensure_shape(array.concat(), whole.shape)
            for array, whole in zip(arrays, like.tensors, strict=True)
        ]
        return Outputs(added, joined), effects._replace(state=state)

    def _fold(self, body: Callable[..., tuple[Tensors, Any]], initial: Any) -> tuple[Tensors, Any]:
        """Carry the state and a result through `body(start, chunk, result)`, chunk by chunk."""

        def advance(start: tf.Tensor, state: Tensors, result: Any) -> tuple[Any, ...]:
            stop = start + self.chunk_size
            chunk = replace(self.whole, x=rows(self.x, start, stop), state=state)
            return stop, *body(start, chunk, result)

        _, state, result = tf.while_loop(
            lambda start, *_: start < batch_size(self.x),
            advance,
            (0, self.state, initial),
            parallel_iterations=1,
        )
        return state, result

    def _share(self, chunk: Network, dtype: tf.DType) -> tf.Tensor:
        """An added loss is taken to be a mean over the examples."""
        return tf.cast(batch_size(chunk.x), dtype) / tf.cast(batch_size(self.x), dtype)
