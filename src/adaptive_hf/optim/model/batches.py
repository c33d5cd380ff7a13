"""Batches as Keras passes them: nests of dense, sparse or ragged tensors, and None."""

from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend.keras_internals import is_scipy_sparse, scipy_sparse_to_tf_sparse


def as_tensors(data: Any) -> Any:
    def convert(part: Any) -> Any:
        if part is None or isinstance(part, tf.experimental.Optional):
            return None
        if is_scipy_sparse(part):
            return scipy_sparse_to_tf_sparse(part)
        return part if tf.is_tensor(part) else tf.convert_to_tensor(part)

    return keras.tree.map_structure(convert, data)


def shapes(data: Any) -> tuple[tuple[int | None, ...], ...]:
    return tuple(tuple(part.shape) for part in _parts(data))


def batch_size(data: Any) -> Any:
    """Return an int, or a tensor in a function that was traced for any size."""
    first = _parts(data)[0]
    return tf.shape(first)[0] if first.shape[0] is None else first.shape[0]


def rows(data: Any, start: Any, stop: Any) -> Any:
    def take(part: Any) -> Any:
        if not isinstance(part, tf.SparseTensor):
            return None if part is None else part[start:stop]
        begin = tf.one_hot(0, part.shape.rank, tf.cast(start, tf.int64), dtype=tf.int64)
        size = tf.concat([[tf.cast(stop - start, tf.int64)], part.dense_shape[1:]], axis=0)
        taken = tf.sparse.slice(part, begin, size)
        taken.set_shape([None, *part.shape[1:]])
        return taken

    return keras.tree.map_structure(take, data)


def check_one_row_per_example(data: Any, option: str) -> None:
    lengths = {shape[0] if shape else 0 for shape in shapes(data)}
    if len(lengths) > 1:
        raise UnsupportedError(
            f"{option} takes some rows of every input, output and target, so all must have one "
            f"row for each example. These have {sorted(lengths, key=str)} rows."
        )


def first_not_finite(data: Any) -> str | None:
    """Name the part of an (x, y, sample_weight) batch that holds NaN or infinity."""
    parts = keras.utils.unpack_x_y_sample_weight(data)
    for name, part in zip(("inputs", "targets", "sample weights"), parts, strict=True):
        tensors = tf.nest.flatten(_parts(part), expand_composites=True)
        if any(t.dtype.is_floating and not tf.reduce_all(tf.math.is_finite(t)) for t in tensors):
            return name
    return None


def _parts(data: Any) -> list[Any]:
    return [part for part in keras.tree.flatten(data) if part is not None]
