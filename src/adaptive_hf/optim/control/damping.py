"""Levenberg and Marquardt's rule for the damping λ (the paper's section 3.5.4)."""

import numpy as np
import tensorflow as tf

from adaptive_hf.optim.vectors import NewVariable
from adaptive_hf.options import HessianFreeOptions


class Damping:
    """Lower λ while the quadratic model predicts the loss well, and raise it when it does not."""

    def __init__(self, options: HessianFreeOptions, new_variable: NewVariable) -> None:
        self._adapts, self._ceiling = options.adapt_damping, options.max_damping
        first = options.damping
        if self._adapts:
            first = min(max(first, options.least_damping), self._ceiling)
        # As variables, these can be tuned or scheduled without compiling the step again.
        self.current = new_variable((), first)
        self.floor = new_variable((), options.least_damping)

    def adapt(self, rho: tf.Tensor, unseen: tf.Tensor | float = 0.0) -> None:
        """λ also stays above the curvature that batches leave `unseen`."""
        if not self._adapts:
            return
        damping = tf.convert_to_tensor(self.current)
        unless_lowered = tf.where(rho < 1 / 4, damping * 3 / 2, damping)
        adapted = tf.where(rho > 3 / 4, damping * 2 / 3, unless_lowered)
        floor = tf.maximum(self.floor.value, unseen)
        self.current.assign(tf.minimum(tf.maximum(adapted, floor), self._ceiling))


def reduction_ratio(before: tf.Tensor, after: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
    """ρ, the loss's change over the change that the quadratic model predicted; always finite."""
    limits = np.finfo(before.dtype.as_numpy_dtype)
    rounding = limits.eps * tf.abs(before) + limits.tiny**0.5
    rho = (after - before) / predicted
    rho = tf.where((predicted < 0) & tf.math.is_finite(rho), rho, tf.zeros_like(rho))
    # A model that foresaw no change, and met none, was right.
    settled = (tf.abs(predicted) <= rounding) & (tf.abs(after - before) <= 4 * rounding)
    return tf.where(settled, tf.ones_like(rho), rho)
