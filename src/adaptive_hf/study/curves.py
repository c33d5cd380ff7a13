"""Readings of a learning curve that tuning and the analysis must take alike."""

import numpy as np
import pandas as pd

SMALLEST_LOSS = 1e-12  # a float32 loss can round to zero, which has no logarithm


def log_losses(curve: pd.DataFrame) -> np.ndarray:
    return np.log(np.maximum(curve.train_loss.to_numpy(), SMALLEST_LOSS))


def first_reached(curve: pd.DataFrame, log_target: float, clock: str = "step") -> float:
    """When the log loss first falls to the target, interpolated; infinity for a miss."""
    times, log_loss = curve[clock].to_numpy(), log_losses(curve)
    reached = np.flatnonzero(log_loss <= log_target)
    if curve.diverged.any() or not len(reached):
        return np.inf
    i = reached[0]
    return float(np.interp(log_target, log_loss[[i, i - 1]], times[[i, i - 1]]) if i else times[0])
