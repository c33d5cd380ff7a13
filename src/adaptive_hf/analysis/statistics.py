"""Scores of one learning curve, and intervals for their differences across seeds."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit  # scipy.stats would add a second to every report

from adaptive_hf.study.curves import log_losses

SMALLEST_SPREAD = 1e-6
DIVERGED_SPREAD = 1.0
MIN_POINTS_FOR_SPREAD = 6


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def final_log_loss(curve: pd.DataFrame) -> float:
    """Mean log training loss over the last tenth. A diverged run scores its initial loss."""
    log_loss = log_losses(curve)
    if has_diverged(curve):
        return float(log_loss[0])
    return float(log_loss[curve.step > 0.9 * curve.step.max()].mean())


def log_spread(curve: pd.DataFrame) -> float:
    """Log of the standard deviation of the log loss about a parabola through the second half.

    A diverged run scores as if its loss swung by a factor of e.
    """
    if has_diverged(curve):
        return float(np.log(DIVERGED_SPREAD))
    late = curve[curve.step >= curve.step.max() / 2]
    if len(late) < MIN_POINTS_FOR_SPREAD:
        return np.nan
    steps, log_loss = late.step.to_numpy(), log_losses(late)
    residuals = log_loss - np.polynomial.Polynomial.fit(steps, log_loss, 2)(steps)
    return float(np.log(max(residuals.std(ddof=3), SMALLEST_SPREAD)))


def log_loss_at(curve: pd.DataFrame, clock: str, moment: float) -> float:
    """Interpolated. A diverged run scores its initial loss."""
    log_loss = log_losses(curve)
    return float(log_loss[0] if has_diverged(curve) else np.interp(moment, curve[clock], log_loss))


def t_interval(differences: pd.Series) -> Interval:
    """The mean and its 95% t-interval, which a single seed does not have."""
    mean = float(differences.mean(skipna=False))
    if len(differences) < 2:
        return Interval(mean, np.nan, np.nan)
    half_width = stdtrit(len(differences) - 1, 0.975) * differences.sem(skipna=False)
    return Interval(mean, mean - half_width, mean + half_width)


def ratio_interval(log_ratios: pd.Series) -> Interval:
    return Interval(*np.exp(t_interval(log_ratios)))


def has_diverged(curve: pd.DataFrame) -> bool:
    return bool(curve.diverged.any())
