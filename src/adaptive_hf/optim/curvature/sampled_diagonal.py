"""A cheap estimate of G's diagonal, which is never negative and follows each weight's scale."""

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff, graphs
from adaptive_hf.optim.curvature import noise, products
from adaptive_hf.optim.curvature.flat import flatten
from adaptive_hf.optim.model.chunks import ChunkedNetwork
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors

DRAWS = 8


def sampled_diagonal(objective: Objective, seed: tf.Tensor) -> tf.Tensor:
    """Return the mean square of a few gradients whose covariance is G, laid end to end."""
    if tf.executing_eagerly():  # only a graph shows the squares
        return tf.function(lambda: sampled_diagonal(objective, seed), autograph=False)()
    network, weights = objective.network, objective.weights
    outputs, effects, _, vjp = network.linearize(weights)
    root = noise.hessian_root(products.output_hessian(objective, outputs, effects), outputs)

    def residuals(at: Tensors) -> tuple[Tensors, None]:
        """Of the squares that bypass the outputs. A loop over chunks hides the added ones."""
        total = objective.penalty(at)
        if objective.traits.adds_losses and not isinstance(network, ChunkedNetwork):
            total += network(at)[0].added_loss
        if objective.traits.loss_reads_weights:
            total += objective.output_loss(products.fixed(outputs), effects, at)[0]
        return graphs.residuals(total), None

    others = autodiff.pullback(residuals, weights)

    def add(i: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        own_seed = tf.cast(seed, tf.int32) * DRAWS + i
        on_outputs, on_others = noise.signs((outputs, others.outputs), own_seed)
        total += flatten(vjp(root(on_outputs))) ** 2
        return i + 1, total + flatten(others.vjp(on_others)) ** 2 if others.outputs else total

    start = 0, tf.zeros_like(flatten(weights))
    return tf.while_loop(lambda i, _: i < DRAWS, add, start, parallel_iterations=1)[1] / DRAWS
