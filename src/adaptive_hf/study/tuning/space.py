"""An optimizer's search ranges as the axes of a unit cube."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from adaptive_hf.study.spec.methods import setting_types
from adaptive_hf.study.spec.optimizer import Optimizer, Scale

Settings = dict[str, float]
LARGEST_FRACTION = 0.9999
# From a value to the scale on which trials are evenly spread, and back.
SCALES: dict[Scale, tuple[Callable, Callable]] = {
    "log": (np.log, np.exp),
    "logit": (logit, expit),
    "linear": (np.asarray, np.asarray),
    "integer": (np.log1p, np.expm1),
}


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    scale: Scale
    may_widen: bool  # every value beyond the ends is known to be allowed

    def position(self, value: float) -> float:
        onto_scale, _ = SCALES[self.scale]
        low, high, at = onto_scale([self.low, self.high, value])
        return float((at - low) / (high - low))

    def value(self, position: float) -> float:
        onto_scale, back = SCALES[self.scale]
        low, high = onto_scale([self.low, self.high])
        exact = float(back(low + position * (high - low)))
        if self.scale == "integer":
            rounded: float = round(exact)
        elif self.scale == "logit":
            rounded = min(float(f"{exact:.4g}"), LARGEST_FRACTION)
        else:
            rounded = float(f"{exact:.3g}")
        return rounded if self.may_widen else min(max(rounded, self.low), self.high)


class Space:
    def __init__(self, optimizer: Optimizer) -> None:
        self.axes = {}
        for key, searched in optimizer.ranges.items():
            scale, is_known = optimizer.scale(key), key in setting_types(optimizer.method)
            may_widen = is_known and not searched.scale and scale in ("log", "logit")
            self.axes[key] = Axis(searched.search[0], searched.search[1], scale, may_widen)

    def settings(self, point: np.ndarray) -> Settings:
        pairs = zip(self.axes.items(), point, strict=True)
        return {key: axis.value(position) for (key, axis), position in pairs}

    def point(self, settings: Settings) -> np.ndarray:
        """A setting that is not given takes the middle of its range."""
        given = {key: self.axes[key].position(value) for key, value in settings.items()}
        return np.array([given.get(key, 0.5) for key in self.axes])
