"""A model's curvature on given data, as a matrix that is known by its products."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from scipy.sparse.linalg import LinearOperator

from adaptive_hf.optim.backend.refusals import check_model
from adaptive_hf.optim.curvature import spectrum
from adaptive_hf.optim.curvature.flat import length
from adaptive_hf.optim.curvature.over_data import OverData
from adaptive_hf.optim.curvature.spectrum import Density, Estimate
from adaptive_hf.optim.solvers.output_space import OutputSpace
from adaptive_hf.optim.vectors import Tensors
from adaptive_hf.options import CurvatureKind, HessianFreeOptions


class Curvature:
    """The matrix at the weights, and with the Dropout mask, of the moment when it was made.

    Calling it multiplies a vector that is shaped like the trainable variables. Everything else
    takes and gives flat NumPy vectors, in which those variables lie end to end.

    The mean of (w₁ x₁ + w₂ x₂)² over x = (1, 0) and x = (0, 3) has the curvatures 1 and 9:

    >>> model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, use_bias=False)])
    >>> h = ahf.hessian(model, "mse", np.diag([1.0, 3.0]), np.zeros(2))
    >>> (h @ np.ones(2)).tolist(), h.eigenpairs(1)[0].tolist(), h.trace()
    ([1.0, 9.0], [9.0], Estimate(value=10.0, standard_error=0.0))
    """

    def __init__(self, products: OverData) -> None:
        self._products, weights = products, products.weights
        self._shapes = [tuple(weight.shape) for weight in weights]
        self._ends = np.cumsum([length([weight]) for weight in weights])
        self.shape = (length(weights), length(weights))
        self.dtype = np.dtype(weights[0].dtype.name)

    def __call__(self, v: Sequence[Any]) -> Tensors:
        if (given := [tuple(part.shape) for part in v]) != self._shapes:
            raise ValueError(
                f"v must have the shapes of the trainable variables, {self._shapes}, not {given}."
            )
        return self._products([self._tensors(v)])[0]

    def __matmul__(self, vectors: Any) -> np.ndarray:
        """Multiply a flat vector, or each column of a matrix. The columns share a forward pass."""
        vectors = np.asarray(vectors)
        if vectors.ndim not in (1, 2) or len(vectors) != self.shape[1] or np.iscomplexobj(vectors):
            raise ValueError(
                f"`@` needs a real vector or matrix with {self.shape[1]} rows, one for each "
                f"weight, but got {vectors.dtype} of shape {vectors.shape}."
            )
        columns = np.atleast_2d(vectors.T).astype(self.dtype, copy=False)
        block = [list(map(tf.constant, self.shaped(column))) for column in columns]
        results = np.empty((len(block), self.shape[0]), self.dtype)
        for result, parts in zip(results, self._products(block), strict=True):
            np.concatenate([np.asarray(part).ravel() for part in parts], out=result)
        return results.T.reshape(vectors.shape)

    def shaped(self, flat: np.ndarray) -> list[np.ndarray]:
        """Return a flat vector in the shapes of the trainable variables."""
        pieces = np.split(flat, self._ends[:-1])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]

    def to_scipy(self) -> LinearOperator:
        """Return the matrix for SciPy's solvers. A product that is not finite raises."""

        def product(vectors: np.ndarray) -> np.ndarray:
            if not np.isfinite(result := self @ vectors).all():
                raise FloatingPointError(
                    "A product with the curvature is not finite. The data or the weights may "
                    "contain NaN or infinity, or a label may be out of range."
                )
            return result

        return LinearOperator(self.shape, product, product, product, self.dtype, product)

    def eigenpairs(
        self, k: int, *, tolerance: float = 0.0, seed: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the k largest eigenvalues in descending order, and their vectors in columns.

        They come from SciPy's `eigsh`, to this relative `tolerance`; 0 is the dtype's precision.
        """
        _check_count("k", k, least=1, most=self.shape[0])
        found = self._output_space and self._output_space.eigenpairs(k, tolerance, seed)
        return found or spectrum.eigenpairs(self.to_scipy(), k, tolerance, seed)

    def trace(self, samples: int = 100, *, seed: int = 0) -> Estimate:
        """Return the mean of zᵀA z over random signs z (Hutchinson, 1989), and its standard error.

        With as many samples as weights it is exact.
        """
        _check_count("samples", samples, least=2)
        return spectrum.trace(self.to_scipy(), samples, seed)

    def diagonal(self, samples: int = 100, *, seed: int = 0) -> Estimate:
        """Return the mean of z ∘ A z (Bekas et al., 2007) as a flat vector, like `trace`."""
        _check_count("samples", samples, least=2)
        return spectrum.diagonal(self.to_scipy(), samples, seed)

    def density(
        self,
        grid: Any = None,
        *,
        width: float | None = None,
        samples: int = 10,
        steps: int = 100,
        seed: int = 0,
    ) -> Density:
        """Return the mean over the eigenvalues λᵢ of a Gaussian N(λᵢ, width²), on a grid.

        Each sample runs so many Lanczos `steps` (Lin, Saad and Yang, 2016). By default the grid
        covers the spectrum, and the width is a hundredth of its range.
        """
        _check_count("samples", samples, least=2)
        _check_count("steps", steps, least=1)
        if width is not None and not 0 < width < np.inf:
            raise ValueError(f"`width` must be positive and finite, but is {width!r}.")
        return spectrum.density(self.to_scipy(), grid, width, samples, steps, seed)

    @cached_property
    def _output_space(self) -> OutputSpace | None:
        return OutputSpace.of(self._products)

    def _tensors(self, v: Sequence[Any]) -> Tensors:
        dtype = self._products.weights[0].dtype
        return [
            part
            if isinstance(part, tf.Tensor) and part.dtype is dtype
            else keras.ops.convert_to_tensor(part, dtype)
            for part in v
        ]


def _check_count(name: str, value: Any, least: int, most: float = np.inf) -> None:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        allowed = f"from {least} to {most}" if most < np.inf else f"of at least {least}"
        raise ValueError(f"`{name}` must be a whole number {allowed}, but is {value!r}.")


def _curvature(
    kind: CurvatureKind,
    model: keras.Model,
    loss: Any,
    data: tuple[Any, Any, Any],
    training: bool,
    chunk_size: int | None,
) -> Curvature:
    HessianFreeOptions.checked({"chunk_size": chunk_size})
    check_model(model, chunk_size)
    x, y, sample_weight = data
    batched = isinstance(x, tf.data.Dataset)
    if batched and not (y is None and sample_weight is None):
        raise ValueError("A data set brings its own targets and sample weights; pass it alone.")
    return Curvature(OverData(kind, model, loss, x if batched else data, training, chunk_size))


def gauss_newton(
    model: keras.Model,
    loss: Any,
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    training: bool = True,
    chunk_size: int | None = None,
) -> Curvature:
    """Return G = Jᵀ H_L J as a `Curvature`, over arrays or a `tf.data.Dataset` of batches.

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
    return _curvature("gauss_newton", model, loss, (x, y, sample_weight), training, chunk_size)


def hessian(
    model: keras.Model,
    loss: Any,
    x: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    training: bool = True,
    chunk_size: int | None = None,
) -> Curvature:
    """Return the exact Hessian H (Pearlmutter, 1994), as `gauss_newton` returns G.

    H may be indefinite. The loss (tanh(w) − 2)² curves downwards at w = −1:

    >>> layer = keras.layers.Dense(1, "tanh", False, keras.initializers.Constant(-1))
    >>> model = keras.Sequential([keras.Input((1,)), layer])
    >>> h = hessian(model, "mse", np.ones((1, 1)), np.array([2.0]))
    >>> round(h([np.ones((1, 1))])[0].numpy().item(), 2)
    -3.18
    """
    return _curvature("hessian", model, loss, (x, y, sample_weight), training, chunk_size)
