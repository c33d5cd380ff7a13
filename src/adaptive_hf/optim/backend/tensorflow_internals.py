"""Every private TensorFlow name that the library needs, each with the reason.

tests/optim/test_backend.py fails when one of them goes away.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice
from tensorflow.python.eager import context, record
from tensorflow.python.framework import ops
from tensorflow.python.ops import gen_stateless_random_ops_v2

__all__ = ["xla_dynamic_update_slice"]  # what a slice's gradient is under XLA

Substitutes = dict[str, Callable[..., Any]]


@contextmanager
def gradients_replaced(gradients: Substitutes) -> Iterator[None]:
    """`tf.RegisterGradient` refuses a name that is taken, and would last for the whole program."""
    entries = {name: {"type": function, "location": None} for name, function in gradients.items()}
    registry = ops._gradient_registry._registry
    previous = {name: registry[name] for name in entries if name in registry}
    registry.update(entries)
    try:
        yield
    finally:
        for name in entries:
            del registry[name]
        registry.update(previous)


@contextmanager
def random_kernels_replaced(kernels: Substitutes) -> Iterator[None]:
    """Every seeded draw of Keras and TensorFlow ends in one of this module's functions."""
    with ExitStack() as stack:
        for name, function in kernels.items():
            stack.enter_context(mock.patch.object(gen_stateless_random_ops_v2, name, function))
        yield


def call_unchecked(function: Any, tensors: list[Any]) -> Any:
    """Matching the arguments of a concrete function takes as long as a small curvature product."""
    captured, runtime = function.captured_inputs, context.context()
    if not runtime.executing_eagerly() or record.could_possibly_record():
        return function._call_flat(tensors, captured)
    return runtime.call_function(function.name, [*tensors, *captured], len(function.outputs))


def drop_ordering(graph: Any) -> None:
    """Gradients make some pure operations wait for others, only to save memory."""
    for op in graph.get_operations():
        if op.control_inputs and not any(it.op_def.is_stateful for it in (op, *op.control_inputs)):
            op._remove_all_control_inputs()
