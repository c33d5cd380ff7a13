"""The term λ D of a Levenberg-Marquardt step, and how it changes from one step to the next."""

from typing import NamedTuple

import tensorflow as tf

from adaptive_hf.optim.control.probe import Probe
from adaptive_hf.optim.control.retries import Trial
from adaptive_hf.optim.control.units import by_units
from adaptive_hf.optim.curvature.flat import flatten
from adaptive_hf.optim.model.network import Network
from adaptive_hf.optim.solvers.damped import Solver
from adaptive_hf.optim.vectors import NewVariable
from adaptive_hf.options import LevenbergMarquardtOptions

LEAST, MOST = 1e-18, 1e4  # for the λ that a step tries first
FASTEST_FALL = 1 / 3
SCALE_DECAY = 0.8
PINNED = 1e30  # damps a weight that presses on its constraint, so the others are solved without it
# The floor drifts upwards once half of the steps do harm, as they do when only noise is left.
FLOOR_RISE, FLOOR_FALL, HIGHEST_FLOOR = 2.0, 0.6, 100.0


class Term(NamedTuple):
    damping: tf.Tensor  # λ
    scale: tf.Tensor  # D's diagonal
    peaks: tf.Tensor
    floor: tf.Tensor


class ScaledDamping:
    """D is the recent maximum of G's diagonal (after Moré, 1978), so no weight's unit matters.

    A step is judged on its own batch, which it may fit at the cost of all others. So λ has a floor,
    which rises when a step turns out to have harmed the next batch. On a full batch none does.
    """

    def __init__(
        self, options: LevenbergMarquardtOptions, size: int, new_variable: NewVariable
    ) -> None:
        self._by_weight = options.scale_damping
        self.current = new_variable((), options.damping, "float64")
        self._latest = new_variable((), options.damping, "float64")
        self._floor = new_variable((), 0, "float64")
        self._peaks = new_variable((size,), 0, "float64")

    def term(
        self, network: Network, solver: Solver, probe: Probe, previous_step: tf.Tensor
    ) -> Term:
        if self._by_weight:
            diagonal = by_units(solver.diagonal, network)
        else:
            diagonal = tf.fill(solver.diagonal.shape, tf.reduce_mean(solver.diagonal))
        peaks = tf.maximum(diagonal, SCALE_DECAY * self._peaks.value)
        # A weight that has had no effect yet has no known unit.
        scale = tf.where(peaks > 1e-200, peaks, tf.ones_like(peaks))
        blocked = probe.blocks(-flatten(solver.evaluation.gradient) / scale)
        scale = tf.where(blocked, PINNED * scale, scale)

        harmed = probe(-previous_step)[0] < probe.loss
        floor = tf.where(harmed, FLOOR_RISE * self._latest.value, FLOOR_FALL * self._floor.value)
        floor = tf.minimum(floor, HIGHEST_FLOOR)
        return Term(tf.maximum(self.current.value, floor), scale, peaks, floor)

    def adapt(self, term: Term, trial: Trial) -> None:
        """Nielsen's rule (1999): λ falls to a third at ρ = 1, and doubles at ρ = 0."""
        after_step = trial.damping * tf.maximum(1 - (2 * trial.rho - 1) ** 3, FASTEST_FALL)
        # A first trial that promised nothing may have been damped too much.
        after_none = tf.where(trial.count == 1, term.damping * FASTEST_FALL, term.damping)
        adapted = tf.where(trial.accepted, after_step, after_none)
        self.current.assign(tf.clip_by_value(adapted, LEAST, MOST))
        self._latest.assign(tf.where(trial.accepted, trial.damping, term.damping))
        self._floor.assign(term.floor)
        self._peaks.assign(term.peaks)
