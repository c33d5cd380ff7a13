"""One step's linear system, (C + λD) δ = −∇h, for a curvature C that is G or H."""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.curvature.products import PRODUCTS
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, plus, scaled, total
from adaptive_hf.options import CurvatureKind, HessianFreeOptions


class CurvatureBatch(NamedTuple):
    share: float  # of the average over the batches
    objective: Objective


@dataclass(frozen=True)
class System:
    objective: Objective  # gives the gradient
    batches: list[CurvatureBatch]
    curvature: CurvatureKind
    damping: tf.Tensor
    scale: Tensors | None  # D's diagonal, unless D is the identity

    @classmethod
    def of(
        cls,
        objectives: list[Objective],
        damping: tf.Tensor,
        options: HessianFreeOptions,
        scale: Tensors | None = None,
    ) -> System:
        """`objectives` are those of the latest batches, the newest first."""
        shares = [options.curvature_decay**age for age in range(len(objectives))]
        batches = [
            CurvatureBatch(share / sum(shares), _at_most(objective, options.curvature_batch_size))
            for share, objective in zip(shares, objectives, strict=True)
        ]
        return cls(objectives[0], batches, options.curvature, damping, scale)

    def matrix(self) -> LinearMap:
        """Return v → (C + λD) v."""
        terms = [(share, PRODUCTS[self.curvature](batch)) for share, batch in self.batches]
        return lambda v: plus(
            total([scaled(share, c(v)) for share, c in terms]), self.scaled(v), self.damping
        )

    def scaled(self, v: Tensors, power: int = 1) -> Tensors:
        """Multiply by a power of D."""
        if self.scale is None:
            return v
        return [entry**power * part for entry, part in zip(self.scale, v, strict=True)]


def _at_most(objective: Objective, count: int | None) -> Objective:
    size = batch_size(objective.network.x)
    if count is None or (isinstance(size, int) and size <= count):
        return objective
    return objective.first(count)
