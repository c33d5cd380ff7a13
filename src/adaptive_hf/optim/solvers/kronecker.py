"""What the solvers that work from Kronecker factors have in common."""

from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from adaptive_hf.optim.model.objective import Evaluation, Objective
from adaptive_hf.optim.vectors import Tensors


class Solution(NamedTuple):
    delta: Tensors
    length: tf.Tensor  # the share of δ to take
    checksum: tf.Tensor  # finite if δ is
    updates: list[tuple[keras.Variable, tf.Tensor]]  # the solver's next state


class KroneckerSolver(Protocol):
    settings: dict[str, keras.Variable]  # the options that it keeps in variables

    def refresh(self, objective: Objective, step: tf.Tensor) -> None:
        """Learn the factors from this batch."""

    def solve(self, objective: Objective, evaluation: Evaluation, step: tf.Tensor) -> Solution:
        """Turn the gradient into a direction, and change nothing."""


def is_doubling(step: Any) -> Any:
    """True for 0, 1, 2, 4, 8, ..."""
    return step & (step - 1) == 0
