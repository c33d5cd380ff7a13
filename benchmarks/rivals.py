"""AdamW with warm-up and cosine decay, and the search that tunes it."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import keras
import tensorflow as tf

WARM_UP = 0.03  # of the run
RATES = [3e-3 * 2.0**i for i in range(-6, 10)]
DECAYS = [0.0, *(0.05 * 4.0**i for i in range(-2, 6))]


class Setting(NamedTuple):
    learning_rate: float
    weight_decay: float


FIRST = Setting(0.006, 0.05)


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """Warm up, then fall to zero along a cosine. The peak can change without compiling."""

    def __init__(self, steps: int) -> None:
        self.peak, warm_up = tf.Variable(0.0), round(WARM_UP * steps)
        self._shape = keras.optimizers.schedules.CosineDecay(
            1 / warm_up, steps - warm_up, warmup_target=1.0, warmup_steps=warm_up
        )

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return self.peak * self._shape(step)


def adamw(steps: int) -> tuple[keras.Optimizer, Callable[[Setting], None]]:
    """Return the optimizer, and a function that gives it a setting."""
    schedule, weight_decay = Schedule(steps), tf.Variable(0.0)
    optimizer = keras.optimizers.AdamW(schedule, weight_decay, beta_2=0.99)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])

    def adopt(setting: Setting) -> None:
        schedule.peak.assign(setting.learning_rate)
        weight_decay.assign(setting.weight_decay)

    return optimizer, adopt


def search(score: Callable[[Setting], float]) -> Setting:
    """Climb the grid until all four neighbours of the best point have been tried."""
    scores, grid = {}, list(product(range(len(RATES)), range(len(DECAYS))))
    best = RATES.index(FIRST.learning_rate), DECAYS.index(FIRST.weight_decay)
    while True:
        point = min((it for it in grid if it not in scores), key=lambda it: math.dist(it, best))
        if math.dist(point, best) > 1:
            return Setting(RATES[best[0]], DECAYS[best[1]])
        scores[point] = score(Setting(RATES[point[0]], DECAYS[point[1]]))
        best = min(scores, key=scores.__getitem__)
