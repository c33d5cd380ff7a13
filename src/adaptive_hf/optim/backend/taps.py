"""Look inside a forward pass, at what chosen layers read and write."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf


class Call(NamedTuple):
    inputs: tf.Tensor
    preactivation: tf.Tensor


@contextmanager
def tapped(layers: list[keras.Layer]) -> Iterator[dict[keras.Layer, list[Call]]]:
    """Keep every call of the given layers, which must each end in an activation."""
    calls: dict[keras.Layer, list[Call]] = defaultdict(list)

    def record(layer: keras.Layer, inputs: tf.Tensor, preactivation: tf.Tensor) -> tf.Tensor:
        calls[layer].append(Call(inputs, preactivation))
        return preactivation

    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(intercepted(layer, partial(record, layer)))
        yield calls


@contextmanager
def intercepted(
    layer: keras.Layer, hook: Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
) -> Iterator[None]:
    """Replace a layer's pre-activation z by `hook(inputs, z)`."""
    call, activation = layer.call, layer.activation

    def call_with_hook(inputs: tf.Tensor, *args: Any, **kwargs: Any) -> tf.Tensor:
        return activation(hook(inputs, call(inputs, *args, **kwargs)))

    with patched(layer, call=call_with_hook, activation=None):
        yield


@contextmanager
def arguments_recorded(layers: list[keras.Layer]) -> Iterator[dict[keras.Layer, Any]]:
    """Keep the arguments of each layer's latest call, in the order in which the calls end."""
    arguments: dict[keras.Layer, Any] = {}

    def record(layer: keras.Layer, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        outputs = call(*args, **kwargs)
        arguments[layer] = args, kwargs
        return outputs

    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(patched(layer, call=partial(record, layer, layer.call)))
        yield arguments


@contextmanager
def patched(layer: keras.Layer, **attributes: Any) -> Iterator[None]:
    """Set attributes for a while, past Keras's tracking."""
    own = vars(layer)
    previous = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own.update(previous)
