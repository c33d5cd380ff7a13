"""AdamW with a schedule or with averaged weights, and the search that tunes it."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import keras
import tensorflow as tf

WARM_UP = 0.03  # of the run
RATES = [3e-3 * 2.0**i for i in range(-6, 7)]
DECAYS = [0.0, *(0.05 * 4.0**i for i in range(-2, 6))]


class Setting(NamedTuple):
    learning_rate: float
    weight_decay: float


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """Warm up, then fall to zero along a cosine or hold. The peak can change without compiling."""

    def __init__(self, steps: int, decays: bool) -> None:
        self.peak, warm_up = tf.Variable(0.0), round(WARM_UP * steps)
        self._shape = keras.optimizers.schedules.CosineDecay(
            1 / warm_up, steps - warm_up, float(not decays), warmup_target=1.0, warmup_steps=warm_up
        )

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        return self.peak * self._shape(step)


def adamw(steps: int, decays: bool) -> tuple[keras.Optimizer, Callable[[Setting], None]]:
    """Return the optimizer, and a function that gives it a setting."""
    schedule, weight_decay = Schedule(steps, decays), tf.Variable(0.0)
    optimizer = keras.optimizers.AdamW(schedule, weight_decay, beta_2=0.99)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])

    def adopt(setting: Setting) -> None:
        schedule.peak.assign(setting.learning_rate)
        weight_decay.assign(setting.weight_decay)

    return optimizer, adopt


def search(score: Callable[[Setting], float], start: Setting, least_trials: int) -> Setting:
    """Climb the grid until the best point has no untried neighbour, then try the nearest others."""
    first = RATES.index(start.learning_rate), DECAYS.index(start.weight_decay)
    scores, grid = {}, list(product(range(len(RATES)), range(len(DECAYS))))
    best = first
    while True:
        point = min((it for it in grid if it not in scores), key=lambda it: math.dist(it, best))
        if math.dist(point, best) > 1 and len(scores) >= least_trials:
            return Setting(RATES[best[0]], DECAYS[best[1]])
        scores[point] = score(Setting(RATES[point[0]], DECAYS[point[1]]))
        best = min(scores, key=scores.__getitem__)
