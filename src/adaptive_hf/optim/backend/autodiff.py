"""Products with the Jacobian and the Hessian of a function on lists of tensors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from adaptive_hf.optim.vectors import Tensors, zeros_like

LinearMap = Callable[[Tensors], Tensors]
Scalar = Callable[[Tensors], tf.Tensor]


class Linearization(NamedTuple):
    outputs: Tensors
    aux: Any  # whatever else the function returned; not differentiated
    jvp: LinearMap  # v → J v
    vjp: LinearMap  # u → Jᵀ u


def linearize(
    function: Callable[[Tensors], tuple[Tensors, Any]], point: Tensors, forward_mode: bool
) -> Linearization:
    """Record `function` once at `point`, for any number of products with its Jacobian.

    Forward mode cannot follow a loop, as in a recurrent layer. Without it, J v comes from
    differentiating the linear map u → Jᵀ u, which gives the same numbers.
    """
    outputs, aux, vjp = pullback(function, point)

    def accumulate(v: Tensors) -> Tensors:
        with tf.autodiff.ForwardAccumulator(point, v) as accumulator:
            results, _ = function(point)
        return _dense(accumulator.jvp(results), like=results)

    if forward_mode:
        return Linearization(outputs, aux, accumulate, vjp)
    _, _, transpose = pullback(lambda u: (vjp(u), None), zeros_like(outputs))
    return Linearization(outputs, aux, transpose, vjp)


def gradient(function: Scalar, point: Tensors) -> tuple[tf.Tensor, Tensors]:
    """Return the function's value and gradient."""
    with tf.GradientTape() as tape:
        tape.watch(point)
        value = function(point)
    return value, _dense(tape.gradient(value, point), like=point)


def hessian_product(function: Scalar, point: Tensors, forward_mode: bool) -> LinearMap:
    """Return v → H v as the directional derivative of the gradient (Pearlmutter, 1994)."""

    def slope(at: Tensors) -> tuple[Tensors, None]:
        return gradient(function, at)[1], None

    if forward_mode:
        return linearize(slope, point, forward_mode).jvp
    return pullback(slope, point)[2]  # H is symmetric, so Hᵀ v serves


def pullback(
    function: Callable[[Tensors], tuple[Tensors, Any]], point: Tensors
) -> tuple[Tensors, Any, LinearMap]:
    """Return the function's outputs, its `aux`, and u → Jᵀ u."""
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(point)
        outputs, aux = function(point)
        outputs = [tf.identity(output) for output in outputs]  # a tape needs distinct targets

    def vjp(u: Tensors) -> Tensors:
        return _dense(tape.gradient(outputs, point, output_gradients=u), like=point)

    return outputs, aux, vjp


def _dense(derivatives: list[Any], like: Tensors) -> Tensors:
    """Turn what TensorFlow returns (None where nothing depends, slices for lookups) to tensors."""
    tensors = []
    for derivative, primal in zip(derivatives, like, strict=True):
        tensor = tf.zeros_like(primal) if derivative is None else tf.convert_to_tensor(derivative)
        tensor.set_shape(primal.shape)
        tensors.append(tensor)
    return tensors
