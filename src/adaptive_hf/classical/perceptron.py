"""The lecture's multilayer perceptron, trained online or by Levenberg-Marquardt."""

from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.optim.hessian_free import HessianFree
from adaptive_hf.optim.trainer import Trainer


def perceptron(widths: Sequence[int]) -> keras.Model:
    """a⁽ˡ⁾ = tanh(W⁽ˡ⁾ a⁽ˡ⁻¹⁾), with `widths` from the inputs to the outputs."""
    layers = [keras.layers.Dense(width, "tanh", use_bias=False) for width in widths[1:]]
    return keras.Sequential([keras.Input((widths[0],)), *layers])


def half_squared_error(targets: tf.Tensor, outputs: tf.Tensor) -> tf.Tensor:
    """Its H_L is the identity, so G = JᵀJ/N."""
    return keras.ops.sum((outputs - targets) ** 2, axis=-1) / 2


def train_online(
    model: keras.Model, a: np.ndarray, b: np.ndarray, rate: float, passes: int, seed: int = 0
) -> Iterator[tuple[int, float]]:
    """Step on one example at a time. Yields the passes over the data so far, and the loss."""
    trainer, rng = _trainer(model, keras.optimizers.SGD(rate)), np.random.default_rng(seed)
    examples = [(tf.constant(a[[i]]), tf.constant(b[[i]])) for i in range(len(a))]
    yield 0, _loss(model, a, b)
    for done in range(1, passes + 1):
        for i in rng.permutation(len(a)):
            trainer.train_step(examples[i])
        yield done, _loss(model, a, b)


def train_levenberg_marquardt(
    model: keras.Model, a: np.ndarray, b: np.ndarray, passes: int
) -> Iterator[tuple[int, float]]:
    """Hessian-free on all examples. The gradient and every product with G count as a pass each."""
    trainer, done = (
        _trainer(model, HessianFree(line_search=True, min_damping=1e-8, cross_damping=False)),
        0,
    )
    while done <= passes:
        yield done, _loss(model, a, b)
        cg_iterations = int(trainer.train_step((a, b))["cg_iterations"])
        done += 2 + cg_iterations  # the gradient, and the warm start's product


def _trainer(model: keras.Model, optimizer: keras.Optimizer) -> Trainer:
    trainer = Trainer(model)
    trainer.compile(optimizer, half_squared_error)
    return trainer


def _loss(model: keras.Model, a: np.ndarray, b: np.ndarray) -> float:
    return float(np.mean(half_squared_error(b, model(a))))
