"""Test on a batch whether G can be put together example by example."""

from dataclasses import replace

import keras
import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.curvature.output_loss import OutputLoss
from adaptive_hf.optim.model.audit import noise
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.chunks import ChunkedNetwork
from adaptive_hf.optim.model.network import Network
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import FAILURES, agree
from adaptive_hf.optim.vectors import Tensors

MOST_OUTPUTS = 10_000  # of one example; beyond that its block of H_L is too large to be of use


def examples_are_independent(objective: Objective) -> bool:
    """Whether each example has its own rows of J and its own block of H_L. Runs eagerly.

    That fails with BatchNormalization or Dropout, with a loss that is no sum over the examples, and
    where some of the loss bypasses the outputs. Regularizers must treat each weight by itself.
    """
    traits, network = objective.traits, objective.network
    if traits.adds_losses or traits.loss_reads_weights or traits.assigns_weights:
        return False
    # A weight of zero would hide every layer before it.
    weights = [w if tf.reduce_any(w != 0) else noise(w) / 100 for w in objective.weights]
    outputs, effects = network(weights)
    loss = OutputLoss(objective, outputs, effects)
    examples = batch_size(network.x)
    tensors = [*keras.tree.flatten(network.x), *(outputs.tensors[i] for i in loss.read)]
    if not loss.read or not all(_has_rows(it, examples) for it in tensors if it is not None):
        return False
    table = loss.table(outputs.tensors)
    return (
        table.shape[1] <= MOST_OUTPUTS
        and _loss_separates(loss, table)
        and _penalty_separates(objective, weights)
        and _network_separates(network, weights, loss, table)
    )


def on_examples(network: Network, indices: tf.Tensor) -> Network:
    def take(part: tf.Tensor | None) -> tf.Tensor | None:
        return None if part is None else tf.gather(part, indices)

    whole = network.whole if isinstance(network, ChunkedNetwork) else network
    return replace(whole, x=keras.tree.map_structure(take, network.x))


def _has_rows(tensor: object, count: int) -> bool:
    return isinstance(tensor, tf.Tensor) and tensor.shape[:1] == [count]


def _network_separates(
    network: Network, weights: Tensors, loss: OutputLoss, table: tf.Tensor
) -> bool:
    """Some examples, alone and in another order, must give what they give in the batch."""
    last = len(table) - 1
    for indices in ([0], [last], list(range(last, -1, -3))[:64]):
        try:
            apart = loss.table(on_examples(network, tf.constant(indices))(weights)[0].tensors)
        except (*FAILURES, IndexError):  # the model counts on the size of its batch
            return False
        together = tf.gather(table, indices)
        if apart.shape != together.shape or not agree([apart], [together]):
            return False
    return True


def _loss_separates(loss: OutputLoss, table: tf.Tensor) -> bool:
    """A change in some examples' outputs must leave the slopes of the others as they are."""
    product, change = autodiff.hessian_product(loss, table), noise(table)
    index = tf.range(len(table))[:, None]
    # Any two examples differ in some bit of their index.
    for bit in range((len(table) - 1).bit_length()):
        changed = tf.cast(index // 2**bit % 2, table.dtype)
        if tf.reduce_any(product(changed * change) * (1 - changed) != 0):
            return False
    return True


def _penalty_separates(objective: Objective, weights: Tensors) -> bool:
    if not any(variable.regularizer for variable in objective.network.variables):
        return True
    product, v = autodiff.hessian_product(objective.penalty, weights), noise(weights)
    diagonal = product([tf.ones_like(part) for part in weights])
    return agree([d * part for d, part in zip(diagonal, v, strict=True)], product(v))
