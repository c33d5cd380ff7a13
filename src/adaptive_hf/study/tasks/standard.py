"""The tasks that a study can name."""

import math
from typing import Any

import keras
from keras import losses, metrics, ops

from adaptive_hf.study.data import Dataset
from adaptive_hf.study.tasks import Task

EXACT = "float64"  # a metric sums over a whole split


def classification(data: Dataset) -> Task:
    return Task(
        outputs=data.outputs,
        loss=losses.SparseCategoricalCrossentropy(from_logits=True),
        maximize={"accuracy": metrics.SparseCategoricalAccuracy(dtype=EXACT)},
    )


def regression(data: Dataset) -> Task:
    """The loss is on standardised targets, and the metrics are in the targets' own units."""
    assert data.target_mean is not None and data.target_spread is not None
    spread, mean = data.target_spread.tolist(), data.target_mean.tolist()
    return Task(
        outputs=data.outputs,
        loss=losses.MeanSquaredError(),
        minimize={
            "rmse": metrics.RootMeanSquaredError(dtype=EXACT),
            "mae": metrics.MeanAbsoluteError(dtype=EXACT),
        },
        maximize={"r2": metrics.R2Score(dtype=EXACT)},
        to_units=keras.layers.Rescaling(spread, mean, dtype=EXACT),
    )


def autoencoder(data: Dataset) -> Task:
    """Reproduce the standardised input, flattened."""
    width = math.prod(data.shape)
    return Task(
        outputs=width,
        loss=losses.MeanSquaredError(),
        minimize={"rmse": metrics.RootMeanSquaredError(dtype=EXACT)},
        targets=lambda x, _: ops.reshape(x, (-1, width)),
    )


def sequence(data: Dataset) -> Task:
    """Predict the next token at every position."""
    return Task(
        outputs=data.outputs,
        loss=losses.SparseCategoricalCrossentropy(from_logits=True),
        minimize={"perplexity": Perplexity(from_logits=True, dtype=EXACT)},
        maximize={"accuracy": metrics.SparseCategoricalAccuracy(dtype=EXACT)},
    )


class Perplexity(metrics.SparseCategoricalCrossentropy):
    def result(self) -> Any:
        return ops.exp(super().result())
