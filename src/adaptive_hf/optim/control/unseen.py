"""Keep λ above the curvature that a step's own batch does not show.

CG seeks out directions in which its batch is flat, and ρ, which is measured on that batch, then
lowers λ while the steps wreck the fit to all other data. The next batch tells: it curves more along
the same δ. That costs no product, since CG multiplies by the previous δ for its warm start anyway.

A few examples can hardly show that, but then δ is made of little else than their own directions,
along which the next batch curves less. So that difference counts too, divided by the examples.
"""

from typing import NamedTuple

import tensorflow as tf

from adaptive_hf.optim.vectors import NewVariable

DECAY = 0.9
MARGIN = 3.0  # a small batch also misses rare examples of much higher curvature
USUAL_RATE = 0.1  # the margin grows with a higher learning rate, which goes further along δ


class Curvatures(NamedTuple):
    """vᵀG v / vᵀv on this step's batch."""

    along_previous: tf.Tensor
    along_own: tf.Tensor


class UnseenCurvature:
    def __init__(self, new_variable: NewVariable) -> None:
        self._seen, self._unseen = new_variable((), 0), new_variable((), 0)
        self.variables = [self._seen, self._unseen]

    def least_damping(
        self, latest: Curvatures, examples: tf.Tensor | int, learning_rate: tf.Tensor
    ) -> tf.Tensor:
        """Take in a step's curvatures, and return the floor that they put on λ."""
        change = tf.nn.relu(latest.along_previous) - self._seen
        excess = tf.maximum(change, -change / tf.cast(examples, change.dtype))
        self._unseen.assign(DECAY * self._unseen + (1 - DECAY) * excess)
        self._seen.assign(tf.nn.relu(latest.along_own))
        boldness = tf.maximum(tf.cast(learning_rate, excess.dtype) / USUAL_RATE, 1)
        return MARGIN * boldness * self._unseen
