"""G's diagonal blocks as Kronecker products A ⊗ S, and the samples that estimate them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.backend.layers import all_layers, is_plain, positions
from adaptive_hf.optim.backend.taps import Call, depends, tap
from adaptive_hf.optim.curvature.factors import Factor
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, read


@dataclass(frozen=True)
class Block:
    """Weights that form one matrix: a layer's kernel above its bias, or any other one variable."""

    positions: list[int]  # among the model's trainable variables
    layer: keras.Layer | None
    inputs: Factor  # A
    outputs: Factor  # S

    def matrix(self, v: Tensors) -> tf.Tensor:
        return tf.concat([tf.reshape(v[i], (-1, self.outputs.size)) for i in self.positions], 0)

    def solve(self, v: Tensors) -> dict[int, tf.Tensor]:
        """Return this block's parts of (A ⊗ S)⁻¹ v, by position."""
        solved = self.outputs.solve_right(self.inputs.solve_left(self.matrix(v)))
        heights = [v[i].shape.num_elements() // self.outputs.size for i in self.positions]
        parts = zip(self.positions, tf.split(solved, heights), strict=True)
        return {i: tf.reshape(part, v[i].shape) for i, part in parts}


class Sample(NamedTuple):
    """Matrices R with RᵀR ≈ A and S."""

    inputs: tf.Tensor
    outputs: tf.Tensor
    reads_data: bool = False  # so training cannot change A
    least_damping: float = 0.0  # in mean eigenvalues


def partition(model: keras.Model, new_factor: Callable[[int], Factor]) -> list[Block]:
    variables = model.trainable_variables
    groups: list[tuple[keras.Layer | None, list[int]]] = [
        (layer, positions(layer.trainable_variables, variables))
        for layer in all_layers(model)
        if is_plain(layer, keras.layers.Dense) or _is_plain_convolution(layer)
    ]
    taken = {i for _, own in groups for i in own}
    groups += [(None, [i]) for i in range(len(variables)) if i not in taken]
    blocks = []
    for layer, own in groups:
        shapes = [tf.TensorShape(variables[i].shape) for i in own]
        width = shapes[0][-1] if shapes[0].rank else 1
        height = sum(shape.num_elements() for shape in shapes) // width
        blocks.append(Block(own, layer, new_factor(height), new_factor(width)))
    return blocks


def sample(
    objective: Objective, blocks: list[Block], seed: tf.Tensor
) -> tuple[tf.Tensor, list[Sample]]:
    """Backpropagate noise of covariance H_L, which gives gradients of covariance G."""
    weights = read(objective.network.variables)
    tapped = tap(objective.network, weights, [block.layer for block in blocks if block.layer])
    signs = [_signs(output, tf.stack([seed, i])) for i, output in enumerate(tapped.outputs)]
    loss_hessian = objective.output_hessian(tapped.outputs, tapped.effects)
    noise = root(loss_hessian, tapped.outputs)(signs)
    calls = {
        layer: calls
        for layer, calls in tapped.calls.items()
        if all(_is_open(call) for call in calls)
    }
    preactivations = {id(layer): [call.preactivation for call in calls[layer]] for layer in calls}
    gradient, cotangents = tapped.backpropagate(noise, (weights, preactivations))
    gradient = [tf.convert_to_tensor(part) for part in gradient]

    def from_layer(block: Block) -> Sample:
        """Every position that the kernel visits counts as an example (Grosse and Martens, 2016)."""
        inputs = [call.inputs for call in calls[block.layer]]
        a = tf.concat([_kernel_inputs(block.layer, x) for x in inputs], 0)
        u = [tf.reshape(part, (-1, block.outputs.size)) for part in cotangents[id(block.layer)]]
        count = tf.cast(tf.shape(a)[0], a.dtype)
        reads_data = not (tf.executing_eagerly() or depends(inputs, on=weights))
        return Sample(a / tf.sqrt(count), tf.concat(u, 0), reads_data)

    def from_gradient(block: Block) -> Sample:
        """If g has covariance A ⊗ S, then g gᵀ and gᵀg average tr(S) A and tr(A) S.

        A batch gives only one g, which says little about the small eigenvalues.
        """
        g = block.matrix(gradient) / block.inputs.size**0.5
        unit = tf.math.divide_no_nan(tf.transpose(g), tf.norm(g))
        return Sample(unit * block.inputs.size**0.5, g, least_damping=1.0)

    samples = [from_layer(it) if it.layer in calls else from_gradient(it) for it in blocks]
    return objective.output_loss(tapped.outputs, tapped.effects), samples


def root(loss_hessian: LinearMap, outputs: Tensors) -> LinearMap:
    """Return ε → L ε with L Lᵀ = H_L, for H_L = diag(r) + c (diag(p) − p pᵀ) on each last axis.

    That covers element-wise losses and softmax cross-entropy, however weighted or masked. Two
    products with H_L give r and c, so the loss need not be known; any other is fitted to this form.
    """
    row_sums = loss_hessian([tf.ones_like(f) for f in outputs])
    peaks = [tf.one_hot(tf.argmax(f, -1), tf.shape(f)[-1], dtype=f.dtype) for f in outputs]
    columns = loss_hessian(peaks)

    def scale(*parts: tf.Tensor) -> tf.Tensor:
        f, r, peak, column, e = parts
        p = tf.nn.softmax(f)
        # Off its diagonal, the likeliest class's column is −c p_peak p.
        c = tf.math.divide_no_nan(-_sum(column * (1 - peak)), _sum(p * peak) * _sum(p * (1 - peak)))
        u = tf.sqrt(tf.nn.relu(c) * p) * e
        return tf.sqrt(tf.nn.relu(r)) * e + u - p * _sum(u)

    return lambda signs: list(map(scale, outputs, row_sums, peaks, columns, signs))


def _sum(t: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(t, axis=-1, keepdims=True)


def _signs(like: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    coins = tf.random.stateless_uniform(tf.shape(like), seed, 0, 2, tf.int32)
    return tf.cast(2 * coins - 1, like.dtype)


def _is_plain_convolution(layer: keras.Layer) -> bool:
    return (
        is_plain(layer, keras.layers.Conv2D)
        and layer.groups == 1
        and layer.data_format == "channels_last"
    )


def _is_open(call: Call) -> bool:
    """A call inside a loop, or on a sparse tensor, cannot be read."""
    here = tf.executing_eagerly() or call.preactivation.graph is tf.compat.v1.get_default_graph()
    return here and isinstance(call.inputs, tf.Tensor)


def _kernel_inputs(layer: keras.Layer, x: tf.Tensor) -> tf.Tensor:
    if isinstance(layer, keras.layers.Conv2D):
        window = ([1, *it, 1] for it in (layer.kernel_size, layer.strides, layer.dilation_rate))
        x = tf.image.extract_patches(x, *window, layer.padding.upper())
    rows = tf.cast(tf.reshape(x, (-1, x.shape[-1])), layer.kernel.dtype)
    return tf.pad(rows, [(0, 0), (0, int(layer.use_bias))], constant_values=1)
