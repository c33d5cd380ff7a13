"""A regression whose network also predicts the size of the noise. Its loss turns negative."""

from typing import Any

from keras import ops

from adaptive_hf.study.data import Dataset
from adaptive_hf.study.tasks import Task


def gaussian(data: Dataset) -> Task:
    return Task(outputs=2 * data.outputs, loss=negative_log_likelihood)


def negative_log_likelihood(y: Any, outputs: Any) -> Any:
    mean, log_scale = ops.split(outputs, 2, axis=-1)
    return ops.sum(log_scale + 0.5 * ((y - mean) * ops.exp(-log_scale)) ** 2, axis=-1)
