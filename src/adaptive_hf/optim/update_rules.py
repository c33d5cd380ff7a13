"""Update rules: Keras optimizers, which take −δ in place of the gradient."""

from collections.abc import Callable
from functools import partial

import keras

UPDATE_RULES: dict[str, Callable[..., keras.Optimizer]] = {
    "plain": keras.optimizers.SGD,
    "momentum": partial(keras.optimizers.SGD, momentum=0.9),
    "nesterov": partial(keras.optimizers.SGD, momentum=0.9, nesterov=True),
    "adagrad": keras.optimizers.Adagrad,
    "rmsprop": keras.optimizers.RMSprop,
    "adam": keras.optimizers.Adam,
}
