"""A model's loss and metrics over each split, or a fixed part of it."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.study.run.batches import Batches
from adaptive_hf.study.tasks import Task

KEPT_VALUES = 2**22  # a split this small is standardised once, not for every evaluation
Load = Callable[[tf.Tensor], tuple[tf.Tensor, Any]]  # row numbers → inputs and targets


class Evaluator:
    """The training loss includes the model's penalties. A held-out loss is on the data alone."""

    def __init__(
        self, model: keras.Model, task: Task, batches: Batches, load: Load, examples: int | None
    ) -> None:
        self._model, self._task = model, task
        self._splits = {split: rows[:examples] for split, rows in batches.splits.items()}
        self._chunks, self._width = batches.chunks, math.prod(batches.data.shape)
        self._loaded: dict[str, list[tuple[tf.Tensor, Any]]] = {}
        self._loss = keras.losses.get(task.loss)
        self._metrics = {
            name: _as_metric(metric) for name, metric in {**task.minimize, **task.maximize}.items()
        }
        self._load = Compiled(load, xla=True)
        self._training_sum = Compiled(self._with_penalties, xla=False)
        self._held_out_sum = Compiled(self._with_metrics, xla=False)

    @property
    def columns(self) -> list[str]:
        held_out = [split for split in self._splits if split != "train"]
        names = ["loss", *self._metrics]
        return ["train_loss", *(f"{split}_{name}" for split in held_out for name in names)]

    def __call__(self) -> dict[str, float]:
        values = [self._mean(self._training_sum, "train")]
        for split in self._splits:
            if split != "train":
                for metric in self._metrics.values():
                    metric.reset_state()
                values.append(self._mean(self._held_out_sum, split))
                values += [float(metric.result()) for metric in self._metrics.values()]
        return dict(zip(self.columns, values, strict=True))

    def _mean(self, total: Compiled, split: str) -> float:
        indices = self._splits[split]
        pieces = self._loaded.get(split) or (self._load(chunk) for chunk in self._chunks(indices))
        if len(indices) * self._width <= KEPT_VALUES:
            pieces = self._loaded[split] = list(pieces)
        return sum(float(total(x, y)) for x, y in pieces) / len(indices)

    def _with_penalties(self, x: tf.Tensor, y: Any) -> tf.Tensor:
        loss = tf.reduce_mean(self._loss(y, self._model(x, training=False)))
        return (loss + sum(map(tf.reduce_sum, self._model.losses))) * x.shape[0]

    def _with_metrics(self, x: tf.Tensor, y: Any) -> tf.Tensor:
        predictions = self._model(x, training=False)
        to_units = self._task.to_units or (lambda values: values)
        for metric in self._metrics.values():
            metric.update_state(to_units(y), to_units(predictions))
        return tf.reduce_mean(self._loss(y, predictions)) * x.shape[0]


def _as_metric(given: Any) -> keras.Metric:
    metric = keras.metrics.get(given)
    if isinstance(metric, keras.Metric):
        return metric
    return keras.metrics.MeanMetricWrapper(metric, name="mean")
