"""What can be read off the graph of a traced function."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import tensorflow as tf

from adaptive_hf.optim.vectors import Tensors

LOOPS = {"While", "StatelessWhile"}
LOOKUPS = {"GatherV2", "GatherNd"}
TRANSPOSITIONS = {"MatMul": ("transpose_a", "transpose_b"), "BatchMatMulV2": ("adj_x", "adj_y")}
# A sum of squares is still one after these.
SUMMING = {
    *("Add", "AddV2", "AddN", "Sub", "Sum", "Mean", "Mul", "RealDiv", "DivNoNan", "SelectV2"),
    *("Cast", "Identity", "Reshape", "Squeeze", "ExpandDims", "Pack", "ConcatV2", "StridedSlice"),
}


class Node(NamedTuple):
    kind: str
    name: str  # starts with the names of the layers around it
    nested: bool  # in a loop, a branch or a function


def nodes(graph: tf.Graph) -> list[Node]:
    definition = graph.as_graph_def()
    inner = (node for function in definition.library.function for node in function.node_def)
    return [
        *(Node(node.op, node.name, nested=False) for node in definition.node),
        *(Node(node.op, node.name, nested=True) for node in inner),
    ]


def depends(tensors: Tensors, on: Tensors, avoiding: tf.Tensor | None = None) -> bool:
    """Whether the graph has a path from any tensor in `on` to any of `tensors`."""
    sources = {tensor.op for tensor in on}
    blocked = None if avoiding is None else avoiding.op
    return any(op in sources for op in _upstream(tensors, through=lambda op: op is not blocked))


def is_in_current_graph(tensor: tf.Tensor) -> bool:
    """A tensor inside a loop or a branch is not, and cannot be read from outside."""
    return tf.executing_eagerly() or tensor.graph is tf.compat.v1.get_default_graph()


def residuals(total: tf.Tensor) -> Tensors:
    """Return the vectors r for which the squares that `total` sums amount to ½ Σ rᵀr."""
    ops = _upstream([total], through=lambda op: op.type in SUMMING and _base(op) is None)
    squares = [op for op in ops if _base(op) is not None]
    if not squares:
        return []
    coefficients = tf.gradients(total, [op.outputs[0] for op in squares])
    found = []
    for op, coefficient in zip(squares, coefficients, strict=True):
        if coefficient is not None:
            twice = coefficient * (1 if op.type == "L2Loss" else 2)
            base = _base(op) - op.inputs[1] if op.type == "SquaredDifference" else _base(op)
            found.append(tf.stop_gradient(tf.sqrt(tf.nn.relu(twice))) * base)
    return found


def products_with(weight: tf.Tensor, shape: tuple[int, int]) -> list[tuple[tf.Tensor, tf.Tensor]]:
    """Return X and X W for each product with the weight, read as a matrix W of this shape."""
    found = []
    for op in weight.consumers():
        if op.type in ("Identity", "Reshape") and op.inputs[0] is weight:
            found += products_with(op.outputs[0], shape)
        elif _multiplies_by(op, weight) and weight.shape == shape:
            found.append((op.inputs[0], op.outputs[0]))
    return found


def lookups_in_range(function: Callable[[], object]) -> tf.Tensor:
    """Trace `function`, and return whether each index that it looks up exists.

    XLA and GPUs answer a bad index with some other value, where a CPU's kernel raises.
    """
    graph = tf.compat.v1.get_default_graph()
    earlier = len(graph.get_operations())
    function()
    checks = [tf.constant(True)]
    for op in graph.get_operations()[earlier:]:
        if op.type in LOOKUPS:
            table, indices, *axis = op.inputs
            shape = tf.shape(table, indices.dtype)
            limit = shape[axis[0]] if axis else shape[: tf.shape(indices)[-1]]
            checks.append(tf.reduce_all((indices >= 0) & (indices < limit)))
    return tf.reduce_all(checks)


def _multiplies_by(op: tf.Operation, matrix: tf.Tensor) -> bool:
    is_product = op.type in TRANSPOSITIONS and op.inputs[1] is matrix
    return is_product and not any(map(op.get_attr, TRANSPOSITIONS[op.type]))


def _base(op: tf.Operation) -> tf.Tensor | None:
    """Return the first operand of an operation that squares."""
    squares = (
        op.type in ("Square", "SquaredDifference", "L2Loss")
        or (op.type == "Mul" and op.inputs[0] is op.inputs[1])
        or (op.type == "Pow" and _is_two(op.inputs[1]))
    )
    return op.inputs[0] if squares else None


def _is_two(exponent: tf.Tensor) -> bool:
    value = tf.get_static_value(exponent)
    return value is not None and bool((value == 2).all())


def _upstream(tensors: Tensors, through: Callable[[tf.Operation], bool]) -> Iterator[tf.Operation]:
    seen, pending = set(), [tensor.op for tensor in tensors]
    while pending:
        if (op := pending.pop()) not in seen:
            seen.add(op)
            yield op
            if through(op):
                pending += [tensor.op for tensor in op.inputs]
