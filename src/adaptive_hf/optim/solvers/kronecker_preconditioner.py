"""K-FAC's approximation of G + λI, as the preconditioner of conjugate gradient."""

from functools import partial

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.curvature.factored import Factored, divide, factor_blocks, in_training
from adaptive_hf.optim.curvature.samples import Sample, sample
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable

RANK, DECAY = 32, 0.5


class KroneckerPreconditioner:
    """P = (A + π √λ I) ⊗ (S + √λ / π I), where π² is the ratio of their mean eigenvalues."""

    def __init__(self, model: keras.Model, new_variable: NewVariable) -> None:
        self._blocks = factor_blocks(model, RANK, new_variable)

    def inverse(self, objective: Objective) -> LinearMap:
        return partial(divide, self._blocks, objective)

    def refresh(self, objective: Objective, step: tf.Tensor, damping: tf.Tensor) -> None:
        trained = in_training(self._blocks, objective)
        finite, samples = sample(objective, [it.block for it in trained], step)
        tf.cond(finite, partial(_renew, trained, samples, damping), lambda: None)


def _renew(blocks: list[Factored], samples: list[Sample], damping: tf.Tensor) -> None:
    for (_, inputs, outputs), latest in zip(blocks, samples, strict=True):
        inputs.update(latest.inputs, DECAY)
        outputs.update(latest.outputs, DECAY)
        ratio = tf.math.divide_no_nan(inputs.mean_eigenvalue, outputs.mean_eigenvalue)
        ratio = tf.where(ratio > 0, ratio, tf.ones_like(ratio))  # a block without curvature
        inputs.invert(tf.sqrt(damping * ratio))
        outputs.invert(tf.sqrt(damping / ratio))
