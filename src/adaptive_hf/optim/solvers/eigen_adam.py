"""Adam's rule in the eigenbasis of the Kronecker factors.

With Q_A and Q_S the eigenvectors of A and S, a block's gradient g has the coordinates Q_Aᵀ g Q_S,
in which G is nearly diagonal. Adam, which scales each coordinate by itself, is at its best there.
Compare EKFAC (George et al., 2018) and SOAP (Vyas et al., 2024).
"""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.curvature.blocks import Block, ByVariable, by_variable, partition
from adaptive_hf.optim.curvature.eigenbasis import Axes, Eigenbasis, LeadingEigenbasis, Moments
from adaptive_hf.optim.curvature.samples import Sample
from adaptive_hf.optim.model.objective import Evaluation, Objective
from adaptive_hf.optim.solvers.kronecker import Solution, count_predictions, sampler_for
from adaptive_hf.optim.vectors import NewVariable, assign
from adaptive_hf.options import KFACOptions

BETA_1, BETA_2 = 0.96, 0.98
LOOK_AHEAD = 0.4  # the latest gradient's further share of a step, as in Nesterov's momentum
WARM_UP = 30  # steps
PLATEAU, COOLING = 200, 0.35  # after about so many steps, the rate falls with this power of them
FULL_BATCH = 128  # predictions; fewer take shorter steps
# The learning rate holds as it is for a layer with at most these inputs and at least these outputs.
USUAL_INPUTS, USUAL_OUTPUTS = 256, 64
IN_A_TABLE = 3.0  # times that rate
# A side up to this many times `rank` is rotated whole. A convolution's cost lies elsewhere.
WHOLE, WHOLE_IN_CONVOLUTION = 6, 18
RENEWAL_SPACING = 1.15  # bases are renewed when the count of steps has grown by this factor
SAMPLES_PER_DOUBLING = 16  # of the count of steps


class RotatedAdam:
    """One block's bases, and Adam's moments in them."""

    def __init__(self, block: Block, sides: list[Axes], rate: float, new: NewVariable) -> None:
        self.block, self.sides, self._relative_rate = block, sides, rate
        shape = tuple(side.coordinates for side in sides)
        self.moments = [new(shape, "zeros"), new(shape, "zeros")]

    def step(self, gradient: tf.Tensor, damping: tf.Tensor) -> tuple[tf.Tensor, Moments]:
        """Return the direction and the next moments."""
        for side in self.sides:
            gradient = side.into(gradient)
        mean = BETA_1 * self.moments[0] + (1 - BETA_1) * gradient
        mean_square = BETA_2 * self.moments[1] + (1 - BETA_2) * gradient**2
        ahead = (1 - LOOK_AHEAD) * mean + LOOK_AHEAD * gradient
        # Adam's ε is a share of the block's own scale, so the loss's scale does not matter.
        floor = damping * tf.reduce_mean(mean_square) + np.finfo(self.moments[0].dtype).tiny
        direction = -self._relative_rate * ahead * tf.math.rsqrt(mean_square + floor)
        for side in self.sides:
            direction = side.back(direction)
        return direction, (mean, mean_square)

    def observe(self, latest: Sample, kept: tf.Tensor) -> None:
        for side, rows in zip(self.sides, (latest.inputs, latest.outputs), strict=True):
            side.observe(rows, kept)

    def renew_bases(self) -> None:
        moments = tf.convert_to_tensor(self.moments[0]), tf.convert_to_tensor(self.moments[1])
        for side in self.sides:
            moments = side.renew(moments)
        assign(self.moments, list(moments))


