"""Two ways to store CG's vectors. Both give the same iterates, up to rounding."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.backend.layers import positions
from adaptive_hf.optim.backend.taps import layer_inputs
from adaptive_hf.optim.model.network import Tail, batch_size
from adaptive_hf.optim.model.objective import Curvature, Evaluation, Objective
from adaptive_hf.optim.vectors import Tensors, Vector, dot, plus, scaled, total, zeros_like


class Problem(NamedTuple):
    """One step's linear system, (curvature + damping·I) δ = −∇h."""

    objective: Objective
    curvature_batches: list[tuple[float, Objective]]  # each with its share of the average
    curvature: Curvature
    weights: Tensors
    damping: tf.Tensor
    start: Tensors


@dataclass(frozen=True)
class Space:
    """The system in some coordinates, with the way back to weights."""

    evaluation: Evaluation
    b: Vector
    start: Vector
    product: Callable[[Vector], Vector]
    precondition: Callable[[Vector], Vector]
    inner: Callable[[Vector, Vector], tf.Tensor]
    to_weights: Callable[[Vector], Tensors]
    line: Callable[[Vector], Callable[[tf.Tensor | float], tf.Tensor]]  # δ → (α → h(θ + α δ))


def parameter_space(problem: Problem, precondition: LinearMap = lambda r: r) -> Space:
    objective, batches, kind, weights, damping, start = problem
    evaluation = objective.evaluate(weights)
    curvatures = [(share, batch.curvature(weights, kind)) for share, batch in batches]
    return Space(
        evaluation,
        b=scaled(-1.0, evaluation.gradient),
        start=start,
        product=lambda v: plus(total([scaled(share, g(v)) for share, g in curvatures]), v, damping),
        precondition=precondition,
        inner=dot,
        to_weights=lambda v: v,
        line=lambda v: lambda alpha: objective(plus(weights, v, alpha)),
    )


class _Iterate(NamedTuple):
    coordinates: Tensors  # C, s, then the other layers' blocks
    z: tf.Tensor  # X·block: the tangent of the layer's pre-activation
    t: tf.Tensor  # the block's inner product with each Eₖ


def sample_space(problem: Problem, layer: keras.layers.Dense) -> Space:
    """Store the block of a Dense layer that reads the data as XᵀC + Σ sₖ Eₖ.

    X stacks the curvature batches, with a column of ones for the bias. The curvature maps every
    vector to such a block with s = 0, so CG never leaves the span of X and a few fixed matrices Eₖ:
    the warm start, and the gradient if X is not its batch. An iteration then multiplies by
    the B×B matrix X Xᵀ once, in place of multiplying by the B×d matrix X twice.
    """
    objective, batches, kind, weights, damping, start = problem
    own = positions(layer.trainable_variables, among=objective.network.variables)
    others = [i for i in range(len(weights)) if i not in own]
    shared_batch = all(batch is objective for _, batch in batches)

    def pick(v: list, indices: list[int]) -> list:
        return [v[i] for i in indices]

    def forward(x: tf.Tensor, block: Tensors) -> tf.Tensor:
        return x @ block[0] + block[1] if layer.use_bias else x @ block[0]

    def backward(x: tf.Tensor, c: tf.Tensor) -> Tensors:
        return [tf.matmul(x, c, transpose_a=True), tf.reduce_sum(c, axis=0)][: len(own)]

    def split(whole: Objective) -> tuple[tf.Tensor, Objective, Tensors]:
        """Return the layer's inputs, and what follows it with the point to evaluate that at."""
        x = layer_inputs(whole.network, weights, layer)
        rest = replace(whole.network, variables=pick(whole.network.variables, others))
        tail = replace(whole, network=Tail(**vars(rest), layer=layer))
        return x, tail, [forward(x, pick(weights, own)), *pick(weights, others)]

    all_x, tail, point = split(objective)
    evaluation = tail.evaluate(point)
    parts = [(all_x, tail, point) if batch is objective else split(batch) for _, batch in batches]
    x = tf.concat([inputs for inputs, _, _ in parts], axis=0)
    curvatures = [rest.curvature(at, kind) for _, rest, at in parts]
    kernel = tf.matmul(x, x, transpose_b=True) + float(layer.use_bias)

    descent, *other_descent = scaled(-1.0, evaluation.gradient)
    basis = [pick(start, own)] if shared_batch else [pick(start, own), backward(all_x, descent)]
    images = [forward(x, block) for block in basis]
    gram = tf.convert_to_tensor([[dot(u, v) for u in basis] for v in basis])
    unit, no_c = tf.eye(len(basis), dtype=x.dtype), tf.zeros_like(images[0])

    def complete(coordinates: Tensors) -> _Iterate:
        c, s = coordinates[:2]
        z = kernel @ c + tf.add_n([s[k] * image for k, image in enumerate(images)])
        t = tf.stack([dot(c, image) for image in images]) + tf.reduce_sum(gram * s, axis=1)
        return _Iterate(coordinates, z, t)

    def product(v: _Iterate) -> Tensors:
        tangents = tf.split(v.z, len(batches))
        terms = [
            scaled(share, curvature([z, *v.coordinates[2:]]))
            for (share, _), curvature, z in zip(batches, curvatures, tangents, strict=True)
        ]
        c, rest = tf.concat([term[0] for term in terms], axis=0), total([t[1:] for t in terms])
        return plus([c, zeros_like(v.t), *rest], v.coordinates, damping)

    def to_weights(v: _Iterate) -> Tensors:
        c, s, *rest = v.coordinates
        block = backward(x, c)
        for k, fixed in enumerate(basis):
            block = plus(block, fixed, s[k])
        placed = dict(zip(own + others, block + rest, strict=True))
        return [placed[i] for i in range(len(weights))]

    def line(v: _Iterate) -> Callable[[tf.Tensor | float], tf.Tensor]:
        z = v.z if shared_batch else forward(all_x, pick(to_weights(v), own))
        return lambda alpha: tail(plus(point, [z, *v.coordinates[2:]], alpha))

    b = [descent, 0 * unit[0]] if shared_batch else [no_c, unit[1]]
    return Space(
        evaluation,
        b=b + other_descent,
        start=_Iterate([no_c, unit[0], *pick(start, others)], images[0], gram[0]),
        product=product,
        precondition=complete,
        inner=lambda r, v: dot(r, [v.z, v.t, *v.coordinates[2:]]),
        to_weights=to_weights,
        line=line,
    )


def sample_space_pays(problem: Problem, layer: keras.layers.Dense, iterations: int) -> bool:
    """Compare the multiplications that the layer costs in each space."""
    examples = sum(batch_size(batch.network.x) for _, batch in problem.curvature_batches)
    inputs, units = layer.kernel.shape
    return examples * (inputs + iterations * units) < 2 * iterations * inputs * units
