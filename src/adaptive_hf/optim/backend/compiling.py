"""Run a function with exact derivatives and products: eagerly, as a graph, or under XLA."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import tensorflow as tf

from adaptive_hf.optim.backend import derivatives, draws
from adaptive_hf.optim.backend.tensorflow_internals import (
    gradients_replaced,
    random_kernels_replaced,
)


class Compiled:
    """A `tf.function` that is traced once for each input shape, or with `any_shape` for all."""

    def __init__(self, function: Callable[..., Any], xla: bool, any_shape: bool = False) -> None:
        # TensorFlow would count the traces of all closures of one function together, and warn.
        traced = partial(_call_exactly, function, xla)
        self.function = tf.function(
            traced, jit_compile=xla, reduce_retracing=any_shape, autograph=False
        )

    def __call__(self, *args: Any) -> Any:
        with _without_tensor_float():
            return self.function(*args)


@contextmanager
def exactly(xla: bool = False) -> Iterator[None]:
    """Put our substitutes in place for as long as operations are being recorded or run."""
    gradients = derivatives.ON_EVERY_ROUTE | (derivatives.UNDER_XLA if xla else {})
    with (
        gradients_replaced(gradients),
        random_kernels_replaced(draws.UNDER_XLA if xla else {}),
        _without_tensor_float(),
    ):
        yield


def _call_exactly(function: Callable[..., Any], xla: bool, *args: Any) -> Any:
    with exactly(xla):
        return function(*args)


@contextmanager
def _without_tensor_float() -> Iterator[None]:
    """A GPU's default TF32 products keep 10 bits, too few for CG."""
    previous = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(previous)
