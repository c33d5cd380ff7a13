"""G's largest eigenpairs, from a matrix that has a row for each output and not for each weight.

With H_L = R Rᵀ and W = Rᵀ J, G = Wᵀ W has the nonzero eigenvalues of W Wᵀ, and Wᵀ maps the one's
eigenvectors to the other's. Lanczos's vectors are then short, and a Dense layer that reads the
data X costs one product with X Xᵀ in place of two with X.
"""

from typing import Any

import numpy as np
import tensorflow as tf
from scipy.sparse.linalg import LinearOperator

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.compiling import exactly
from adaptive_hf.optim.backend.layers import unrolled
from adaptive_hf.optim.curvature import spectrum
from adaptive_hf.optim.curvature.flat import length
from adaptive_hf.optim.curvature.output_loss import OutputLoss, decomposed
from adaptive_hf.optim.curvature.over_data import OverData
from adaptive_hf.optim.model.audit import noise
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import agree
from adaptive_hf.optim.solvers.data_layer import DataLayer
from adaptive_hf.optim.vectors import Tensors

FEWEST_WEIGHTS = 100_000  # below that, compiling one more product takes longer than it saves
WEIGHTS_PER_OUTPUT = 4
ROOT_ENTRIES_PER_WEIGHT = 8
SMALLEST_SHARE = 1e3  # machine epsilons of the largest eigenvalue; Wᵀ magnifies rounding below it


class OutputSpace:
    def __init__(self, products: OverData, loss: OutputLoss, root: tf.Tensor) -> None:
        self._products, self._loss, self._root = products, loss, root
        with exactly():
            objective = products.objective(products.fixed)
            self._pull = autodiff.pullback(self._table(objective), objective.weights).vjp
        self._shape, dtype = root.shape[:2], root.dtype.as_numpy_dtype
        fixed = products.fixed, root
        product = products.fastest(self._multiply, fixed, [noise(root[:, :, 0])])(fixed)

        def flat_product(u: np.ndarray) -> np.ndarray:
            return np.asarray(product([tf.constant(u.reshape(self._shape))])[0]).ravel()

        size = self._shape.num_elements()
        self._matrix = LinearOperator((size, size), flat_product, dtype=dtype)

    @classmethod
    def of(cls, products: OverData) -> OutputSpace | None:
        """Return None unless G has this form, and it pays."""
        weights = length(products.weights)
        if weights < FEWEST_WEIGHTS or not products.is_plain_gauss_newton:
            return None
        with exactly():
            objective = products.objective(products.fixed)
            outputs, effects = objective.network(objective.weights)
            loss = OutputLoss(objective, outputs, effects)
            lengths = {tuple(outputs.tensors[i].shape[:1]) for i in loss.read}
            if lengths != {(batch_size(objective.network.x),)}:
                return None
            table = loss.table(outputs.tensors)
            count = table.shape.num_elements()
            if count * max(WEIGHTS_PER_OUTPUT, loss.width / ROOT_ENTRIES_PER_WEIGHT) > weights:
                return None
            values, vectors = decomposed(loss.blocks(table))
            root, u = vectors * tf.sqrt(values)[:, None], noise(table)
            # This fails for a loss that is not convex, mixes examples, or is not finite.
            expected = autodiff.hessian_product(loss, table)(u)
            is_root = agree([_times(root, _transposed_times(root, u))], [expected])
        return cls(products, loss, root) if is_root else None

    def eigenpairs(
        self, k: int, tolerance: float, seed: int
    ) -> tuple[np.ndarray, np.ndarray] | None:
        """Return None if they reach into G's null space."""
        if k > self._matrix.shape[0]:
            return None
        values, short = spectrum.eigenpairs(self._matrix, k, tolerance, seed)
        if not values[-1] > SMALLEST_SHARE * np.finfo(values.dtype).eps * values[0]:
            return None
        vectors = np.empty((k, length(self._products.weights)), values.dtype)
        with exactly():
            for vector, u in zip(vectors, (short / np.sqrt(values)).T, strict=True):
                parts = self._pull(_times(self._root, tf.constant(u.reshape(self._shape))))
                np.concatenate([np.asarray(part).ravel() for part in parts], out=vector)
        return values, vectors.T

    def _multiply(self, fixed: Any, u: Tensors) -> Tensors:
        objective, root = self._products.objective(fixed[0]), fixed[1]
        layer, gram = DataLayer.find(objective), None
        if layer and root.shape[0] < 2 * layer.layer.kernel.shape[0]:
            x, objective = layer.cut(objective)
            gram = layer.gram(x)
        with unrolled(objective.network.model):
            _, _, jvp, vjp = autodiff.linearize(self._table(objective), objective.weights)
        first, *others = vjp(_times(root, u[0]))
        return [_transposed_times(root, jvp([first if gram is None else gram @ first, *others]))]

    def _table(self, objective: Objective) -> autodiff.Function:
        return lambda weights: (self._loss.table(objective.network(weights)[0].tensors), None)


def _times(blocks: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.linalg.matvec(blocks, rows)


def _transposed_times(blocks: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    return tf.linalg.matvec(blocks, rows, transpose_a=True)
