"""Choose the length of a step along a given direction."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

ARMIJO_SLOPE, ARMIJO_SHRINK, ARMIJO_TRIALS = 1e-2, 0.8, 30


def armijo(line: Callable[[tf.Tensor], tf.Tensor], loss: tf.Tensor, slope: tf.Tensor) -> tf.Tensor:
    """Return the first α of 1, 0.8, 0.64, ... at which the loss `line(α)` falls enough, or 0."""
    descent = ARMIJO_SLOPE * tf.minimum(slope, 0)

    def falls_enough(alpha: tf.Tensor) -> tf.Tensor:
        return line(alpha) <= loss + alpha * descent

    return backtrack(falls_enough, ARMIJO_SHRINK, ARMIJO_TRIALS, loss.dtype)


def backtrack(
    accepts: Callable[[tf.Tensor], tf.Tensor], shrink: float, trials: int, dtype: tf.DType
) -> tf.Tensor:
    """Return the first power of `shrink` that is accepted, or 0 after so many trials."""
    lengths = tf.constant([*shrink ** np.arange(trials), 0.0], dtype)

    def attempt(i: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        accepted = accepts(lengths[i])
        return tf.where(accepted, i, i + 1), accepted

    i, _ = tf.while_loop(
        lambda i, accepted: ~accepted & (i < trials), attempt, (0, tf.constant(False))
    )
    return lengths[i]
