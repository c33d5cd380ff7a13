"""A model's curvature as a function v → G v or v → H v."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled, suits_xla
from adaptive_hf.optim.backend.refusals import check_derivatives, check_model
from adaptive_hf.optim.model.losses import loss_function
from adaptive_hf.optim.model.network import first_rows
from adaptive_hf.optim.model.objective import Curvature, Objective
from adaptive_hf.optim.vectors import Tensors, read

Product = Callable[[Sequence[Any]], Tensors]


def gauss_newton(
    model: keras.Model,
    loss: Any,
    x: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    training: bool = True,
    chunk_size: int | None = None,
) -> Product:
    """Return v → G v for G = Jᵀ H_L J, with v shaped like `model.trainable_variables`.

    G has the loss's own reduction, by default the mean over the batch, and includes the curvature
    of weight regularizers. It belongs to the weights and the Dropout mask at the time of this call.
    """
    return _product("gauss_newton", model, loss, (x, y, sample_weight), training, chunk_size)


def hessian(
    model: keras.Model,
    loss: Any,
    x: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    training: bool = True,
) -> Product:
    """Return v → H v for the exact Hessian, with the conventions of `gauss_newton`."""
    return _product("hessian", model, loss, (x, y, sample_weight), training, chunk_size=None)


def _product(
    kind: Curvature,
    model: keras.Model,
    loss: Any,
    data: Any,
    training: bool,
    chunk_size: int | None,
) -> Product:
    check_model(model, chunk_size)
    data = keras.tree.map_structure(lambda t: None if t is None else tf.convert_to_tensor(t), data)
    total = loss_function(model, loss)
    weights, state = read(model.trainable_variables), read(model.non_trainable_variables)
    network = Objective.of(model, total, data, training).network
    check_derivatives(first_rows(network, chunk_size))

    def multiply(data: Any, weights: Tensors, state: Tensors, v: Tensors) -> Tensors:
        # Forward mode would multiply the data's zero tangent by the weights in every product.
        objective = Objective.of(model, total, data, training, state, forward_mode=False)
        return objective.in_chunks(chunk_size).curvature(weights, kind)(v)

    compiled = Compiled(multiply, xla=not chunk_size and suits_xla(network))

    def product(v: Sequence[Any]) -> Tensors:
        expected, given = [tuple(w.shape) for w in weights], [tuple(part.shape) for part in v]
        if given != expected:
            raise ValueError(
                f"v must have the shapes of the trainable variables, {expected}, not {given}."
            )
        parts = [
            keras.ops.convert_to_tensor(part, w.dtype) for part, w in zip(v, weights, strict=True)
        ]
        return compiled(data, weights, state, parts)

    return product
