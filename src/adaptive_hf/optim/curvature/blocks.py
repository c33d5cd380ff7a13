"""G's diagonal blocks as Kronecker products A ⊗ S, and the samples that estimate them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.backend import autodiff, graphs
from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.layers import is_plain
from adaptive_hf.optim.backend.taps import Call, tapped
from adaptive_hf.optim.curvature import noise, products
from adaptive_hf.optim.curvature.factors import Factor
from adaptive_hf.optim.model.objective import Objective

ByVariable = dict[int, tf.Tensor]  # the parts of a vector, by the id of their variable


@dataclass(frozen=True)
class Block:
    """Weights that form one matrix: a layer's kernel above its bias, or any other one variable."""

    variables: list[keras.Variable]
    layer: keras.Layer | None
    inputs: Factor  # A
    outputs: Factor  # S

    def matrix(self, v: ByVariable) -> tf.Tensor:
        """A variable that has been frozen since the block was made counts as zero."""
        parts = [v[id(it)] if id(it) in v else tf.zeros_like(it) for it in self.variables]
        return tf.concat([tf.reshape(part, (-1, self.outputs.size)) for part in parts], 0)

    def parts(self, matrix: tf.Tensor) -> ByVariable:
        heights = [it.shape.num_elements() // self.outputs.size for it in self.variables]
        pairs = zip(self.variables, tf.split(matrix, heights), strict=True)
        return {id(variable): tf.reshape(part, variable.shape) for variable, part in pairs}

    def solve(self, v: ByVariable) -> ByVariable:
        """Return this block's parts of (A ⊗ S)⁻¹ v."""
        return self.parts(self.outputs.solve_right(self.inputs.solve_left(self.matrix(v))))


class Sample(NamedTuple):
    """Matrices R with RᵀR ≈ A and S."""

    inputs: tf.Tensor
    outputs: tf.Tensor
    reads_data: bool = False  # so training cannot change A
    least_damping: float = 0.0  # in mean eigenvalues


def partition(model: keras.Model, new_factor: Callable[[int], Factor]) -> list[Block]:
    groups: list[tuple[keras.Layer | None, list[keras.Variable]]] = [
        (layer, layer.trainable_variables)
        for layer in all_layers(model)
        if is_plain(layer, keras.layers.Dense) or _is_plain_convolution(layer)
    ]
    taken = {id(variable) for _, own in groups for variable in own}
    groups += [(None, [it]) for it in model.trainable_variables if id(it) not in taken]
    blocks = []
    for layer, own in groups:
        width = own[0].shape[-1] if own[0].shape.rank else 1
        height = sum(variable.shape.num_elements() for variable in own) // width
        blocks.append(Block(own, layer, new_factor(height), new_factor(width)))
    return blocks


def sample(
    objective: Objective, blocks: list[Block], seed: tf.Tensor
) -> tuple[tf.Tensor, list[Sample]]:
    """Backpropagate noise of covariance H_L, which gives gradients of covariance G."""
    weights, layers = objective.weights, [block.layer for block in blocks if block.layer]
    with tf.GradientTape() as tape, tapped(layers) as calls:
        tape.watch(weights)
        outputs, effects = objective.network(weights)
        loss, _ = objective.output_loss(products.fixed(outputs), effects, weights)
        residuals = graphs.residuals(outputs.added_loss)
        if objective.traits.loss_reads_weights:
            residuals += graphs.residuals(loss)
    root = noise.hessian_root(products.output_hessian(objective, outputs, effects), outputs)
    targets = [*tf.nest.flatten(outputs), *residuals]
    cotangents = [
        *tf.nest.flatten(root(noise.signs(outputs, seed))),
        *noise.signs(residuals, seed, stream=len(targets)),
    ]
    readable = {id(layer): own for layer, own in calls.items() if all(map(_is_readable, own))}
    preactivations = {key: [call.preactivation for call in own] for key, own in readable.items()}
    sources = weights, preactivations
    by_weights, by_layer = autodiff.dense(tape.gradient(targets, sources, cotangents), like=sources)
    gradient = {id(variable): part for variable, part in objective.network.named(by_weights)}

    def from_layer(block: Block) -> Sample:
        """Every position that the kernel visits counts as an example (Grosse and Martens, 2016)."""
        inputs = [call.inputs for call in readable[id(block.layer)]]
        rows = tf.concat([_kernel_inputs(block.layer, x) for x in inputs], 0)
        slopes = [tf.reshape(part, (-1, block.outputs.size)) for part in by_layer[id(block.layer)]]
        count = tf.cast(tf.shape(rows)[0], rows.dtype)
        reads_data = not graphs.depends(inputs, on=weights)
        return Sample(rows / tf.sqrt(count), tf.concat(slopes, 0), reads_data)

    def from_gradient(block: Block) -> Sample:
        """If g has covariance A ⊗ S, then g gᵀ and gᵀg average tr(S) A and tr(A) S.

        A batch gives only one g, which says little about the small eigenvalues.
        """
        g = block.matrix(gradient) / block.inputs.size**0.5
        unit = tf.math.divide_no_nan(tf.transpose(g), tf.norm(g))
        return Sample(unit * block.inputs.size**0.5, g, least_damping=1.0)

    return loss, [
        from_layer(it) if id(it.layer) in readable else from_gradient(it) for it in blocks
    ]


def _is_plain_convolution(layer: keras.Layer) -> bool:
    return (
        is_plain(layer, keras.layers.Conv2D)
        and layer.groups == 1
        and layer.data_format == "channels_last"
        and layer.padding in ("valid", "same")
    )


def _is_readable(call: Call) -> bool:
    """A call inside a loop, or on a sparse tensor, is not."""
    return isinstance(call.inputs, tf.Tensor) and graphs.is_in_current_graph(call.preactivation)


def _kernel_inputs(layer: keras.Layer, x: tf.Tensor) -> tf.Tensor:
    if isinstance(layer, keras.layers.Conv2D):
        window = ([1, *it, 1] for it in (layer.kernel_size, layer.strides, layer.dilation_rate))
        x = tf.image.extract_patches(x, *window, layer.padding.upper())
    rows = tf.cast(tf.reshape(x, (-1, x.shape[-1])), layer.kernel.dtype)
    return tf.pad(rows, [(0, 0), (0, int(layer.use_bias))], constant_values=1)
