"""The Hessian-free solve as one would write it by hand in JAX. Needs only JAX."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp


def mlp(weights: list, x: jax.Array) -> jax.Array:
    *hidden, last = zip(weights[::2], weights[1::2], strict=True)
    for kernel, bias in hidden:
        x = jax.nn.relu(x @ kernel + bias)
    return x @ last[0] + last[1]


def cnn(weights: list, x: jax.Array) -> jax.Array:
    for kernel, bias in (weights[0:2], weights[2:4]):
        layout = ("NHWC", "HWIO", "NHWC")
        x = jax.lax.conv_general_dilated(x, kernel, (1, 1), "VALID", dimension_numbers=layout)
        window = (1, 2, 2, 1)
        x = jax.lax.reduce_window(
            jax.nn.relu(x + bias), -jnp.inf, jax.lax.max, window, window, "VALID"
        )
    return mlp(weights[4:], x.reshape(len(x), -1))


def lstm(weights: list, x: jax.Array) -> jax.Array:
    kernel, recurrent, bias = weights[:3]

    def cell(state: Any, inputs: jax.Array) -> Any:
        h, c = state
        i, f, g, o = jnp.split(inputs @ kernel + h @ recurrent + bias, 4, axis=1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

    zeros = jnp.zeros((len(x), len(recurrent)))
    (h, _), _ = jax.lax.scan(cell, (zeros, zeros), x.swapaxes(0, 1))
    return mlp(weights[3:], h)


def linearize(
    network: Callable, weights: list, x: jax.Array, y: jax.Array
) -> tuple[list, Callable]:
    """Return −∇h and v → G v, for softmax cross-entropy."""
    logits, jvp = jax.linearize(lambda w: network(w, x), weights)
    vjp = jax.linear_transpose(jvp, weights)
    p = jax.nn.softmax(logits)

    def gauss_newton(v: list) -> list:
        u = jvp(v)
        return vjp(p * (u - jnp.sum(p * u, axis=1, keepdims=True)) / len(x))[0]

    return vjp((jax.nn.one_hot(y, p.shape[1]) - p) / len(x))[0], gauss_newton


@partial(jax.jit, static_argnames="network")
def product(network: Callable, weights: list, x: jax.Array, y: jax.Array, v: list) -> list:
    return linearize(network, weights, x, y)[1](v)


@partial(jax.jit, static_argnames=("network", "iterations"))
def solve(
    network: Callable, weights: list, x: jax.Array, y: jax.Array, damping: float, iterations: int
) -> list:
    """Return δ after `iterations` of CG on (G + λI) δ = −∇h."""
    with jax.default_matmul_precision("float32"):
        descent, gauss_newton = linearize(network, weights, x, y)

        def damped(v: list) -> list:
            return [g + damping * part for g, part in zip(gauss_newton(v), v, strict=True)]

        return jax.scipy.sparse.linalg.cg(damped, descent, tol=0.0, maxiter=iterations)[0]
