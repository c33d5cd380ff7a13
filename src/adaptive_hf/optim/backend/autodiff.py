"""Products with the Jacobian and the Hessian of a function on nests of tensors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from adaptive_hf.optim.backend import graphs
from adaptive_hf.optim.vectors import Vector, zeros_like

LinearMap = Callable[[Vector], Vector]
Scalar = Callable[[Vector], tf.Tensor]
Function = Callable[[Vector], tuple[Vector, Any]]  # its outputs, and what is not differentiated


class Pullback(NamedTuple):
    outputs: Vector
    aux: Any
    vjp: LinearMap  # u → Jᵀ u


class Linearization(NamedTuple):
    outputs: Vector
    aux: Any
    jvp: LinearMap  # v → J v
    vjp: LinearMap  # u → Jᵀ u


def pullback(function: Function, point: Vector) -> Pullback:
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(point)
        outputs, aux = function(point)
        outputs = tf.nest.map_structure(tf.identity, outputs)  # a tape needs distinct targets

    def vjp(u: Vector) -> Vector:
        targets, cotangents = tf.nest.flatten(outputs), tf.nest.flatten(u)
        return dense(tape.gradient(targets, point, output_gradients=cotangents), like=point)

    return Pullback(outputs, aux, vjp)


def linearize(function: Function, point: Vector, forward_mode: bool = False) -> Linearization:
    """Record `function` once at `point`, for any number of products with its Jacobian.

    Forward mode cannot follow a loop, as in a recurrent layer. Without it, J v comes from
    differentiating the linear map u → Jᵀ u, which gives the same numbers.
    """
    outputs, aux, vjp = pullback(function, point)

    def accumulate(v: Vector) -> Vector:
        with tf.autodiff.ForwardAccumulator(point, v) as accumulator:
            results, _ = function(point)
        return dense(accumulator.jvp(results), like=results)

    if forward_mode:
        return Linearization(outputs, aux, accumulate, vjp)
    transposed = pullback(lambda u: (vjp(u), None), zeros_like(outputs))
    return Linearization(outputs, aux, transposed.vjp, vjp)


def gradient(function: Scalar, point: Vector) -> Vector:
    with tf.GradientTape() as tape:
        tape.watch(point)
        value = function(point)
    return dense(tape.gradient(value, point), like=point)


def hessian_product(function: Scalar, point: Vector, forward_mode: bool = False) -> LinearMap:
    """Return v → H v as the directional derivative of the gradient (Pearlmutter, 1994)."""

    def slope(at: Vector) -> tuple[Vector, None]:
        return gradient(function, at), None

    if forward_mode:
        return linearize(slope, point, forward_mode).jvp
    return pullback(slope, point).vjp  # H is symmetric, so Hᵀ v serves


def squares_product(function: Scalar, point: Vector) -> LinearMap:
    """Return v → Jᵀ J v, where J is the Jacobian of the residuals whose squares `function` sums."""

    def residuals(at: Vector) -> tuple[Vector, None]:
        return graphs.residuals(function(at)), None

    if tf.executing_eagerly():  # only a graph shows the squares
        return tf.function(lambda v: squares_product(function, point)(v), autograph=False)
    outputs, _, vjp = pullback(residuals, point)
    if not outputs:
        return zeros_like
    jvp = pullback(lambda u: (vjp(u), None), zeros_like(outputs)).vjp
    return lambda v: vjp(jvp(v))


def dense(derivatives: Any, like: Vector) -> Vector:
    """Turn what TensorFlow returns (None where nothing depends, slices for lookups) to tensors."""

    def convert(primal: tf.Tensor, derivative: Any) -> tf.Tensor:
        tensor = tf.zeros_like(primal) if derivative is None else tf.convert_to_tensor(derivative)
        tensor.set_shape(primal.shape)
        return tensor

    return tf.nest.map_structure(convert, like, derivatives)
