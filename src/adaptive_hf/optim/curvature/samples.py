"""Estimate each block's factors from one batch.

Noise of covariance H_L on the network's outputs, propagated back, gives gradients of covariance G.
A is then the second moment of what a matrix multiplies, and S that of the noise at the product.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.backend import autodiff, graphs
from adaptive_hf.optim.backend.layers import unrolled
from adaptive_hf.optim.backend.taps import Call, tapped
from adaptive_hf.optim.curvature import noise, products
from adaptive_hf.optim.curvature.blocks import Block, by_variable
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, all_finite


class Sample(NamedTuple):
    """Matrices R with RᵀR ≈ A and S."""

    inputs: tf.Tensor
    outputs: tf.Tensor
    reads_data: bool = False  # so training cannot change A
    rough: bool = False  # it says little about the small eigenvalues


# (the batch, blocks, a seed) → whether the batch was finite, and a sample for each block
Sampler = Callable[[Objective, list[Block], tf.Tensor], tuple[tf.Tensor, list[Sample]]]


def sample(
    objective: Objective, blocks: list[Block], seed: tf.Tensor, every_product: bool = False
) -> tuple[tf.Tensor, list[Sample]]:
    """Return whether the batch was finite, and a sample for each block.

    With `every_product`, any weight that multiplies a matrix is sampled there, as the weights of
    attention and of recurrent cells do. Otherwise only the blocks' own layers are.
    """
    network, weights = objective.network, objective.weights
    with (
        tf.GradientTape() as tape,
        tapped([block.layer for block in blocks if block.layer]) as tapped_calls,
        unrolled(network.model) if every_product else nullcontext(),
    ):
        tape.watch(weights)
        outputs, effects = network(weights)
        loss, _ = objective.output_loss(products.fixed(outputs), effects, weights)
        # The squares in what layers add, or in what the loss computes from the weights.
        residuals = graphs.residuals(loss) if objective.traits.loss_reads_weights else []
        residuals += graphs.residuals(outputs.added_loss)

    def calls_of(block: Block) -> list[Call]:
        if block.layer:
            calls = tapped_calls[block.layer]
            return calls if all(map(_is_readable, calls)) else []
        weight = by_variable(objective, weights)[id(block.variables[0])]
        found = graphs.products_with(weight, (block.height, block.width)) if every_product else []
        return [Call(*pair) for pair in found]

    calls = [calls_of(block) for block in blocks]
    root = noise.hessian_root(products.output_hessian(objective, outputs, effects), outputs)
    targets = [*tf.nest.flatten(outputs), *residuals]
    cotangents = [
        *tf.nest.flatten(root(noise.signs(outputs, seed))),
        *noise.signs(residuals, seed, stream=len(targets)),
    ]
    sources = weights, [[call.preactivation for call in own] for own in calls]
    gradient, slopes = autodiff.dense(tape.gradient(targets, sources, cotangents), like=sources)
    samples = [
        _from_calls(block, own, own_slopes, weights)
        if own
        else _from_gradient(block.matrix(by_variable(objective, gradient)))
        for block, own, own_slopes in zip(blocks, calls, slopes, strict=True)
    ]
    sizes = [tf.reduce_sum(rows**2) for it in samples for rows in (it.inputs, it.outputs)]
    return all_finite([loss, sizes]), samples


def input_rows(block: Block, calls: list[Call], dtype: tf.DType) -> tf.Tensor:
    """Every position that the kernel visits counts as an example (Grosse and Martens, 2016)."""
    rows = tf.concat([_kernel_inputs(block.layer, call.inputs, dtype) for call in calls], 0)
    return rows / tf.sqrt(tf.cast(tf.shape(rows)[0], dtype))


def _from_calls(block: Block, calls: list[Call], slopes: Tensors, weights: Tensors) -> Sample:
    outputs = tf.concat([tf.reshape(slope, (-1, block.width)) for slope in slopes], 0)
    reads_data = not graphs.depends([call.inputs for call in calls], on=weights)
    return Sample(input_rows(block, calls, weights[0].dtype), outputs, reads_data)


def _from_gradient(gradient: tf.Tensor) -> Sample:
    """If g has covariance A ⊗ S, then g gᵀ and gᵀg average tr(S) A and tr(A) S."""
    root_height = gradient.shape[0] ** 0.5
    g = gradient / root_height
    unit = tf.math.divide_no_nan(tf.transpose(g), tf.norm(g))
    return Sample(unit * root_height, g, rough=True)


def _is_readable(call: Call) -> bool:
    """A call inside a loop, or on a sparse tensor, is not."""
    return isinstance(call.inputs, tf.Tensor) and graphs.is_in_current_graph(call.preactivation)


def _kernel_inputs(layer: keras.Layer | None, x: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    if isinstance(layer, keras.layers.Conv2D):
        window = ([1, *it, 1] for it in (layer.kernel_size, layer.strides, layer.dilation_rate))
        x = tf.image.extract_patches(x, *window, layer.padding.upper())
    rows = tf.cast(tf.reshape(x, (-1, x.shape[-1])), dtype)
    return tf.pad(rows, [(0, 0), (0, int(bool(layer and layer.use_bias)))], constant_values=1)
