"""Noise on a network's outputs whose covariance is the loss's Hessian H_L."""

import tensorflow as tf

from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.vectors import Vector


def signs(like: Vector, seed: tf.Tensor, stream: int = 0) -> Vector:
    """Return ±1 at random. Each tensor has its own stream of draws, counted from `stream`."""

    def draw(i: int, part: tf.Tensor) -> tf.Tensor:
        coins = tf.random.stateless_uniform(tf.shape(part), tf.stack([seed, i]), 0, 2, tf.int32)
        return tf.cast(2 * coins - 1, part.dtype)

    parts = [draw(i, part) for i, part in enumerate(tf.nest.flatten(like), stream)]
    return tf.nest.pack_sequence_as(like, parts)


def hessian_root(loss_hessian: LinearMap, outputs: Vector) -> LinearMap:
    """Return ε → L ε with L Lᵀ = H_L, for H_L = diag(r) + c (diag(p) − p pᵀ) on each last axis.

    Here p is the softmax of the outputs. That form covers element-wise losses (c = 0) and softmax
    cross-entropy (r = 0), however weighted or masked. Two products with H_L give r and c, so the
    loss need not be known; any other is fitted to this form.
    """
    row_sums = loss_hessian(tf.nest.map_structure(tf.ones_like, outputs))
    peaks = tf.nest.map_structure(_peak, outputs)
    peak_columns = loss_hessian(peaks)
    return lambda noise: tf.nest.map_structure(
        _scale, noise, outputs, row_sums, peaks, peak_columns
    )


def _scale(
    noise: tf.Tensor, output: tf.Tensor, row_sum: tf.Tensor, peak: tf.Tensor, peak_column: tf.Tensor
) -> tf.Tensor:
    elementwise = tf.sqrt(tf.nn.relu(row_sum)) * noise
    if not output.shape.rank:
        return elementwise
    p, others = tf.nn.softmax(output), 1 - peak
    # Off its diagonal, the likeliest class's column is −c p_peak p.
    c = tf.math.divide_no_nan(-_sum(peak_column * others), _sum(p * peak) * _sum(p * others))
    weighted = tf.sqrt(tf.nn.relu(c) * p) * noise
    return elementwise + weighted - p * _sum(weighted)


def _peak(output: tf.Tensor) -> tf.Tensor:
    """Mark the largest entry on the last axis."""
    if not output.shape.rank:
        return tf.ones_like(output)
    return tf.one_hot(tf.argmax(output, -1), tf.shape(output)[-1], dtype=output.dtype)


def _sum(t: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(t, axis=-1, keepdims=True)
