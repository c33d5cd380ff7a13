"""Arithmetic on vectors that are stored as nests of tensors."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

Tensors = list[tf.Tensor]
Vector = Any  # any structure that tf.nest can map over
NewVariable = Callable[..., Any]  # (shape, initial value or initializer) → a Keras variable


def dot(u: Vector, v: Vector) -> tf.Tensor:
    pairs = zip(tf.nest.flatten(u), tf.nest.flatten(v), strict=True)
    return tf.add_n([tf.reduce_sum(a * b) for a, b in pairs])


def scaled(factor: tf.Tensor | float, v: Vector) -> Vector:
    return tf.nest.map_structure(lambda part: factor * part, v)


def plus(u: Vector, v: Vector, times: tf.Tensor | float = 1.0) -> Vector:
    """Return u + times·v."""
    return tf.nest.map_structure(lambda a, b: a + times * b, u, v)


def total(vectors: list[Vector]) -> Vector:
    return tf.nest.map_structure(lambda *parts: tf.add_n(parts), *vectors)


def zeros_like(v: Vector) -> Vector:
    return tf.nest.map_structure(tf.zeros_like, v)


def largest_entry(v: Vector) -> tf.Tensor:
    return tf.reduce_max([tf.reduce_max(tf.abs(part)) for part in tf.nest.flatten(v)])


def all_finite(v: Vector) -> tf.Tensor:
    return tf.reduce_all([tf.reduce_all(tf.math.is_finite(part)) for part in tf.nest.flatten(v)])


def read(variables: list[Any]) -> Tensors:
    return [tf.convert_to_tensor(variable) for variable in variables]


def assign(variables: list[Any], values: Tensors) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def setting(variable: Any) -> float:
    """Return a scalar variable as the number that was typed: 0.95, not 0.949999988."""
    return float(str(variable.numpy()))
