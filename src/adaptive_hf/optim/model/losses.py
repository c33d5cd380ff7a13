"""Keras losses that keep the model's precision, and refuse to broadcast."""

import copy
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend.keras_internals import (
    CompileLoss,
    LossFunctionWrapper,
    set_loss_dtype,
)

TARGETS_OF_ANOTHER_SHAPE = ("sparse", "generalized", "ctc", "circle")  # in the names of losses


class TotalLoss(CompileLoss):
    """L(y, f), from whatever `Model.compile` takes as `loss` and `loss_weights`."""

    def __init__(self, model: keras.Model, loss: Any, loss_weights: Any = None) -> None:
        checked = keras.tree.map_structure(lambda part: part and _CheckedLoss(part), loss)
        super().__init__(checked, loss_weights, output_names=getattr(model, "output_names", None))

    def __call__(self, y: Any, predictions: Any, sample_weight: Any = None) -> tf.Tensor:
        set_loss_dtype(self, _precision(predictions))
        return super().__call__(y, predictions, sample_weight)


class _CheckedLoss(keras.losses.Loss):
    def __init__(self, identifier: Any) -> None:
        loss = keras.losses.get(identifier)
        function = getattr(loss, "fn", loss)
        name = getattr(function, "__name__", type(function).__name__)
        from_keras = getattr(function, "__module__", "").startswith("keras.")
        self.elementwise = from_keras and not any(it in name for it in TARGETS_OF_ANOTHER_SHAPE)
        if isinstance(loss, keras.losses.Loss):
            self.loss = copy.copy(loss)
        else:
            self.loss = LossFunctionWrapper(loss, name=name.strip("<>"))
        super().__init__(name=self.loss.name)

    def __call__(self, y: Any, predictions: Any, sample_weight: Any = None) -> tf.Tensor:
        if self.elementwise:
            y = self._shaped_like(predictions, y)
        set_loss_dtype(self.loss, _precision(predictions))
        return self.loss(y, predictions, sample_weight)

    def _shaped_like(self, predictions: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        given, extra_axes = y.shape, len(y.shape) - len(predictions.shape)
        if extra_axes == -1:
            y = y[..., None]  # Keras would squeeze the predictions, and lose their logits
        elif extra_axes == 1 and given[-1] == 1:
            y = y[..., 0]
        if not tf.TensorShape(predictions.shape).is_compatible_with(y.shape):
            raise UnsupportedError(
                f"The loss {self.name!r} needs targets shaped like the model's output, "
                f"{predictions.shape}, but got {given}."
            )
        return y


def _precision(predictions: Any) -> str:
    parts = [part for part in keras.tree.flatten(predictions) if part is not None]
    return "float64" if any(part.dtype == "float64" for part in parts) else "float32"
