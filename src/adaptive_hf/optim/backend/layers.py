"""What the optimizers need to know about a model's layers."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import all_layers

_CONVOLUTIONAL = ("Conv", "Pooling")
LONGEST_UNROLLED = 100  # time steps; tracing takes longer with each


def describe(layers: list[keras.Layer]) -> str:
    return ", ".join(f"{layer.name!r} ({type(layer).__name__})" for layer in layers)


def custom_layers(model: keras.Model) -> list[keras.Layer]:
    """Return the layers that run code of the user's."""
    return [
        layer
        for layer in all_layers(model)
        if not type(layer).__module__.startswith("keras.") or isinstance(layer, keras.layers.Lambda)
    ]


def convolves_on_cpu(model: keras.Model) -> bool:
    names = [type(layer).__name__ for layer in all_layers(model)]
    convolutional = any(word in name for name in names for word in _CONVOLUTIONAL)
    return convolutional and on_cpu()


def on_cpu() -> bool:
    return not tf.config.list_logical_devices("GPU")


@contextmanager
def without_cudnn(model: keras.Model) -> Iterator[None]:
    """cuDNN's fused recurrent kernels have no second derivative."""
    fused = {layer: layer.use_cudnn for layer in all_layers(model) if hasattr(layer, "use_cudnn")}
    for layer in fused:
        layer.use_cudnn = False
    try:
        yield
    finally:
        for layer, setting in fused.items():
            layer.use_cudnn = setting


@contextmanager
def unrolled(model: keras.Model) -> Iterator[None]:
    """Write out short recurrences: differentiating a loop twice makes it three times slower."""

    def inner_loop(layer: keras.layers.RNN, sequences: Any, *args: Any, **kwargs: Any) -> Any:
        length = keras.tree.flatten(sequences)[0].shape[1]
        layer.unroll = length is not None and 1 < length <= LONGEST_UNROLLED
        return type(layer).inner_loop(layer, sequences, *args, **kwargs)

    looping = [it for it in all_layers(model) if isinstance(it, keras.layers.RNN) and not it.unroll]
    for layer in looping:
        vars(layer)["inner_loop"] = partial(inner_loop, layer)
    try:
        yield
    finally:
        for layer in looping:
            layer.unroll = False
            del vars(layer)["inner_loop"]


def is_plain(layer: keras.Layer, *kinds: type) -> bool:
    """Whether the layer is exactly one of `kinds`, with its kernel and bias both in training."""
    return (
        type(layer) in kinds
        and not layer.lora_enabled
        and len(layer.trainable_variables) == 1 + layer.use_bias
    )
