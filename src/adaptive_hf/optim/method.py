"""What a training step asks of an optimizer: find a direction, then advance along it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.model.objective import Evaluation, Objective
from adaptive_hf.optim.model.routes import Route, agree
from adaptive_hf.optim.vectors import Tensors, read

Logs = dict[str, tf.Tensor]
Upkeep = Callable[[Objective, tf.Tensor], None]  # takes the batch and the number of the step


@dataclass(frozen=True)
class Needs:
    logs: tuple[str, ...] = ()  # the keys of what `advance` returns
    loss_curvature: bool = False
    network_curvature: bool = False  # products with G or H
    batches: int = 1  # how many of the latest `direction` takes
    chunk_size: int | None = None
    sample_space: bool = False  # whether it may be tried
    by_example: bool = False  # likewise
    compiles_parts: bool = False  # it hands parts of its step to XLA itself


@dataclass(frozen=True)
class Direction:
    evaluation: Evaluation
    # Numbers that are finite if the direction is, and by which another route can confirm it.
    checksums: Logs
    delta: Tensors = field(default_factory=list)
    space: str | None = None  # where CG ran


class Method:
    needs = Needs()

    def build_for(self, model: keras.Model) -> None:
        """Make the optimizer's state, once."""
        raise NotImplementedError

    def position(self, variables: list[keras.Variable]) -> Tensors:
        """Return the weights from which the next step starts."""
        return read(variables)

    def upkeep(self) -> Upkeep | None:
        """Return any occasional work that is due ahead of this step. It is compiled apart."""
        return None

    def direction(self, objectives: list[Objective], route: Route) -> Any:
        """Return a `Direction` for the latest batches, the newest first. Change nothing."""
        raise NotImplementedError

    def advance(self, objective: Objective, direction: Any) -> Logs:
        """Move the weights, and update the optimizer's state."""
        raise NotImplementedError

    def confirms(self, checksums: Logs, objectives: list[Objective]) -> bool:
        """Whether the plain route agrees with the step just taken from these objectives."""
        expected = gradient_checksums(objectives[0].evaluate())
        return all(agree([checksums[name]], [value]) for name, value in expected.items())


def gradient_checksums(evaluation: Evaluation) -> Logs:
    size = tf.add_n([tf.reduce_sum(tf.abs(part)) for part in evaluation.gradient])
    return {"loss": evaluation.loss, "gradient": size}
