"""AdaBoost as coordinate descent on the exponential loss."""

from collections.abc import Iterator
from itertools import accumulate
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from adaptive_hf.classical.descent import minimize
from adaptive_hf.classical.problems import Function
from adaptive_hf.classical.stumps import Stump, StumpSearch

# Each stump is a coordinate, but the loss sees only the margins bₜ·H(aₜ), so those are the iterate.
# Its logarithm has the same minimizers along every line, and cannot underflow.
LOG_EXPONENTIAL_LOSS = Function(lambda m: logsumexp(-m), gradient=lambda m: -softmax(-m))
ROUNDING = 1e-12


class AdaBoost(ClassifierMixin, BaseEstimator):
    """Boost decision stumps to tell two classes apart; `classes_[1]` counts as +1.

    After `fit`, `stumps_`, `steps_` and `errors_` hold each round's stump, step and weighted error.

    Example:
        >>> booster = AdaBoost().fit([[0], [1], [2], [3]], ["low", "low", "high", "high"])
        >>> booster.predict([[0.5], [2.5]]).tolist()
        ['low', 'high']
    """

    classes_: np.ndarray
    stumps_: list[Stump]
    steps_: np.ndarray
    errors_: np.ndarray

    def __init__(self, n_estimators: int = 50) -> None:
        self.n_estimators = n_estimators

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not isinstance(self.n_estimators, Integral) or self.n_estimators < 1:
            raise ValueError(f"n_estimators must be a positive integer, not {self.n_estimators!r}.")
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, index = np.unique(y, return_inverse=True)
        if len(self.classes_) != 2:
            raise ValueError(
                f"Only binary classification is supported; y has {len(self.classes_)} classes."
            )
        labels, search = 2.0 * index - 1, StumpSearch(x)
        stumps: list[Stump] = []
        errors: list[float] = []

        def best_coordinate(
            _: Function, margins: np.ndarray, gradient: np.ndarray
        ) -> np.ndarray | None:
            if errors and errors[-1] == 0:  # a perfect stump leaves nothing to correct
                return None
            stump = search.best(-gradient * labels)
            agreement = labels * stump(x)
            if (error := -gradient[agreement < 0].sum() + 0.0) >= 0.5 - ROUNDING:
                return None
            stumps.append(stump)
            errors.append(error)
            return agreement

        def exact_step(*_: Any) -> float:
            error = max(errors[-1], ROUNDING)  # a perfect stump's step would be infinite
            return np.log((1 - error) / error) / 2

        result = minimize(
            LOG_EXPONENTIAL_LOSS,
            np.zeros(len(x)),
            best_coordinate,
            exact_step,
            tolerance=0,
            max_iterations=self.n_estimators,
            keep_path=False,
        )
        self.stumps_, self.steps_, self.errors_ = stumps, result.steps, np.array(errors)
        return self

    def staged_decision_function(self, X: ArrayLike) -> Iterator[np.ndarray]:
        return accumulate(self._votes(self._checked(X)))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        x = self._checked(X)
        return sum(self._votes(x), np.zeros(len(x)))

    def predict(self, X: ArrayLike) -> np.ndarray:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def _votes(self, x: np.ndarray) -> Iterator[np.ndarray]:
        return (step * stump(x) for step, stump in zip(self.steps_, self.stumps_, strict=True))

    def _checked(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
