"""Readings of a learning curve that training, tuning and the analysis must take alike."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

SMALLEST_LOSS = 1e-12  # a float32 loss can round to zero, which has no logarithm


def direction(column: str, metrics: Mapping[str, str]) -> str:
    """Return "min" or "max" for a column such as validation_accuracy, given the task's metrics."""
    return metrics.get(column.partition("_")[2], "min")


def as_loss(value: float, direction: str) -> float:
    """Return a number that is lower when `value` is better. NaN is the worst."""
    if math.isnan(value):
        return math.inf
    return -value if direction == "max" else value


def log_losses(curve: pd.DataFrame) -> np.ndarray:
    return _logarithm(curve.train_loss.to_numpy())


def first_reached(curve: pd.DataFrame, log_target: float, clock: str = "step") -> float:
    """When the log loss first falls to the target, interpolated; infinity for a miss."""
    return _first_below(curve, log_losses(curve), log_target, clock)


def arrival(
    curve: pd.DataFrame, column: str, target: float, direction: str, clock: str = "step"
) -> float:
    """When a column first reaches the target, interpolated; infinity for a miss.

    What falls towards a positive target is interpolated on a log scale.
    """
    values = curve[column].to_numpy()
    if direction == "max":
        return _first_below(curve, -values, -target, clock)
    if target > 0:
        return _first_below(curve, _logarithm(values), math.log(target), clock)
    return _first_below(curve, values, target, clock)


def _logarithm(losses: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(losses, SMALLEST_LOSS))


def _first_below(curve: pd.DataFrame, values: np.ndarray, target: float, clock: str) -> float:
    times, reached = curve[clock].to_numpy(), np.flatnonzero(values <= target)
    if curve.diverged.any() or not len(reached):
        return np.inf
    i = reached[0]
    return float(np.interp(target, values[[i, i - 1]], times[[i, i - 1]]) if i else times[0])
