"""Products with the curvature of a model's loss over all its data, in one batch or in many."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend.compiling import Compiled, exactly
from adaptive_hf.optim.curvature.chunked_hessian import chunked_hessian
from adaptive_hf.optim.curvature.products import PRODUCTS
from adaptive_hf.optim.curvature.staged import Bound, Product, Staged
from adaptive_hf.optim.model import audit
from adaptive_hf.optim.model.batches import as_tensors, batch_size, shapes
from adaptive_hf.optim.model.losses import TotalLoss
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.pure_model import PureModel
from adaptive_hf.optim.model.routes import FAILURES, agree, suits_xla
from adaptive_hf.optim.vectors import Tensors, plus, read, zeros_like
from adaptive_hf.options import CurvatureKind

MAX_SHAPES = 4  # with a trace of their own; further ones share a trace


class OverData:
    """Multiplies a block of vectors, with one forward pass over each batch for all of them.

    Arrays are one batch, whose forward pass is kept for every later block too.
    """

    def __init__(
        self,
        kind: CurvatureKind,
        model: keras.Model,
        loss: Any,
        data: Any,
        training: bool,
        chunk_size: int | None,
    ) -> None:
        self._kind, self._chunk_size = kind, chunk_size
        self._dataset = data if isinstance(data, tf.data.Dataset) else None
        first = as_tensors(data if self._dataset is None else _first_batch(data))
        if loss is not None and keras.utils.unpack_x_y_sample_weight(first)[1] is None:
            _check_takes_no_targets(loss)
        self._examples = batch_size(first) if self._dataset is None else _count(data)
        self._sums = self._examples > batch_size(first) and _sums_over_examples(loss, first)
        total = None if loss is None else TotalLoss(model, loss)
        self._pure = PureModel(model, total, first, training)
        self.weights, self._state = read(self._pure.variables), read(self._pure.state_variables)
        with exactly():
            audit.check_curvature(self._pure.objective(first), chunk_size)
            audit.check_loss(self._pure.objective(first).in_chunks(chunk_size))
        self._by_shape: dict[Any, Callable[[Any], Bound]] = {}
        self._any_shape = Compiled(self._multiply, xla=False, any_shape=True)
        self.fixed = first, self.weights, self._state  # what a product on that batch rests on
        self._kept = self._bound(first) if self._dataset is None else None

    @property
    def is_plain_gauss_newton(self) -> bool:
        """Whether the matrix is Jᵀ H_L J on one batch, taken whole, and nothing more."""
        traits, regularized = self._pure.traits, any(it.regularizer for it in self._pure.variables)
        other_terms = traits.adds_losses or traits.loss_reads_weights or regularized
        in_pieces = self._dataset is not None or self._chunk_size
        return self._kind == "gauss_newton" and not (other_terms or in_pieces)

    def objective(self, fixed: Any) -> Objective:
        batch, weights, state = fixed
        objective = self._pure.objective(batch, values=(weights, state))
        return _scaled_up(objective, self._examples) if self._sums else objective

    def __call__(self, block: list[Tensors]) -> list[Tensors]:
        if self._kept:
            return [self._kept(v) for v in block]
        totals, seen = zeros_like(block), 0
        for batch in self._batches():
            product, size = self._bound(batch), batch_size(batch)
            totals = plus(totals, [product(v) for v in block], size / self._examples)
            seen += size
        if seen != self._examples:
            raise ValueError(
                f"The data set gave {self._examples} examples at first, and now {seen}. "
                "It must give the same ones on every pass; try `dataset.cache()`."
            )
        return totals

    def _batches(self) -> Iterator[Any]:
        assert self._dataset is not None
        return map(as_tensors, self._dataset)

    def _bound(self, batch: Any) -> Bound:
        fixed, shape = (batch, self.weights, self._state), _shapes_in_full(batch)
        if shape not in self._by_shape:
            if len(self._by_shape) >= MAX_SHAPES:
                return partial(self._any_shape, fixed)
            self._by_shape[shape] = self.fastest(self._multiply, fixed, audit.noise(self.weights))
        return self._by_shape[shape](fixed)

    def fastest(self, product: Product, fixed: Any, v: Tensors) -> Callable[[Any], Bound]:
        """Return the fastest route that agrees with plain, eager TensorFlow."""
        size = batch_size(fixed)
        with exactly():
            expected = product(fixed, v)
        xla = not self._chunk_size and suits_xla(self._pure, size, second_derivatives=True)
        for with_xla in (True, False) if xla else (False,):
            with suppress(*FAILURES):
                staged = Staged(product, fixed, v, with_xla)
                if agree(staged(fixed)(v), expected):
                    return staged
        plain = Compiled(product, xla=False)
        return lambda fixed: partial(plain, fixed)

    def _multiply(self, fixed: Any, v: Tensors) -> Tensors:
        chunked = self._kind == "hessian" and self._chunk_size
        product = chunked_hessian if chunked else PRODUCTS[self._kind]
        return product(self.objective(fixed).in_chunks(self._chunk_size))(v)


def _first_batch(dataset: tf.data.Dataset) -> Any:
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("The data set never ends. Pass `dataset.take(batches)`.")
    batch = next(iter(dataset), None)
    if batch is None:
        raise ValueError("The data set is empty.")
    if len({shape[:1] for shape in shapes(batch)}) > 1 or () in shapes(batch):
        raise ValueError(
            f"The data set must give batches, but its parts have the shapes {shapes(batch)}. "
            "Pass `dataset.batch(size)`."
        )
    return batch


def _check_takes_no_targets(loss: Any) -> None:
    """A function of the user's may ignore its targets; none of Keras's does."""
    for part in filter(None, keras.tree.flatten(loss)):
        if keras.losses.get(part).__module__.startswith("keras."):
            raise ValueError(f"The loss {part!r} needs targets: pass y, or batches (x, y).")


def _count(dataset: tf.data.Dataset) -> int:
    return sum(batch_size(batch) for batch in dataset)


def _shapes_in_full(batch: Any) -> Any:
    """A sparse or ragged batch has as many shapes as it has numbers of entries."""
    return shapes(tf.nest.flatten(batch, expand_composites=True))


def _sums_over_examples(loss: Any, batch: Any) -> bool:
    """Whether the batches' losses add up. Otherwise they are averaged, by their sizes."""
    reductions = {getattr(it, "reduction", "mean") for it in keras.tree.flatten(loss) if it}
    weighted = keras.utils.unpack_x_y_sample_weight(batch)[2] is not None
    mixed = "sum" in reductions and len(reductions) > 1
    if mixed or (weighted and "mean_with_sample_weight" in reductions):
        raise UnsupportedError(
            f"Losses with the reductions {sorted(reductions, key=str)} cannot be put together "
            "from batches. Pass arrays, with `chunk_size` if memory is short."
        )
    return reductions == {"sum"}


def _scaled_up(objective: Objective, examples: int) -> Objective:
    """Let a batch's sum stand for all examples, so that it can be averaged like the other terms."""
    loss, size = objective.loss, batch_size(objective.network.x)
    assert loss is not None

    def scaled(*arguments: Any) -> tf.Tensor:
        value = loss(*arguments)
        return value * examples / tf.cast(size, value.dtype)

    return replace(objective, loss=scaled)
