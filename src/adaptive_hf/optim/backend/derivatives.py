"""Derivatives that TensorFlow lacks, or that XLA gets wrong."""

import itertools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from adaptive_hf.optim.backend.tensorflow_internals import Substitutes, xla_dynamic_update_slice

ALIGNMENT = ("align_corners", "half_pixel_centers")


def _resize_again(resize: Callable[..., tf.Tensor]) -> Callable[..., Any]:
    """Resizing is linear, so the transpose of its gradient is the resizing itself."""

    def gradient(op: tf.Operation, u: tf.Tensor) -> tuple[tf.Tensor, None]:
        resized = op.inputs[0]
        alignment = {name: op.get_attr(name) for name in ALIGNMENT}
        again = resize(images=u, size=tf.shape(resized)[1:3], **alignment)
        return tf.cast(again, resized.dtype), None

    return gradient


def _bilinear_gradient(op: tf.Operation, u: tf.Tensor) -> tuple[tf.Tensor, None]:
    """A tape forgets the operands of this resizing's gradient, so it has to be replaced whole."""
    images, size = op.inputs[0], tf.shape(u)[1:3]
    alignment = {name: op.get_attr(name) for name in ALIGNMENT}

    @tf.custom_gradient
    def transposed(u: tf.Tensor) -> Any:
        pulled = tf.raw_ops.ResizeBilinearGrad(grads=u, original_image=images, **alignment)
        return pulled, lambda v: tf.raw_ops.ResizeBilinear(images=v, size=size, **alignment)

    return transposed(u), None


def _scale_and_translate_again(op: tf.Operation, u: tf.Tensor) -> list[tf.Tensor | None]:
    resized, _, scale, translation = op.inputs
    again = tf.raw_ops.ScaleAndTranslate(
        images=u,
        size=tf.shape(resized)[1:3],
        scale=scale,
        translation=translation,
        kernel_type=op.get_attr("kernel_type"),
        antialias=op.get_attr("antialias"),
    )
    return [again, None, None, None]


def _update_slice_gradient(op: tf.Operation, u: tf.Tensor) -> list[tf.Tensor | None]:
    _, update, start = op.inputs
    outside = xla_dynamic_update_slice(u, tf.zeros_like(update), start)
    return [outside, tf.slice(u, start, tf.shape(update, start.dtype)), None]


def _max_pool_gradient(op: tf.Operation, u: tf.Tensor) -> tf.Tensor:
    """Send each window's gradient to its first largest entry, by slices alone.

    XLA's own has no deterministic kernel, and its derivative compares only 16 bits of each entry.
    """
    window, strides = op.get_attr("ksize"), tf.constant(op.get_attr("strides"))
    shape = tf.shape(op.inputs[0])
    reach = (tf.shape(u) - 1) * strides + 1  # from the first window's corner to the last one's
    padding = _pool_padding(op, missing=tf.maximum(reach + window - 1 - shape, 0))
    padded = tf.pad(op.inputs[0], padding, constant_values=u.dtype.min)
    places = [
        {"begin": tf.constant(offset), "end": reach + offset, "strides": strides}
        for offset in itertools.product(*map(range, window))
    ]
    winner = tf.argmax([tf.strided_slice(padded, **place) for place in places], 0, tf.int32)
    parts = [
        tf.raw_ops.StridedSliceGrad(
            shape=tf.shape(padded), dy=u * tf.cast(tf.equal(winner, i), u.dtype), **place
        )
        for i, place in enumerate(places)
    ]
    return tf.strided_slice(tf.add_n(parts), padding[:, 0], padding[:, 0] + shape)


def _pool_padding(op: tf.Operation, missing: tf.Tensor) -> tf.Tensor:
    if op.get_attr("padding") == b"EXPLICIT":
        return tf.reshape(op.get_attr("explicit_paddings"), (-1, 2))
    return tf.stack([missing // 2, missing - missing // 2], axis=1)


ON_EVERY_ROUTE: Substitutes = {
    "ResizeBilinear": _bilinear_gradient,
    "ResizeBicubicGrad": _resize_again(tf.raw_ops.ResizeBicubic),
    "ResizeNearestNeighborGrad": _resize_again(tf.raw_ops.ResizeNearestNeighbor),
    "ScaleAndTranslateGrad": _scale_and_translate_again,
}
UNDER_XLA: Substitutes = {
    "XlaDynamicUpdateSlice": _update_slice_gradient,
    "MaxPool": _max_pool_gradient,
    "MaxPool3D": _max_pool_gradient,
}
