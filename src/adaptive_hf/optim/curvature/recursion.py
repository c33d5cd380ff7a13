"""KFRA (Botev, Ritter and Barber, 2017): the factors of a chain of Dense layers, without noise.

The last layer's S is the sum of H_L over the batch. Each earlier one follows from the next, as
(W S Wᵀ) ∘ mean(φ′ φ′ᵀ), for the kernel W and the slopes φ′ of the activation in between.
"""

from itertools import pairwise

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.layers import is_plain
from adaptive_hf.optim.backend.taps import intercepted, tapped
from adaptive_hf.optim.curvature import products
from adaptive_hf.optim.curvature.blocks import Block
from adaptive_hf.optim.curvature.samples import Sample, input_rows
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import all_finite

layers = keras.layers
ELEMENTWISE = (layers.Activation, layers.ReLU, layers.LeakyReLU, layers.ELU, layers.Dropout)
MIXING = ("softmax", "log_softmax", "sparsemax", "glu")


def recursive_sample(
    objective: Objective, blocks: list[Block], seed: tf.Tensor
) -> tuple[tf.Tensor, list[Sample]]:
    """Stands in for `samples.sample`."""
    network, weights = objective.network, objective.weights
    chain = dense_chain(network.model)
    with tf.GradientTape(persistent=True) as tape, tapped(chain) as calls:
        tape.watch(weights)
        outputs, effects = network(weights)
    if any(len(calls[layer]) != 1 or calls[layer][0].inputs.shape.rank != 2 for layer in chain):
        raise UnsupportedError('factors="kfra" needs each Dense layer to run once, on a matrix.')

    factors = {chain[-1]: _last_factor(objective, chain[-1])}
    for later, earlier in pairwise(reversed(chain)):
        kernel = tf.convert_to_tensor(effects.scope.get_current_value(later.kernel))
        slopes = tape.gradient(calls[later][0].inputs, calls[earlier][0].preactivation)
        gram = tf.matmul(slopes, slopes, transpose_a=True) / tf.cast(
            tf.shape(slopes)[0], slopes.dtype
        )
        factors[earlier] = tf.matmul(kernel @ factors[later], kernel, transpose_b=True) * gram

    samples = [
        Sample(
            input_rows(block, calls[block.layer], weights[0].dtype),
            _root(factors[block.layer]),
            reads_data=block.layer is chain[0],
        )
        for block in blocks
    ]
    loss, _ = objective.output_loss(outputs, effects, weights)
    return all_finite([loss, [[it.inputs, it.outputs] for it in samples]]), samples


def dense_chain(model: keras.Model) -> list[keras.Layer]:
    """Return the model's Dense layers in order, or refuse a model that is not such a chain."""
    steps = _steps(model)
    chain = [step for step in steps if type(step) is layers.Dense]
    inner = steps[steps.index(chain[0]) : steps.index(chain[-1])] if chain else []
    for step in steps:
        is_frozen_dense = step in chain and not step.trainable_variables
        fits = is_plain(step, layers.Dense) or is_frozen_dense or type(step) in ELEMENTWISE
        reshapes = type(step) in (layers.Flatten, layers.Reshape, layers.Softmax)
        mixes = getattr(getattr(step, "activation", None), "__name__", "") in MIXING
        if not (fits or reshapes) or (step in inner and (mixes or reshapes)):
            raise UnsupportedError(
                'factors="kfra" needs a chain of Dense layers with element-wise activations '
                f"between them, which {step.name!r} ({type(step).__name__}) breaks."
            )
    return chain


def _steps(model: keras.Model) -> list[keras.Operation]:
    """A subclassed model's `call` may do anything, so it is one step, and not a Dense layer."""
    if isinstance(model, keras.Sequential):
        parts = model.layers
    elif isinstance(model, keras.Function) and len(model.inputs) == len(model.outputs) == 1:
        parts = [it for it in model.operations if not isinstance(it, layers.InputLayer)]
    else:
        return [model]
    return [step for part in parts for step in _steps(part)]


def _last_factor(objective: Objective, layer: keras.Layer) -> tf.Tensor:
    """The Gauss-Newton matrix of a shift that is added to every example's pre-activation."""

    def shifted(shift: tf.Tensor) -> tuple:
        with intercepted(layer, lambda _, preactivation: preactivation + shift):
            return objective.network(objective.weights)

    identity = tf.eye(layer.units, dtype=objective.weights[0].dtype)
    outputs, effects, jvp, vjp = autodiff.linearize(shifted, tf.zeros_like(identity[0]))
    loss_hessian = products.output_hessian(objective, outputs, effects)
    return tf.map_fn(lambda unit: vjp(loss_hessian(jvp(unit))), identity, parallel_iterations=1)


def _root(factor: tf.Tensor) -> tf.Tensor:
    """Return R with RᵀR = S. A shift of rounding's size keeps a singular S from failing."""
    limits, exact = np.finfo(factor.dtype.as_numpy_dtype), tf.cast(factor, tf.float64)
    shift = 4 * float(limits.eps) * tf.linalg.trace(exact) + float(limits.tiny)
    lower = tf.linalg.cholesky(exact + shift * tf.eye(factor.shape[0], dtype=tf.float64))
    return tf.cast(tf.transpose(lower), factor.dtype)
