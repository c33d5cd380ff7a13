"""Keras losses as pure functions in the model's precision."""

import copy
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras.src.losses.losses import LossFunctionWrapper
from keras.src.trainers.compile_utils import CompileLoss

LossFunction = Callable[[Any, Any, Any], tf.Tensor]  # (targets, predictions, sample weights)


def loss_function(model: keras.Model, loss: Any, loss_weights: Any = None) -> LossFunction:
    """Accept whatever `Model.compile` takes as `loss` and `loss_weights`."""
    dtype = model.trainable_variables[0].dtype
    checked = keras.tree.map_structure(lambda part: part and _CheckedLoss(part, dtype), loss)
    total = CompileLoss(checked, loss_weights, output_names=getattr(model, "output_names", None))
    total._dtype = dtype

    def evaluate(y: Any, predictions: Any, sample_weight: Any) -> tf.Tensor:
        if loss is None:  # the model brings its own, through add_loss
            return tf.zeros((), dtype)
        with keras.StatelessScope():  # trial points must not reach the per-output loss metrics
            return total(y, predictions, sample_weight)

    return evaluate


class _CheckedLoss(keras.losses.Loss):
    """A loss that refuses targets which Keras would silently broadcast."""

    def __init__(self, identifier: Any, dtype: str) -> None:
        loss = keras.losses.get(identifier)
        origin = getattr(loss, "fn", loss)
        name = getattr(origin, "__name__", "")
        self.elementwise = origin.__module__.startswith("keras.") and not any(
            word in name for word in ("sparse", "ctc", "circle")
        )
        is_object = isinstance(loss, keras.losses.Loss)
        self.loss = (
            copy.copy(loss)
            if is_object
            else LossFunctionWrapper(loss, name=name.strip("<>") or None)
        )
        self.loss._dtype = dtype  # Keras would round a float64 model's loss to float32
        super().__init__(name=self.loss.name)

    def __call__(self, y: Any, predictions: Any, sample_weight: Any = None) -> tf.Tensor:
        if self.elementwise:
            given = y.shape
            if len(given) == len(predictions.shape) - 1:
                y = y[..., None]  # Keras would squeeze the predictions, and lose their logits
            if not predictions.shape.is_compatible_with(y.shape):
                raise ValueError(
                    f"The loss {self.name!r} needs targets shaped like the model's output, "
                    f"{predictions.shape}, but got {given}."
                )
        return self.loss(y, predictions, sample_weight)
