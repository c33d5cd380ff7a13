"""Compile a function of a model with XLA where that is faster and possible."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.layers import all_layers, convolves_on_cpu, on_cpu
from adaptive_hf.optim.model.network import Network, batch_size
from adaptive_hf.optim.vectors import read

LARGE_PRODUCT = 2.5e8  # multiplications; the two routes tie at about half of this


def suits_xla(network: Network, second_order: bool = True) -> bool:
    """XLA is the faster route, with three exceptions.

    On a CPU, oneDNN's convolutions are several times faster. It also takes a large Dense layer's
    gradient sooner, which is half of a step without CG. And the second derivative of a loop makes
    XLA treat the data as constants, so it would compile again for every batch.
    """
    if convolves_on_cpu(network.model):
        return False
    return not (_has_loop(network) if second_order else _has_large_product_on_cpu(network))


def _has_large_product_on_cpu(network: Network) -> bool:
    dense = [it for it in all_layers(network.model) if isinstance(it, keras.layers.Dense)]
    largest = max((layer.count_params() for layer in dense if layer.built), default=0)
    return on_cpu() and batch_size(network.x) * largest >= LARGE_PRODUCT


def _has_loop(network: Network) -> bool:
    forward = tf.function(lambda: network(read(network.variables))[0], autograph=False)
    graph = forward.get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for nested in graph.library.function for node in nested.node_def)]
    return any(node.op in ("While", "StatelessWhile") for node in nodes)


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
