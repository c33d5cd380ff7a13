"""Every private Keras name that the library needs, each with the reason.

tests/optim/test_backend.py fails when one of them goes away.
"""

from typing import Any

import keras
import tensorflow as tf

# Keras hangs masks on tensors, and a loss reads them there.
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

# What `compile` makes of a function, and of its whole `loss` argument.
from keras.src.losses.losses import LossFunctionWrapper
from keras.src.trainers.compile_utils import CompileLoss

# How `fit` takes in a SciPy matrix.
from keras.src.trainers.data_adapters.data_adapter_utils import (
    is_scipy_sparse,
    scipy_sparse_to_tf_sparse,
)

__all__ = [
    "CompileLoss",
    "LossFunctionWrapper",
    "get_keras_mask",
    "is_scipy_sparse",
    "scipy_sparse_to_tf_sparse",
    "set_keras_mask",
]


def all_layers(model: keras.Layer) -> list[keras.Layer]:
    """`model.layers` lists only the top level."""
    return model._flatten_layers(include_self=True)


def owns_weights(layer: keras.Layer) -> bool:
    """`trainable_variables` also lists those of the layers inside."""
    return layer.trainable and any(variable.trainable for variable in layer._trainable_variables)


def call_as_fit_does(model: keras.Model, x: Any, training: bool | None) -> Any:
    """`fit` tells a model that it is training only if its `call` asks."""
    return model(x, training=training) if model._call_has_training_arg else model(x)


def get_logits(probabilities: tf.Tensor) -> tf.Tensor | None:
    """A softmax or sigmoid hangs its input on its result, for a cross-entropy to read."""
    return getattr(probabilities, "_keras_logits", None)


def set_logits(probabilities: tf.Tensor, logits: tf.Tensor) -> None:
    probabilities._keras_logits = logits


def set_loss_dtype(loss: keras.losses.Loss, dtype: str) -> None:
    """Keras would round a float64 model's loss to float32, and `dtype` has no setter."""
    loss._dtype = dtype


def own_variables(optimizer: keras.Optimizer) -> list[keras.Variable]:
    """Return the optimizer's variables, whatever a subclass makes of `variables`."""
    return list(optimizer._variables)


def check_built_for(optimizer: keras.Optimizer, variables: list[keras.Variable]) -> None:
    """Raise Keras's own error for a variable that the optimizer has no state for."""
    optimizer._check_variables_are_known(variables)


def may_decay(optimizer: keras.Optimizer, variable: keras.Variable) -> bool:
    """False for what `exclude_from_weight_decay` has named."""
    return optimizer._use_weight_decay(variable)


def moving_averages(rule: keras.Optimizer) -> list[tuple[keras.Variable, keras.Variable]]:
    """Pair each weight with the average that `use_ema` keeps of it."""
    if not rule.use_ema:
        return []
    return list(zip(rule._trainable_variables, rule._model_variables_moving_average, strict=True))


class WrappingModel(keras.Model):
    """The parts of Keras's loop that a model must reach to train another one, `self.model`."""

    model: keras.Model

    @property
    def total_loss(self) -> CompileLoss | None:
        """The loss that `evaluate` computes, with the metrics that log each output's part."""
        return self._compile_loss

    def replace_total_loss(self, total: CompileLoss | None) -> None:
        self.__dict__["_compile_loss"] = total

    @property
    def metrics(self) -> list[keras.Metric]:
        """Keras passes over the metrics that a nested model holds itself."""
        of_layers = [metric for layer in self.model.layers for metric in layer.metrics]
        listed = super().metrics
        first = next((i for i, metric in enumerate(listed) if metric in of_layers), len(listed))
        return [*listed[:first], *self.model._metrics, *listed[first:]]

    def track_loss(self, loss: tf.Tensor, batch_size: tf.Tensor | int) -> None:
        self._loss_tracker.update_state(loss, sample_weight=batch_size)

    def in_metric_order(self, logs: dict[str, Any]) -> Any:
        """Return logs as `train_on_batch` does without `return_dict`."""
        return self._flatten_metrics_in_order(logs)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Keras calls this ahead of the callbacks, and BackupAndRestore needs weights by then.
        if not self.model.built:
            self._symbolic_build(iterator, data_batch)
        self.built = True
        if iterator is not None:
            iterator._distributed_dataset = _without_autotuner(iterator._distributed_dataset)


def _without_autotuner(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Its thread can sleep through the end of an epoch, which then has to wait for it."""
    if dataset.options().autotune.enabled is not None:
        return dataset  # the user has chosen
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)
