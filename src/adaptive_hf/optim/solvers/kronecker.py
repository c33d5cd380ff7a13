"""What the solvers that work from Kronecker factors have in common."""

from functools import partial
from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from adaptive_hf.optim.curvature.recursion import dense_chain, recursive_sample
from adaptive_hf.optim.curvature.samples import Sampler, sample
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.objective import Evaluation, Objective
from adaptive_hf.optim.vectors import Tensors
from adaptive_hf.options import KFACOptions


class Solution(NamedTuple):
    delta: Tensors
    length: tf.Tensor  # the share of δ to take
    checksum: tf.Tensor  # finite if δ is
    updates: list[tuple[keras.Variable, tf.Tensor]]  # the solver's next state


class KroneckerSolver(Protocol):
    settings: dict[str, keras.Variable]  # the options that it keeps in variables

    def interval(self, step: int) -> int:
        """Return the steps from one refresh to the next, at this point of a run."""

    def refresh(self, objective: Objective, step: tf.Tensor) -> None:
        """Learn the factors from this batch."""

    def solve(self, objective: Objective, evaluation: Evaluation, step: tf.Tensor) -> Solution:
        """Turn the gradient into a direction, and change nothing."""


def sampler_for(model: keras.Model, options: KFACOptions) -> Sampler:
    if options.factors == "kfra":
        dense_chain(model)
        return recursive_sample
    return partial(sample, every_product=options.solver == "eigen_adam")


def count_predictions(objective: Objective, evaluation: Evaluation) -> tf.Tensor:
    """Count the batch's examples, or all their positions if each gets a prediction."""
    outputs = [part for part in keras.tree.flatten(evaluation.predictions) if part is not None]
    counts = [tf.reduce_prod(tf.shape(part)[: max(part.shape.rank - 1, 1)]) for part in outputs]
    return tf.cast(tf.reduce_max([batch_size(objective.network.x), *counts]), evaluation.loss.dtype)


def is_due(step: int, every: int) -> bool:
    """Whether to refresh what is learnt from batches. At first it changes fastest."""
    return is_doubling(step) or step % every == 0


def is_doubling(step: Any) -> Any:
    """True for 0, 1, 2, 4, 8, ..."""
    return step & (step - 1) == 0
