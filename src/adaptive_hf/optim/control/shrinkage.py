"""A weight decay that sets itself: strong on noisy targets, and fading as a fit gets precise."""

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import may_decay
from adaptive_hf.optim.curvature.noisiness import noisiness
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable, Tensors

STRENGTH = 0.4  # per unit of learning rate, at a noisiness of 1 and the usual batch
USUAL_BATCH, LARGEST_BATCH = 128, 512  # examples; a step on more of them decays further
MANY_WEIGHTS = 10_000  # a smaller model can memorise less, and decays in proportion
MEMORY = 0.7  # the share of the noisiness that a refresh keeps


class Shrinkage:
    def __init__(
        self, model: keras.Model, rule: keras.Optimizer, new_variable: NewVariable
    ) -> None:
        kernels = [it for it in model.trainable_variables if _is_kernel(it)]
        self._kernels = set(map(id, kernels))
        is_left_to_us = rule.weight_decay is None
        self._decayed = {id(it) for it in kernels if is_left_to_us and may_decay(rule, it)}
        weights = sum(kernel.shape.num_elements() for kernel in kernels)
        self._strength = STRENGTH * min(weights / MANY_WEIGHTS, 1)
        self.noisiness = new_variable((), 0)

    def refresh(self, objective: Objective) -> None:
        old = tf.convert_to_tensor(self.noisiness)
        latest = tf.cast(noisiness(objective, self._kernels), old.dtype)
        averaged = MEMORY * old + (1 - MEMORY) * latest
        self.noisiness.assign(tf.where(tf.math.is_finite(latest), averaged, old))

    def added_to(self, delta: Tensors, objective: Objective) -> Tensors:
        """Decay a weight only where δ shrinks it too, so that the data can always overrule.

        That is Chen et al.'s "Cautious Weight Decay" (2025).
        """
        examples = tf.cast(batch_size(objective.network.x), delta[0].dtype)
        by_batch = tf.sqrt(tf.minimum(examples, LARGEST_BATCH) / USUAL_BATCH)
        rate = self._strength * by_batch * self.noisiness
        named = objective.network.named(objective.weights)
        return [
            tf.where(part * weight < 0, part - rate * weight, part)
            if id(variable) in self._decayed
            else part
            for (variable, weight), part in zip(named, delta, strict=True)
        ]


def _is_kernel(variable: keras.Variable) -> bool:
    """Attention keeps its biases as matrices."""
    return variable.shape.rank > 1 and variable.name != "bias"
