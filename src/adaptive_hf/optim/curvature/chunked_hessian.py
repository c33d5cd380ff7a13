"""H v with the activations of one chunk of the batch at a time."""

from dataclasses import dataclass

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.backend.layers import unrolled
from adaptive_hf.optim.model.batches import rows
from adaptive_hf.optim.model.chunks import ChunkedNetwork
from adaptive_hf.optim.model.network import Network, Outputs
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, dot, plus, total, zeros_like


def chunked_hessian(objective: Objective) -> LinearMap:
    """By the chain rule, H = Jᵀ H_L J + Σ uᵢ ∇²fᵢ, where u is the loss's slope in the outputs f.

    The loss sees all outputs together, and may read the weights too.
    """
    network, weights = _Curved(**vars(objective.network)), objective.weights
    outputs, effects, jvp, vjp = network.linearize(weights)

    def loss(point: tuple[Outputs, Tensors]) -> tf.Tensor:
        return objective.output_loss(point[0], effects, point[1])[0] + objective.penalty(point[1])

    slope, _ = autodiff.gradient(loss, (outputs, weights))
    loss_hessian = autodiff.hessian_product(loss, (outputs, weights))

    def product(v: Tensors) -> Tensors:
        by_outputs, by_weights = loss_hessian((jvp(v), v))
        return total([vjp(by_outputs), by_weights, network.bend(weights, slope, v)])

    return product


@dataclass(frozen=True, kw_only=True)
class _Curved(ChunkedNetwork):
    def bend(self, weights: Tensors, u: Outputs, v: Tensors) -> Tensors:
        """Return Σ uᵢ ∇²fᵢ v."""

        def add(start: tf.Tensor, chunk: Network, so_far: Tensors) -> tuple[Tensors, Tensors]:
            added = self._share(chunk, u.added_loss.dtype) * u.added_loss
            own = Outputs(added, rows(u.tensors, start, start + self.chunk_size))
            with unrolled(self.model):
                product = autodiff.hessian_product(lambda at: dot(own, chunk(at)[0]), weights)
            return chunk(weights)[1].state, plus(so_far, product(v))

        return self._fold(add, zeros_like(weights))[1]
