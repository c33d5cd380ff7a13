"""Split a function f(fixed, v), so that all its work on `fixed` alone is done once for every v."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled, exactly
from adaptive_hf.optim.backend.layers import on_cpu
from adaptive_hf.optim.backend.tensorflow_internals import call_unchecked, drop_ordering
from adaptive_hf.optim.vectors import Tensors

Product = Callable[[Any, Tensors], Tensors]  # f
Bound = Callable[[Tensors], Tensors]  # v → f(fixed, v)


class Staged:
    """Call it with a `fixed` shaped like the first, to get v → f(fixed, v)."""

    def __init__(self, function: Product, fixed: Any, v: Tensors, xla: bool) -> None:
        count = len(_tensors(fixed))

        def of_tensors(*tensors: tf.Tensor) -> Tensors:
            return function(_with_tensors(fixed, tensors[:count]), list(tensors[count:]))

        with exactly():
            whole = tf.compat.v1.wrap_function(of_tensors, _specs([*_tensors(fixed), *v]))
        drop_ordering(whole.graph)
        given, varying = whole.inputs[:count], whole.inputs[count : count + len(v)]
        shared = _handed_over(whole.graph, given, varying)
        self._first: Any = whole.prune(given, shared) if shared else lambda *_: []
        second = whole.prune([*given, *shared, *varying], list(whole.outputs))
        self._second = Compiled(second, xla).function.get_concrete_function(
            *_specs([*given, *shared, *varying])
        )

    def __call__(self, fixed: Any) -> Bound:
        given = _tensors(fixed)
        with exactly():
            kept = [*given, *self._first(*given)]

        def bound(v: Tensors) -> Tensors:
            return call_unchecked(self._second, [*kept, *v])

        return bound if on_cpu() else exactly()(bound)  # only TF32 is decided this late


def _handed_over(graph: tf.Graph, given: Tensors, varying: Tensors) -> Tensors:
    """Return what is computed from `given` alone, and then meets something that varies.

    Integers stay behind, since they are mostly shapes, which XLA must know when it compiles.
    """
    sources = {tensor.op for tensor in given}
    from_given, varies = set(sources), {tensor.op for tensor in varying}
    found: dict[str, tf.Tensor] = {}
    for op in graph.get_operations():  # inputs come before their consumers
        producers = [*(tensor.op for tensor in op.inputs), *op.control_inputs]
        if not varies.isdisjoint(producers):
            varies.add(op)
            found |= {
                it.name: it for it in op.inputs if it.op in from_given and it.op not in sources
            }
        elif not from_given.isdisjoint(producers) and op.type != "ZerosLike":
            from_given.add(op)
    return [it for it in found.values() if it.dtype.is_floating or it.dtype.is_bool]


def _tensors(nest: Any) -> Tensors:
    return [part for part in tf.nest.flatten(nest, expand_composites=True) if part is not None]


def _with_tensors(nest: Any, tensors: Any) -> Any:
    remaining = iter(tensors)
    return tf.nest.map_structure(
        lambda part: None if part is None else next(remaining), nest, expand_composites=True
    )


def _specs(tensors: Tensors) -> list[tf.TensorSpec]:
    return [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in tensors]
