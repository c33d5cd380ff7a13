"""The loss h(θ) on one batch, and its derivatives."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import keras
import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.layers import suits_forward_mode, unrolled
from adaptive_hf.optim.model.losses import LossFunction
from adaptive_hf.optim.model.network import ChunkedNetwork, Effects, Network, first_rows, rows
from adaptive_hf.optim.vectors import Tensors, plus, read

Curvature = Literal["gauss_newton", "hessian"]


class Evaluation(NamedTuple):
    loss: tf.Tensor
    gradient: Tensors
    predictions: Any
    state: Tensors  # the next values of the non-trainable variables


@dataclass(frozen=True)
class Objective:
    """h(θ) = L(y, f(x, θ)) + the regularizers' penalty on θ."""

    network: Network
    loss: LossFunction
    y: Any
    sample_weight: Any = None

    @classmethod
    def of(
        cls,
        model: keras.Model,
        loss: LossFunction,
        data: Any,
        training: bool = True,
        state: Tensors | None = None,
        forward_mode: bool = True,
    ) -> "Objective":
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        state = read(model.non_trainable_variables) if state is None else state
        forward_mode = forward_mode and suits_forward_mode(model)
        network = Network(model, x, model.trainable_variables, state, training, forward_mode)
        return cls(network, loss, y, sample_weight)

    def in_chunks(self, size: int | None) -> "Objective":
        if size is None:
            return self
        return replace(self, network=ChunkedNetwork(**vars(self.network), chunk_size=size))

    def first(self, count: int) -> "Objective":
        """Return the objective on the batch's first examples."""
        y, sample_weight = rows((self.y, self.sample_weight), 0, count)
        return Objective(first_rows(self.network, count), self.loss, y, sample_weight)

    def __call__(self, weights: Tensors) -> tf.Tensor:
        return self.output_loss(*self.network(weights)) + self.penalty(weights)

    def evaluate(self, weights: Tensors) -> Evaluation:
        """Backpropagation: the paper's Algorithm 1."""
        outputs, effects, vjp = self.network.pullback(weights)
        loss, slope = autodiff.gradient(lambda f: self.output_loss(f, effects), outputs)
        gradient = vjp(slope)
        if self._regularized:
            penalty, pull = autodiff.gradient(self.penalty, weights)
            loss, gradient = loss + penalty, plus(gradient, pull)
        return Evaluation(loss, gradient, effects.predictions(outputs), effects.state)

    def curvature(self, weights: Tensors, kind: Curvature) -> autodiff.LinearMap:
        return self.hessian(weights) if kind == "hessian" else self.gauss_newton(weights)

    def hessian(self, weights: Tensors) -> autodiff.LinearMap:
        """v → H v: Algorithm 4."""
        with unrolled(self.network.model):
            return autodiff.hessian_product(self, weights, self.network.forward_mode)

    def gauss_newton(self, weights: Tensors) -> autodiff.LinearMap:
        """v → Jᵀ H_L J v, plus the penalty's exact curvature: Algorithm 5."""
        outputs, effects, jvp, vjp = self.network.linearize(weights)
        loss_hessian = self.output_hessian(outputs, effects)

        def product(v: Tensors) -> Tensors:
            return vjp(loss_hessian(jvp(v)))

        if not self._regularized:
            return product
        penalty_hessian = autodiff.hessian_product(self.penalty, weights, forward_mode=False)
        return lambda v: plus(product(v), penalty_hessian(v))

    def output_hessian(self, outputs: Tensors, effects: Effects) -> autodiff.LinearMap:
        """u → H_L u."""
        return autodiff.hessian_product(
            lambda f: self.output_loss(f, effects), outputs, forward_mode=False
        )

    def penalty(self, weights: Tensors) -> tf.Tensor:
        # A Tail's weights start with a pre-activation, so pair them up from the end.
        pairs = zip(reversed(self.network.variables), reversed(weights), strict=False)
        terms = (tf.reduce_sum(v.regularizer(w)) for v, w in pairs if v.regularizer)
        return sum(terms, tf.zeros((), weights[0].dtype))

    @property
    def _regularized(self) -> bool:
        return any(variable.regularizer for variable in self.network.variables)

    def output_loss(self, outputs: Tensors, effects: Effects) -> tf.Tensor:
        return self.loss(self.y, effects.predictions(outputs), self.sample_weight) + outputs[0][0]
