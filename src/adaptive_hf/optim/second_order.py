"""What second-order optimizers share: a direction, then a Keras update rule, then the guard."""

from numbers import Integral
from typing import Any, ClassVar

import keras
import tensorflow as tf

from adaptive_hf.optim.control.step_length import safe_fraction
from adaptive_hf.optim.method import Logs, Method
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.update_rules import UPDATE_RULES
from adaptive_hf.optim.vectors import Tensors, assign, plus, read, scaled

TYPICAL_LOSS_DECAY = 0.9


class SecondOrder(keras.Optimizer, Method):
    """Base of the optimizers that hand their direction δ to an update rule, as `apply(-δ)`."""

    DEFAULT_RATES: ClassVar = {
        "plain": 0.1,
        "momentum": 0.01,
        "nesterov": 0.01,
        "adagrad": 0.05,
        "rmsprop": 1e-3,
        "adam": 3e-3,
    }

    def __init__(
        self, update: str | keras.Optimizer, learning_rate: Any, guard: bool, name: str | None
    ) -> None:
        super().__init__(learning_rate=0.0, name=name)
        if isinstance(update, SecondOrder) or not isinstance(update, keras.Optimizer):
            require(
                update in UPDATE_RULES,
                "update",
                update,
                f"a Keras optimizer or one of {[*UPDATE_RULES]}",
            )
            rate = self.DEFAULT_RATES[update] if learning_rate is None else learning_rate
            update = UPDATE_RULES[update](float(rate) if isinstance(rate, int) else rate)
        elif learning_rate is not None:
            update.learning_rate = learning_rate
        rate = update.learning_rate
        require(
            0 <= float(rate) < float("inf"), "learning_rate", float(rate), "finite and at least 0"
        )
        self.rule = update
        self.guard = guard

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        if not self.rule.built:
            self.rule.build(variables)
        self._typical_loss = self.add_variable((), dtype=variables[0].dtype, name="typical_loss")
        self._interventions = self.add_variable((), dtype="int64", name="guard_interventions")

    def move(
        self, objective: Objective, weights: Tensors, loss: tf.Tensor, direction: Tensors
    ) -> Logs:
        """Apply the update rule, then shorten or undo a step that blew up its batch's loss."""
        variables = objective.network.variables
        rate = tf.cast(self.learning_rate, loss.dtype)
        self.rule.apply(scaled(-1.0, direction), variables)
        fraction = tf.ones_like(loss)
        if self.guard:
            # Once the loss is tiny, a batch that happens to be easy must not trip the guard.
            typical = tf.convert_to_tensor(self._typical_loss)
            ceiling = loss + tf.maximum(tf.abs(loss), typical)
            self._typical_loss.assign_add((1 - TYPICAL_LOSS_DECAY) * (tf.abs(loss) - typical))
            moved = read(variables)

            def intervene() -> tf.Tensor:
                step = plus(moved, weights, -1.0)
                fraction = safe_fraction(lambda t: objective(plus(weights, step, t)), ceiling)
                kept = [tf.math.multiply_no_nan(part, fraction) for part in step]
                assign(variables, plus(weights, kept))
                self._interventions.assign_add(1)
                return fraction

            fraction = tf.cond(objective(moved) <= ceiling, lambda: tf.ones_like(loss), intervene)
        return {
            "step_size": rate * fraction,
            "guard_interventions": tf.convert_to_tensor(self._interventions),
        }

    def apply(self, *_: Any, **__: Any) -> None:
        raise RuntimeError(
            f"{type(self).__name__} needs the model's curvature, which only adaptive_hf.Trainer "
            "provides. Use `trainer = Trainer(model)`, then `trainer.compile` and `trainer.fit`."
        )

    # Callbacks and checkpoints must reach the rule's own rate, step count and state.

    @property
    def learning_rate(self) -> Any:
        return self.rule.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: Any) -> None:
        self.rule.learning_rate = rate

    @property
    def iterations(self) -> Any:
        return self.rule.iterations

    @property
    def variables(self) -> list[keras.Variable]:
        return self._variables + self.rule.variables

    def finalize_variable_values(self, var_list: list[keras.Variable]) -> None:
        self.rule.finalize_variable_values(var_list)

    def get_config(self) -> dict[str, Any]:
        return {
            "update": keras.optimizers.serialize(self.rule),
            "guard": self.guard,
            "name": self.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SecondOrder":
        rule = keras.optimizers.deserialize(config["update"], custom_objects)
        return cls(**config | {"update": rule})


def is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) > 0


def require(holds: bool, name: str, value: Any, expected: str) -> None:
    if not holds:
        raise ValueError(f"`{name}` must be {expected}, but is {value!r}.")
