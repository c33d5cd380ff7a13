"""Random numbers under XLA that equal plain TensorFlow's for the same seed.

Both draw the same bits, but XLA makes other floats of them. A Dropout mask would then depend on
the route, and neither Keras nor the plain route could vouch for a compiled step.
"""

import math
from typing import Any

import tensorflow as tf

from adaptive_hf.optim.backend.tensorflow_internals import Substitutes

SMALLEST_UNIFORM = 1e-7  # keeps the logarithm finite, as in TensorFlow's kernel


def _uniform(shape: tf.Tensor, dtype: tf.DType, **generator: Any) -> tf.Tensor:
    return tf.reshape(_unit_interval(tf.reduce_prod(shape), dtype, generator), shape)


def _normal(shape: tf.Tensor, dtype: tf.DType, **generator: Any) -> tf.Tensor:
    """Box and Muller's transform, of each pair of uniform numbers."""
    count = tf.reduce_prod(shape)
    pairs = tf.reshape(_unit_interval(count + count % 2, dtype, generator), (-1, 2))
    radius = tf.sqrt(-2 * tf.math.log(tf.maximum(pairs[:, :1], SMALLEST_UNIFORM)))
    angle = 2 * math.pi * pairs[:, 1:]
    normals = radius * tf.concat([tf.sin(angle), tf.cos(angle)], axis=1)
    return tf.reshape(tf.reshape(normals, [-1])[:count], shape)


def _unit_interval(count: tf.Tensor, dtype: tf.DType, generator: dict[str, Any]) -> tf.Tensor:
    """Use the low 23 bits of one word, or for float64 the low 52 of two, as a binary fraction."""
    wide = dtype == tf.float64
    words = tf.raw_ops.StatelessRandomUniformFullIntV2(
        shape=[count * (1 + wide)], dtype=tf.uint32, **generator
    )
    if not wide:
        return tf.cast(tf.cast(words % 2**23, tf.float32) / 2**23, dtype)
    high, low = tf.cast(words[::2] % 2**20, dtype), tf.cast(words[1::2], dtype)
    return (high * 2**32 + low) / 2**52


UNDER_XLA: Substitutes = {
    "stateless_random_uniform_v2": _uniform,
    "stateless_random_normal_v2": _normal,
}
