"""Classical K-FAC (Martens and Grosse, 2015): multiply by the damped inverses of the factors."""

from functools import partial

import keras
import tensorflow as tf

from adaptive_hf.optim.curvature.factored import Factored, divide, factor_blocks, in_training
from adaptive_hf.optim.curvature.factors import Factor
from adaptive_hf.optim.curvature.samples import Sample
from adaptive_hf.optim.model.objective import Evaluation, Objective
from adaptive_hf.optim.solvers.kronecker import (
    Solution,
    count_predictions,
    is_doubling,
    sampler_for,
)
from adaptive_hf.optim.vectors import NewVariable, dot, read, scaled
from adaptive_hf.options import KFACOptions

FLAT_LAYER = 1e-2  # no S is damped as if it were smaller than this share of the largest
SMALL_BATCH = 32  # predictions; a step that fits fewer would undo the fit to all others


class KroneckerInverse:
    def __init__(self, model: keras.Model, options: KFACOptions, new_variable: NewVariable) -> None:
        self._decay, self._sample = options.factor_decay, sampler_for(model, options)
        self._refresh_every = options.refresh_every
        self.settings = {
            "damping": new_variable((), options.damping),
            "step_bound": new_variable((), options.step_bound),
        }
        self.factored = factor_blocks(model, options.rank, new_variable)

    def solve(self, objective: Objective, evaluation: Evaluation, step: tf.Tensor) -> Solution:
        """δ = −(A + γ_A I)⁻¹ ∇h (S + γ_S I)⁻¹, cut to promise at most `step_bound` losses."""
        natural_gradient = divide(self.factored, objective, evaluation.gradient)
        # To first order, δ lowers the loss by this much, which is also its squared length under G.
        promised = dot(evaluation.gradient, natural_gradient)
        trust = tf.minimum(count_predictions(objective, evaluation) / SMALL_BATCH, 1)
        allowed = trust * self.settings["step_bound"] * tf.abs(evaluation.loss)
        share = tf.where(promised > allowed, allowed / promised, tf.ones_like(promised))
        return Solution(scaled(-1.0, natural_gradient), share, checksum=promised, updates=[])

    def interval(self, step: int) -> int:
        return self._refresh_every

    def refresh(self, objective: Objective, step: tf.Tensor) -> None:
        """Average this batch into the factors and invert them, unless it is not finite."""
        trained = in_training(self.factored, objective)
        finite, samples = self._sample(objective, [it.block for it in trained], step)
        pairs = list(zip(trained, samples, strict=True))
        tf.cond(finite, partial(self._renew, pairs, step), lambda: None)

    def _renew(self, pairs: list[tuple[Factored, Sample]], step: tf.Tensor) -> None:
        for factored, latest in pairs:
            factored.outputs.update(latest.outputs, self._decay)
            renew_inputs = partial(self._renew_inputs, factored.inputs, latest)
            if latest.reads_data:
                tf.cond(is_doubling(step), renew_inputs, lambda: None)
            else:
                renew_inputs()
        largest = tf.reduce_max(read([factored.outputs.mean_eigenvalue for factored, _ in pairs]))
        for factored, latest in pairs:
            scale = tf.maximum(factored.outputs.mean_eigenvalue, FLAT_LAYER * largest)
            factored.outputs.invert(self._share(latest) * scale)

    def _renew_inputs(self, factor: Factor, latest: Sample) -> None:
        factor.update(latest.inputs, self._decay)
        # A weight without curvature has A = 0, and its inverse would drown every other layer's.
        mean = tf.convert_to_tensor(factor.mean_eigenvalue)
        factor.invert(self._share(latest) * tf.where(mean > 0, mean, tf.ones_like(mean)))

    def _share(self, latest: Sample) -> tf.Tensor:
        """Each factor takes the root of the damping, in units of its mean eigenvalue."""
        return tf.maximum(tf.sqrt(self.settings["damping"]), float(latest.rough))
