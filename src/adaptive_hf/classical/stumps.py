"""Find the decision stump with the least weighted error."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class Stump(NamedTuple):
    """Says `sign` where the feature exceeds the threshold, and −`sign` elsewhere."""

    feature: int
    threshold: float
    sign: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.where(x[:, self.feature] > self.threshold, self.sign, -self.sign)


class StumpSearch:
    """Sorts each feature once. A search is then one sparse product and one running sum."""

    def __init__(self, x: np.ndarray) -> None:
        columns = np.ascontiguousarray(x.T)
        order = columns.argsort(axis=1)
        values = np.take_along_axis(columns, order, axis=1)
        is_new = np.ones(values.shape, bool)
        is_new[:, 1:] = values[:, 1:] != values[:, :-1]
        starts = np.flatnonzero(is_new)
        # A group holds the examples that share one value of one feature.
        layout = (np.ones(x.size), order.ravel(), np.append(starts, x.size))
        self._groups = sparse.csr_array(layout, shape=(len(starts), len(x)))
        self._feature, self._value = starts // len(x), values.ravel()[starts]
        self._is_last = np.append(np.diff(self._feature) > 0, True)

    def best(self, signed_weights: np.ndarray) -> Stump:
        """Maximize Σ wₜ bₜ h(aₜ), given wₜ bₜ."""
        total = signed_weights.sum()
        # Taking the total off at the end of each feature starts the next one's sum from zero.
        below = (
            np.cumsum(self._groups @ signed_weights - total * self._is_last) + total * self._is_last
        )
        agreement = total - 2 * below
        group = np.abs(agreement).argmax()
        sign = 1.0 if agreement[group] > 0 else -1.0
        if self._is_last[group]:  # nothing lies above: the stump is a constant
            return Stump(int(self._feature[group]), np.inf, sign)
        low, high = self._value[group : group + 2]
        middle = low / 2 + high / 2
        return Stump(int(self._feature[group]), middle if middle < high else low, sign)
