"""Solve the damped system exactly, from the rows of J.

In the eigenbasis of H_L, G = Jᵀ diag(e) J + diag(p), where p is the regularizers' curvature, and
∇h = Jᵀ s + q, where s is the loss's slope in the outputs and q the regularizers' gradient.
"""

from collections.abc import Callable

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.curvature.flat import flatten, unflatten
from adaptive_hf.optim.curvature.output_loss import Blocks, OutputLoss, decomposed
from adaptive_hf.optim.curvature.rows import Rows
from adaptive_hf.optim.model.audit import noise
from adaptive_hf.optim.model.network import Effects, Outputs
from adaptive_hf.optim.model.objective import Evaluation, Objective
from adaptive_hf.optim.solvers.damped import Solve, Solved, exact
from adaptive_hf.optim.solvers.lapack import factorised, gram
from adaptive_hf.optim.vectors import Tensors


class LeastSquares:
    """The terms of one batch's system. `make_rows` gives J in the eigenbasis of some blocks."""

    def __init__(
        self,
        objective: Objective,
        outputs: Outputs,
        effects: Effects,
        loss: OutputLoss,
        make_rows: Callable[[Blocks], Rows],
    ) -> None:
        weights = objective.weights
        self._loss, self._table = loss, loss.table(outputs.tensors)
        self._blocks = decomposed(loss.blocks(self._table))
        self.rows = make_rows(self._blocks)
        self.curvatures = flatten([self._blocks.eigenvalues])  # e
        self.slopes = self._blocks.coordinates(autodiff.gradient(loss, self._table))  # s

        self.regularized = any(it.regularizer for it in objective.network.variables)
        penalty_hessian = autodiff.hessian_product(objective.penalty, weights)
        ones = [tf.ones_like(weight) for weight in weights]
        self.penalty_curvature = tf.nn.relu(flatten(penalty_hessian(ones)))  # p
        self.penalty_slope = flatten(autodiff.gradient(objective.penalty, weights))  # q

        by_outputs, self.witness = self.rows.sum(
            lambda rows, *vectors: [_transposed(rows, u) for u in vectors],
            self.slopes,
            self._blocks.coordinates(noise(self._table)),
        )
        self.gradient = by_outputs + self.penalty_slope
        value, scope = objective.output_loss(outputs, effects, weights)
        self.evaluation = Evaluation(
            value + objective.penalty(weights),
            unflatten(self.gradient, weights),
            effects.predictions(outputs),
            objective.network.read_state(scope),
            unused=set(),
        )

    def change(self, tensors: Tensors) -> tf.Tensor:
        """Return how far other outputs lie from the present ones, an entry for each row."""
        return self._blocks.coordinates(self._loss.table(tensors) - self._table)


def witness(objective: Objective) -> tf.Tensor:
    """Return Jᵀ u for a fixed u, by backpropagation. The gradient may be too small to test J."""
    outputs, effects, _, vjp = objective.network.linearize(objective.weights)
    loss = OutputLoss(objective, outputs, effects)
    table, _, untable = autodiff.pullback(lambda it: (loss.table(it.tensors), None), outputs)
    return flatten(vjp(untable(noise(table))))


class ByParameters:
    """Factorise G + λ D itself, which has a row for each weight."""

    name = "parameter"

    def __init__(self, terms: LeastSquares) -> None:
        self._terms, self.evaluation, self.witness = terms, terms.evaluation, terms.witness
        self._gram = terms.rows.sum(gram, terms.curvatures)
        self.diagonal = tf.linalg.diag_part(self._gram) + terms.penalty_curvature

    def scaled_by(self, scale: tf.Tensor) -> Solve:
        terms = self._terms

        def solve(damping: tf.Tensor) -> Solved:
            inverse = factorised(self._gram, terms.penalty_curvature + damping * scale)
            step = -inverse(terms.gradient)

            def pull(rows: tf.Tensor, curvatures: tf.Tensor, change: tf.Tensor) -> tf.Tensor:
                return _transposed(rows, curvatures * (change - tf.linalg.matvec(rows, step)))

            def correction(tensors: Tensors) -> tf.Tensor:
                return -inverse(terms.rows.sum(pull, terms.curvatures, terms.change(tensors)))

            return exact(step, terms.gradient)._replace(correction=correction)

        return solve


class ByResiduals:
    """Factorise I + W E⁻¹ Wᵀ, which has a row for each output, for W = diag(√e) J, E = p + λ D.

    Woodbury's identity gives (Wᵀ W + E)⁻¹ Wᵀ = E⁻¹ Wᵀ (I + W E⁻¹ Wᵀ)⁻¹. So ∇h is split into Wᵀ r
    and a rest, which is zero in least squares. Only the rest suffers from cancellation at small λ.
    """

    name = "residual"

    def __init__(self, terms: LeastSquares) -> None:
        self._terms, self.evaluation, self.witness = terms, terms.evaluation, terms.witness
        self._j: tf.Tensor = terms.rows.matrix
        self._roots = tf.sqrt(terms.curvatures)
        self._residuals = tf.math.divide_no_nan(terms.slopes, self._roots)
        where_flat = tf.where(self._roots > 0, tf.zeros_like(terms.slopes), terms.slopes)
        self._rest = _transposed(self._j, where_flat) + terms.penalty_slope
        self.diagonal = terms.rows.diagonal + terms.penalty_curvature

    def scaled_by(self, scale: tf.Tensor) -> Solve:
        terms = self._terms
        # Without regularizers E is a multiple of D, and one Gram matrix serves every λ.
        shared = None if terms.regularized else self._kernel(scale)

        def solve(damping: tf.Tensor) -> Solved:
            diagonal = terms.penalty_curvature + damping * scale  # E
            if shared is None:
                inverse = self._inverse(self._kernel(diagonal), tf.ones_like(damping), diagonal)
            else:
                inverse = self._inverse(shared, damping, scale)
            free = self._rest / diagonal
            step = -free - inverse(self._residuals - self._roots * tf.linalg.matvec(self._j, free))

            def correction(tensors: Tensors) -> tf.Tensor:
                departure = terms.change(tensors) - tf.linalg.matvec(self._j, step)
                return -inverse(self._roots * departure)

            return exact(step, terms.gradient)._replace(correction=correction)

        return solve

    def _kernel(self, diagonal: tf.Tensor) -> tf.Tensor:
        return gram(self._j, 1 / diagonal, of_rows=True) * self._roots * self._roots[:, None]

    def _inverse(
        self, kernel: tf.Tensor, multiple: tf.Tensor, diagonal: tf.Tensor
    ) -> Callable[[tf.Tensor], tf.Tensor]:
        """Return r → (Wᵀ W + E)⁻¹ Wᵀ r, for E = `multiple` × `diagonal`."""
        inverse = factorised(kernel, multiple)
        return lambda r: _transposed(self._j, self._roots * inverse(r)) / diagonal


def _transposed(rows: tf.Tensor, u: tf.Tensor) -> tf.Tensor:
    return (u[None] @ rows)[0]
