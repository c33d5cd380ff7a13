"""Run users' code on given values of its variables, and change none of them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Self

import keras
import tensorflow as tf

from adaptive_hf.optim.vectors import Tensors

Offsets = dict[int, Tensors]  # by the id of a weight that a layer assigns


class PureScope(keras.StatelessScope):
    """Variables read as the given values. Assignments last until the scope ends, and are listed.

    A layer may assign its own weight, as SpectralNormalization does, and Keras then differentiates
    by the result. So such a weight reads as its given value plus a fixed offset: the first of its
    `offsets` at the start, and the next one after each assignment.
    """

    def __init__(
        self, values: Iterable[tuple[keras.Variable, tf.Tensor]], offsets: Offsets | None = None
    ) -> None:
        values, offsets = list(values), offsets or {}
        super().__init__(values, collect_losses=True)
        self.variables_read: set[int] = set()
        self.variables_assigned: dict[int, keras.Variable] = {}
        self.assignments: dict[int, Tensors] = defaultdict(list)
        self._readings = {
            id(variable): iter([value + offset for offset in offsets[id(variable)]])
            for variable, value in values
            if id(variable) in offsets
        }
        self.state_mapping |= {key: next(readings) for key, readings in self._readings.items()}

    def get_current_value(self, variable: keras.Variable) -> tf.Tensor | None:
        self.variables_read.add(id(variable))
        return super().get_current_value(variable)

    def add_update(self, update: tuple[keras.Variable, tf.Tensor]) -> None:
        variable, value = update
        self.variables_assigned[id(variable)] = variable
        self.assignments[id(variable)].append(value)
        if id(variable) in self._readings:
            value = next(self._readings[id(variable)])
        super().add_update((variable, value))

    def __enter__(self) -> Self:
        # A user's `tf.function` would keep the values of the first scope that it was traced in.
        self._functions_ran_inline = tf.config.functions_run_eagerly()
        tf.config.run_functions_eagerly(True)
        return super().__enter__()

    def __exit__(self, *exception: Any) -> None:
        tf.config.run_functions_eagerly(self._functions_ran_inline)
        super().__exit__(*exception)