class EigenAdam:
    def __init__(self, model: keras.Model, options: KFACOptions, new_variable: NewVariable) -> None:
        self._decay, self._sample = options.factor_decay, sampler_for(model, options)
        self._refresh_every = options.refresh_every
        self.settings = {"damping": new_variable((), options.damping)}
        self._refreshes, self._next_renewal = new_variable((), 0), new_variable((), 0)
        self.parts = [
            _rotated_adam(block, model, options.rank, new_variable)
            for block in partition(model, whole_heads=True)
        ]

    def solve(self, objective: Objective, evaluation: Evaluation, step: tf.Tensor) -> Solution:
        gradient = by_variable(objective, evaluation.gradient)
        delta: ByVariable = {}
        updates, mean_squares = [], []
        for part in self._trained(objective):
            direction, moments = part.step(part.block.matrix(gradient), self.settings["damping"])
            delta |= part.block.parts(direction)
            updates += [*zip(part.moments, moments, strict=True)]
            mean_squares.append(tf.reduce_mean(moments[1]))
        count = tf.cast(step + 1, evaluation.loss.dtype)
        length = _length(count, count_predictions(objective, evaluation))
        return Solution([delta[key] for key in gradient], length, tf.add_n(mean_squares), updates)

    def interval(self, step: int) -> int:
        """The bases are renewed ever more rarely, and only a few samples before each count."""
        return max(self._refresh_every, 2 ** step.bit_length() // (2 * SAMPLES_PER_DOUBLING))

    def refresh(self, objective: Objective, step: tf.Tensor) -> None:
        trained = self._trained(objective)
        blocks = [part.block for part in trained]
        finite, samples = self._sample(objective, blocks, step)
        tf.cond(finite, partial(self._learn, trained, samples, step), lambda: None)

    def _learn(self, parts: list[RotatedAdam], samples: list[Sample], step: tf.Tensor) -> None:
        # The first few batches count equally, so that the start leaves no bias.
        kept = tf.minimum(self._refreshes / (self._refreshes + 1), self._decay)
        self._refreshes.assign_add(1)
        for part, latest in zip(parts, samples, strict=True):
            part.observe(latest, kept)
        now = tf.cast(step, kept.dtype)

        def renew() -> None:
            self._next_renewal.assign(RENEWAL_SPACING * now)
            for part in parts:
                part.renew_bases()

        tf.cond(now >= self._next_renewal, renew, lambda: None)

    def _trained(self, objective: Objective) -> list[RotatedAdam]:
        return [part for part in self.parts if part.block.is_trained(objective)]


def _length(count: tf.Tensor, predictions: tf.Tensor) -> tf.Tensor:
    """Adam's correction for starting at zero, a schedule, and shorter steps on noisier batches."""
    unbiased = tf.sqrt(1 - BETA_2**count) / (1 - (1 - LOOK_AHEAD) * BETA_1**count)
    schedule = tf.minimum(count / WARM_UP, 1) * (1 + count / PLATEAU) ** -COOLING
    return unbiased * schedule * tf.sqrt(tf.minimum(predictions / FULL_BATCH, 1))


def _rotated_adam(block: Block, model: keras.Model, rank: int, new: NewVariable) -> RotatedAdam:
    """Choose a basis for each side of the block."""
    kernel = block.variables[0]
    embeddings = [it for it in all_layers(model) if isinstance(it, keras.layers.Embedding)]
    is_table = any(layer.built and layer.embeddings is kernel for layer in embeddings)
    in_convolution = isinstance(block.layer, keras.layers.Conv2D)
    widest = rank * (WHOLE_IN_CONVOLUTION if in_convolution else WHOLE) + 1  # 1 for a bias

    def side(axis: int, size: int) -> Axes:
        # A table's A is diagonal already. Wide raw data are mostly noise, which rotating amplifies.
        raw = is_table or (size > widest and kernel is model.trainable_variables[0])
        if block.is_vector or size == 1 or (axis == 0 and raw):
            return Axes(axis, size)
        if size <= widest:
            return Eigenbasis(axis, size, new)
        # The basis may take a few times the block's own memory, and no more.
        return LeadingEigenbasis(axis, size, min(rank, 4 * block.height, 4 * block.width), new)

    sides = [side(0, block.height), side(1, block.width)]
    return RotatedAdam(block, sides, IN_A_TABLE if is_table else _relative_rate(block), new)


def _relative_rate(block: Block) -> float:
    """Many inputs add a step's effect up, and a few outputs have no others to make up for it."""
    if block.is_vector:
        return 1.0
    by_inputs = min(USUAL_INPUTS / block.height, 1) ** 0.5
    return by_inputs * min(block.width / USUAL_OUTPUTS, 1) ** 0.25
