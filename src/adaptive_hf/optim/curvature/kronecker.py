"""G as one Kronecker product for each layer (Martens and Grosse, 2015), kept up to date."""

from functools import partial
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.curvature import blocks
from adaptive_hf.optim.curvature.blocks import Block, Sample
from adaptive_hf.optim.curvature.factors import new_factor
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable, Tensors, all_finite, read
from adaptive_hf.options import KFACOptions

FLAT_LAYER = 1e-2  # no S is damped as if it were smaller than this share of the largest


class KroneckerCurvature:
    def __init__(
        self,
        model: keras.Model,
        options: KFACOptions,
        damping: keras.Variable,
        new_variable: NewVariable,
    ) -> None:
        self._options, self._damping = options, damping
        self.blocks = blocks.partition(
            model, lambda size: new_factor(size, options.rank, new_variable)
        )

    def solve(self, objective: Objective, v: Tensors) -> Tensors:
        """Return (A + γ_A I)⁻¹ V (S + γ_S I)⁻¹ for each block V of v."""
        given = {id(variable): part for variable, part in objective.network.named(v)}
        solved: blocks.ByVariable = {}
        for block in self._in_training(objective):
            solved |= block.solve(given)
        return [solved[key] for key in given]

    def is_due(self, step: int) -> bool:
        return _is_doubling(step) or step % self._options.refresh_every == 0

    def refresh(self, objective: Objective, step: tf.Tensor) -> None:
        """Average this batch into the factors and invert them, unless it is not finite."""
        active = self._in_training(objective)
        loss, samples = blocks.sample(objective, active, seed=step)
        sizes = [tf.reduce_sum(rows**2) for it in samples for rows in (it.inputs, it.outputs)]
        pairs = list(zip(active, samples, strict=True))
        tf.cond(all_finite([loss, sizes]), partial(self._renew, pairs, step), lambda: None)

    def _renew(self, pairs: list[tuple[Block, Sample]], step: tf.Tensor) -> None:
        for block, sample in pairs:
            block.outputs.update(sample.outputs, self._options.factor_decay)
            renew_inputs = partial(self._renew_inputs, block, sample)
            if sample.reads_data:
                tf.cond(_is_doubling(step), renew_inputs, lambda: None)
            else:
                renew_inputs()
        largest = tf.reduce_max(read([block.outputs.mean_eigenvalue for block, _ in pairs]))
        for block, sample in pairs:
            scale = tf.maximum(block.outputs.mean_eigenvalue, FLAT_LAYER * largest)
            block.outputs.invert(self._share(sample) * scale)

    def _renew_inputs(self, block: Block, sample: Sample) -> None:
        block.inputs.update(sample.inputs, self._options.factor_decay)
        # A weight without curvature has A = 0, and its inverse would drown every other layer's.
        mean = tf.convert_to_tensor(block.inputs.mean_eigenvalue)
        block.inputs.invert(self._share(sample) * tf.where(mean > 0, mean, tf.ones_like(mean)))

    def _share(self, sample: Sample) -> tf.Tensor:
        """Each factor takes the root of the damping, in units of its mean eigenvalue."""
        return tf.maximum(tf.sqrt(self._damping), sample.least_damping)

    def _in_training(self, objective: Objective) -> list[Block]:
        trained = {id(variable) for variable in objective.network.variables}
        return [it for it in self.blocks if any(id(v) in trained for v in it.variables)]


def _is_doubling(step: Any) -> Any:
    """True for 0, 1, 2, 4, 8, ..."""
    return step & (step - 1) == 0
