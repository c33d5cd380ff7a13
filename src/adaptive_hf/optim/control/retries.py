"""Raise the damping λ until a step lowers the loss."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from adaptive_hf.optim.control.probe import Probe
from adaptive_hf.optim.solvers.damped import Solve

MOST_TRIALS = 16  # by then λ has grown by 2¹²⁰
LARGEST_CORRECTION = 0.375  # of the step; Transtrum and Sethna (2012) have 0.75 for twice it
TRUSTED_RHO = 0.75


class Trial(NamedTuple):
    step: tf.Tensor
    damping: tf.Tensor
    predicted: tf.Tensor  # the change of the loss, by the undamped quadratic model
    rho: tf.Tensor  # the actual change over that
    accepted: tf.Tensor
    settled: tf.Tensor  # it promised a decrease that rounding would hide
    count: tf.Tensor
    cg_iterations: tf.Tensor


def first_descent(
    solve: Solve, probe: Probe, scale: tf.Tensor, damping: tf.Tensor, corrected: bool
) -> Trial:
    """Try λ, 2λ, 8λ, 64λ, ... (Nielsen, 1999). The step is zero if none of them is accepted.

    With `corrected`, a step is bent along the curve that the outputs follow, which is geodesic
    acceleration (Transtrum and Sethna, 2012) with the step itself as the finite difference.
    """
    no_step, loss = tf.zeros_like(scale), probe.loss
    rounding = tf.cast(np.finfo(loss.dtype.as_numpy_dtype).eps * tf.abs(loss), tf.float64)

    def change(other_loss: tf.Tensor) -> tf.Tensor:
        return tf.cast(other_loss - loss, tf.float64)

    def squared_norm(v: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(scale * v * v)

    def attempt(last: Trial) -> tuple[Trial]:
        damping = last.damping * 2 ** tf.cast(last.count, tf.float64)
        step, quadratic, iterations, correction = solve(damping)
        predicted = quadratic - damping * squared_norm(step) / 2
        reached, outputs = probe(step)
        trusted = tf.constant(True)
        if corrected and correction:
            bend = correction(outputs.tensors)
            slight = squared_norm(bend) <= LARGEST_CORRECTION**2 * squared_norm(step)
            # Near a minimum the bend is mere rounding, and may be large beside a good step.
            trusted = slight | (change(reached) / predicted > TRUSTED_RHO)
            bent = tf.cond(slight, lambda: probe(step + bend)[0], lambda: reached)
            better = bent < reached
            step, reached = tf.where(better, step + bend, step), tf.where(better, bent, reached)
        accepted = trusted & (reached < loss) & tf.math.is_finite(reached)
        trial = Trial(
            tf.where(accepted, step, no_step),
            damping,
            tf.where(accepted, predicted, 0),
            tf.where(accepted & (predicted < 0), change(reached) / predicted, 0),
            accepted,
            tf.abs(predicted) <= rounding,
            last.count + 1,
            last.cg_iterations + iterations,
        )
        return (trial,)

    def undecided(last: Trial) -> tf.Tensor:
        return ~last.accepted & ~last.settled & (last.count < MOST_TRIALS)

    no, none, zero = tf.constant(False), tf.constant(0), tf.zeros_like(damping)
    none_yet = Trial(no_step, damping, zero, zero, no, no, none, none)
    return tf.while_loop(undecided, attempt, (none_yet,), parallel_iterations=1)[0]
