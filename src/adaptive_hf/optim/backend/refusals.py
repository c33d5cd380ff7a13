"""Refuse, by name and before training, what would otherwise train wrongly."""

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.layers import describe


def check_backend() -> None:
    if (backend := keras.config.backend()) != "tensorflow":
        raise UnsupportedError(
            f"adaptive-hf runs on TensorFlow, but Keras is using its {backend} backend. "
            "Set KERAS_BACKEND=tensorflow before Keras is imported."
        )


def check_model(model: keras.Model, chunk_size: int | None = None) -> None:
    check_backend()
    if not model.built:
        raise UnsupportedError(
            f"The model {model.name!r} has no weights yet: call it on a batch first."
        )
    if not model.trainable_variables:
        raise UnsupportedError(f"The model {model.name!r} has no trainable weights.")
    if tf.distribute.has_strategy():
        raise UnsupportedError("tf.distribute strategies are not supported.")
    _check_precision(model)
    _check_overrides(model)
    if chunk_size and (coupling := [it for it in all_layers(model) if _couples_examples(it)]):
        raise UnsupportedError(f"chunk_size would change the result of {describe(coupling)}.")


def _check_precision(model: keras.Model) -> None:
    weighted = [layer for layer in all_layers(model) if layer.weights]
    if reduced := [it for it in weighted if it.compute_dtype in ("float16", "bfloat16")]:
        raise UnsupportedError(f"Curvature needs float32 or float64, unlike {describe(reduced)}.")
    if len({variable.dtype for variable in model.trainable_variables}) > 1:
        raise UnsupportedError(
            f"The weights of {model.name!r} mix dtypes; give them all the same one."
        )


def _check_overrides(model: keras.Model) -> None:
    for method in ("train_step", "compute_loss", "compute_metrics"):
        if getattr(type(model), method) is not getattr(keras.Model, method):
            raise UnsupportedError(
                f"{type(model).__name__} overrides `{method}`, which would be ignored. "
                "Give `compile` the loss and the metrics, or let a layer call `add_loss`."
            )


def _couples_examples(layer: keras.Layer) -> bool:
    normalizes = isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
    return normalizes or getattr(layer, "stateful", False)
