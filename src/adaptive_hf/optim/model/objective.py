"""The loss h(θ) on one batch, and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.scope import PureScope
from adaptive_hf.optim.model.batches import check_one_row_per_example, rows
from adaptive_hf.optim.model.chunks import ChunkedNetwork
from adaptive_hf.optim.model.network import Effects, Network, Outputs
from adaptive_hf.optim.model.traits import Traits
from adaptive_hf.optim.vectors import Tensors, plus

LossFunction = Callable[[Any, Any, Any], tf.Tensor]  # (targets, predictions, sample weights)


class Evaluation(NamedTuple):
    loss: tf.Tensor
    gradient: Tensors
    predictions: Any
    state: Tensors  # the next values of the state variables
    unused: set[int]  # the ids of the variables that have no gradient, which Keras leaves alone


@dataclass(frozen=True)
class Objective:
    """h(θ) = L(y, f(x, θ)) + what layers add + the regularizers' penalty, around θ = `weights`."""

    network: Network
    weights: Tensors
    loss: LossFunction | None
    y: Any
    sample_weight: Any
    traits: Traits

    def __call__(self, weights: Tensors) -> tf.Tensor:
        return self.output_loss(*self.network(weights), weights)[0] + self.penalty(weights)

    def evaluate(self) -> Evaluation:
        """Backpropagation: the paper's Algorithm 1."""
        if isinstance(self.network, ChunkedNetwork):
            return self._evaluate_in_chunks()
        with tf.GradientTape() as tape:
            tape.watch(self.weights)
            outputs, effects = self.network(self.weights)
            loss, scope = self.output_loss(outputs, effects, self.weights)
            loss += self.penalty(self.weights)
        gradient = tape.gradient(loss, self.weights)
        return self._evaluation(loss, gradient, effects.predictions(outputs), scope)

    def output_loss(
        self, outputs: Outputs, effects: Effects, weights: Tensors
    ) -> tuple[tf.Tensor, PureScope]:
        """Return h without the penalty. L may read the weights too, or call the model again."""
        with PureScope(self.network.values(weights, effects.state)) as scope:
            if self.loss is None:  # the model brings its own, through `add_loss`
                return outputs.added_loss, scope
            value = self.loss(self.y, effects.predictions(outputs), self.sample_weight)
        return tf.cast(value, outputs.added_loss.dtype) + outputs.added_loss, scope

    def penalty(self, weights: Tensors) -> tf.Tensor:
        terms = [
            tf.reduce_sum(variable.regularizer(weight))
            for variable, weight in self.network.named(weights)
            if variable.regularizer
        ]
        return sum(terms, tf.zeros((), weights[0].dtype))

    def first(self, count: int) -> Objective:
        """Return the objective on the batch's first examples."""
        data = self.network.x, self.y, self.sample_weight
        check_one_row_per_example(data, "curvature_batch_size")
        x, y, sample_weight = rows(data, 0, count)
        return replace(self, network=replace(self.network, x=x), y=y, sample_weight=sample_weight)

    def in_chunks(self, size: int | None) -> Objective:
        if size is None:
            return self
        return replace(self, network=ChunkedNetwork(**vars(self.network), chunk_size=size))

    def _evaluate_in_chunks(self) -> Evaluation:
        outputs, effects, _, vjp = self.network.linearize(self.weights)
        with tf.GradientTape() as tape:
            tape.watch(point := (outputs, self.weights))
            loss, scope = self.output_loss(outputs, effects, self.weights)
            loss += self.penalty(self.weights)
        by_outputs, by_weights = autodiff.dense(tape.gradient(loss, point), like=point)
        gradient = plus(vjp(by_outputs), by_weights)
        return self._evaluation(loss, gradient, effects.predictions(outputs), scope)

    def _evaluation(
        self, loss: tf.Tensor, gradient: list[Any], predictions: Any, scope: PureScope
    ) -> Evaluation:
        unused = {id(variable) for variable, part in self.network.named(gradient) if part is None}
        gradient = autodiff.dense(gradient, like=self.weights)
        return Evaluation(loss, gradient, predictions, self.network.read_state(scope), unused)
