"""Losses that are not convex in the outputs, such as a likelihood with a learnt scale.

Their H_L makes G indefinite, and the solution of a system with it may point uphill.
"""

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Vector, dot, total

PROBES = 8
ROUNDING = 1e-4  # a share of H_L's size


def is_indefinite(objective: Objective) -> bool:
    """Look for a u with uᵀH_L u < 0: draw one, and keep the rows that curve down. Runs eagerly."""
    outputs, effects = objective.network(objective.weights)
    loss_hessian = autodiff.hessian_product(
        lambda at: objective.output_loss(at, effects, objective.weights)[0], outputs
    )
    for probe in range(PROBES):
        u = tf.nest.map_structure(
            lambda part, seed=(probe, 1): tf.random.stateless_normal(
                part.shape, seed, dtype=part.dtype
            ),
            outputs,
        )
        terms = tf.nest.map_structure(tf.multiply, u, loss_hessian(u))
        downward = tf.nest.map_structure(_rows_below_zero, u, terms)
        size = tf.add_n([tf.reduce_sum(tf.abs(part)) for part in tf.nest.flatten(terms)])
        if dot(downward, loss_hessian(downward)) < -ROUNDING * size:
            return True
    return False


def absolute_diagonal(loss_hessian: LinearMap, outputs: Vector) -> LinearMap:
    """Return u → |diag H_L| u. It is exact for up to PROBES outputs that one example couples."""
    widths = [part.shape[-1] or PROBES for part in tf.nest.flatten(outputs) if part.shape.rank]
    period = min(max(widths, default=1), PROBES)
    combs = [
        tf.nest.map_structure(lambda part, i=i: _comb(part, i, period), outputs)
        for i in range(period)
    ]
    diagonal = total([tf.nest.map_structure(tf.multiply, it, loss_hessian(it)) for it in combs])
    return lambda u: tf.nest.map_structure(lambda d, part: tf.abs(d) * part, diagonal, u)


def _rows_below_zero(u: tf.Tensor, terms: tf.Tensor) -> tf.Tensor:
    sums = tf.reduce_sum(terms, axis=-1, keepdims=True) if terms.shape.rank else terms
    return u * tf.cast(sums < 0, u.dtype)


def _comb(like: tf.Tensor, start: int, period: int) -> tf.Tensor:
    """Mark every `period`th entry of the last axis."""
    if not like.shape.rank:
        return tf.zeros_like(like)
    marked = tf.range(tf.shape(like)[-1]) % period == start
    return tf.cast(marked, like.dtype) * tf.ones_like(like)
