"""What `Trainer` asks of an optimizer, and how a plain Keras optimizer answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.model.objective import Evaluation, Objective
from adaptive_hf.optim.vectors import all_finite, read

Logs = dict[str, tf.Tensor]


class Proposal(NamedTuple):
    """A step that has changed nothing yet."""

    evaluation: Evaluation
    finite: tf.Tensor
    commit: Callable[[], Logs]


class Method:
    LOGS: ClassVar[tuple[str, ...]] = ()
    DIFFERENTIATES_TWICE: ClassVar = False  # the network, that is
    chunk_size: int | None = None
    memory = 1  # how many batches `propose` takes, the newest first

    def propose(self, objective: Objective, *earlier: Objective) -> Proposal:
        raise NotImplementedError

    def preparation(self, objective_of: Callable[[Any], Objective]) -> Callable[[Any], None]:
        """Return what to run on each batch ahead of the compiled step."""
        return lambda data: None

    def build_for(self, model: keras.Model) -> None:
        """Add, once, any state that depends on the layers. Keras's `build` sees only weights."""


@dataclass
class FirstOrder(Method):
    """The update rule applied to the gradient."""

    rule: keras.Optimizer

    def propose(self, objective: Objective, *earlier: Objective) -> Proposal:
        variables = objective.network.variables
        evaluation = objective.evaluate(read(variables))

        def commit() -> Logs:
            self.rule.apply(evaluation.gradient, variables)
            return {}

        return Proposal(evaluation, all_finite([evaluation.loss, evaluation.gradient]), commit)
