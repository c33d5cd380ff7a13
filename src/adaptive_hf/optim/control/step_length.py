"""How far to go: the damping rule, the line search, and the guard."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

Line = Callable[[tf.Tensor], tf.Tensor]  # fraction of a step → loss there

ARMIJO_SLOPE, ARMIJO_SHRINK, ARMIJO_TRIALS = 1e-2, 0.8, 30
GUARD_SHRINK, GUARD_TRIALS = 0.5, 8


def reduction_ratio(before: tf.Tensor, after: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
    """ρ, the loss's change over the change that the quadratic model predicted; always finite."""
    limits = np.finfo(before.dtype.as_numpy_dtype)
    rounding = limits.eps * tf.abs(before) + limits.tiny**0.5
    rho = (after - before) / predicted
    rho = tf.where((predicted < 0) & tf.math.is_finite(rho), rho, tf.zeros_like(rho))
    # A model that foresaw no change, and met none, was right.
    settled = (tf.abs(predicted) <= rounding) & (tf.abs(after - before) <= 4 * rounding)
    return tf.where(settled, tf.ones_like(rho), rho)


def levenberg_marquardt(damping: tf.Tensor, rho: tf.Tensor) -> tf.Tensor:
    """The paper's rule for λ (section 3.5.4)."""
    return tf.where(rho > 3 / 4, damping * 2 / 3, tf.where(rho < 1 / 4, damping * 3 / 2, damping))


def armijo(line: Line, loss: tf.Tensor, slope: tf.Tensor) -> tf.Tensor:
    """Return the first α of 1, 0.8, 0.64, ... that lowers the loss enough, or 0."""
    descent = ARMIJO_SLOPE * tf.minimum(slope, 0)
    return _backtrack(
        lambda a: line(a) <= loss + a * descent, ARMIJO_SHRINK, ARMIJO_TRIALS, loss.dtype
    )


def safe_fraction(line: Line, ceiling: tf.Tensor) -> tf.Tensor:
    """Return the first of 1, ½, ¼, ... that keeps the loss under the ceiling, or 0."""
    return _backtrack(lambda t: line(t) <= ceiling, GUARD_SHRINK, GUARD_TRIALS, ceiling.dtype)


def _backtrack(accepts: Line, shrink: float, trials: int, dtype: tf.DType) -> tf.Tensor:
    lengths = tf.constant([*shrink ** np.arange(trials), 0.0], dtype)

    def attempt(i: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        accepted = accepts(lengths[i])
        return tf.where(accepted, i, i + 1), accepted

    i, _ = tf.while_loop(lambda i, accepted: ~accepted & (i < trials), attempt, (0, False))
    return lengths[i]
