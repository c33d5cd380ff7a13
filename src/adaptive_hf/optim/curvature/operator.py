"""A model's curvature on given data, as a function v → G v or v → H v."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import keras

from adaptive_hf.optim.backend.compiling import Compiled, exactly
from adaptive_hf.optim.backend.refusals import check_model
from adaptive_hf.optim.curvature.products import PRODUCTS
from adaptive_hf.optim.model import audit
from adaptive_hf.optim.model.batches import as_tensors, batch_size
from adaptive_hf.optim.model.losses import TotalLoss
from adaptive_hf.optim.model.pure_model import PureModel
from adaptive_hf.optim.model.routes import FAILURES, agree, suits_xla
from adaptive_hf.optim.vectors import Tensors, read
from adaptive_hf.options import CurvatureKind, HessianFreeOptions


class Curvature:
    """The matrix at the weights, and with the Dropout mask, of the moment when it was made."""

    def __init__(
        self,
        kind: CurvatureKind,
        model: keras.Model,
        loss: Any,
        data: Any,
        training: bool,
        chunk_size: int | None,
    ) -> None:
        HessianFreeOptions.checked({"curvature": kind, "chunk_size": chunk_size})
        check_model(model, chunk_size)
        self._kind, self._chunk_size, self._data = kind, chunk_size, as_tensors(data)
        total = None if loss is None else TotalLoss(model, loss)
        self._pure = PureModel(model, total, self._data, training)
        self._weights, self._state = read(self._pure.variables), read(self._pure.state_variables)
        with exactly():
            audit.check_curvature(self._pure.objective(self._data), chunk_size)
            audit.check_loss(self._pure.objective(self._data).in_chunks(chunk_size))
        self._product = self._fastest_product()

    def __call__(self, v: Sequence[Any]) -> Tensors:
        expected = [tuple(weight.shape) for weight in self._weights]
        if (given := [tuple(part.shape) for part in v]) != expected:
            raise ValueError(
                f"v must have the shapes of the trainable variables, {expected}, not {given}."
            )
        dtype = self._weights[0].dtype
        parts = [keras.ops.convert_to_tensor(part, dtype) for part in v]
        return self._product(self._data, self._weights, self._state, parts)

    def _multiply(self, data: Any, weights: Tensors, state: Tensors, v: Tensors) -> Tensors:
        objective = self._pure.objective(data, values=(weights, state))
        return PRODUCTS[self._kind](objective.in_chunks(self._chunk_size))(v)

    def _fastest_product(self) -> Compiled:
        size = batch_size(self._data)
        if not self._chunk_size and suits_xla(self._pure, size, second_derivatives=True):
            arguments = self._data, self._weights, self._state, audit.noise(self._weights)
            with exactly():
                expected = self._multiply(*arguments)
            fast = Compiled(self._multiply, xla=True)
            with suppress(*FAILURES):
                if agree(fast(*arguments), expected):
                    return fast
        return Compiled(self._multiply, xla=False)


def gauss_newton(
    model: keras.Model,
    loss: Any,
    x: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    training: bool = True,
    chunk_size: int | None = None,
) -> Curvature:
    """Return v → G v for G = Jᵀ H_L J, with v shaped like `model.trainable_variables`.

    J is the Jacobian of the model's outputs in its weights, and H_L the Hessian of the loss in
    those outputs (Schraudolph, 2002). G has the loss's own reduction, by default the mean over the
    batch, and includes the curvature of regularizers. It belongs to the weights and the Dropout
    mask at the time of this call.

    The mean of (w x − y)² over x = 1 and x = 3 has the curvature 10:

    >>> model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, use_bias=False)])
    >>> g = gauss_newton(model, "mse", np.array([[1.0], [3.0]]), np.zeros(2))
    >>> g([np.ones((1, 1))])[0].numpy().item()
    10.0
    """
    return Curvature("gauss_newton", model, loss, (x, y, sample_weight), training, chunk_size)


def hessian(
    model: keras.Model,
    loss: Any,
    x: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    training: bool = True,
) -> Curvature:
    """Return v → H v for the exact Hessian (Pearlmutter, 1994), as `gauss_newton` does for G.

    H may be indefinite. The loss (tanh(w) − 2)² curves downwards at w = −1:

    >>> layer = keras.layers.Dense(1, "tanh", False, keras.initializers.Constant(-1))
    >>> model = keras.Sequential([keras.Input((1,)), layer])
    >>> h = hessian(model, "mse", np.ones((1, 1)), np.array([2.0]))
    >>> round(h([np.ones((1, 1))])[0].numpy().item(), 2)
    -3.18
    """
    return Curvature("hessian", model, loss, (x, y, sample_weight), training, chunk_size=None)
