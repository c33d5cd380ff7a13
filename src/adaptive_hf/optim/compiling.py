"""Compile a function of a model with XLA where that is faster and possible."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf


class Compiled:
    """A `tf.function`, traced once per input shape, that always multiplies in full precision.

    With `fall_back`, a function that XLA rejects runs as a plain graph.
    """

    def __init__(self, function: Callable[..., Any], xla: bool, fall_back: bool = True) -> None:
        self._python, self._may_fall_back = function, xla and fall_back
        self.function = tf.function(function, jit_compile=xla, autograph=False)

    def __call__(self, *args: Any) -> Any:
        with _without_tensor_float():
            try:
                return self.function(*args)
            except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError):
                if not self._may_fall_back:
                    raise
            # XLA fails while it compiles, so nothing has run and nothing has changed.
            self.function, self._may_fall_back = tf.function(self._python, autograph=False), False
            return self.function(*args)


@contextmanager
def _without_tensor_float() -> Iterator[None]:
    """A GPU's default TF32 products keep 10 bits, too few for CG."""
    previous = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(previous)
