"""Lay the parts of a vector end to end, as dense linear algebra wants them."""

import math
from typing import Any

import tensorflow as tf

from adaptive_hf.optim.vectors import Tensors


def length(parts: list[Any]) -> int:
    return sum(math.prod(part.shape) for part in parts)


def flatten(parts: Tensors, dtype: tf.DType = tf.float64) -> tf.Tensor:
    return tf.cast(tf.concat([tf.reshape(part, [-1]) for part in parts], axis=0), dtype)


def unflatten(flat: tf.Tensor, like: Tensors) -> Tensors:
    pieces = tf.split(tf.cast(flat, like[0].dtype), [length([part]) for part in like])
    return [tf.reshape(piece, part.shape) for piece, part in zip(pieces, like, strict=True)]
