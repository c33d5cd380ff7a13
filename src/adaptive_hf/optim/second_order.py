"""What second-order optimizers share: an update rule, the guard, and their place in Keras."""

from numbers import Real
from typing import Any, Self

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import check_built_for, own_variables
from adaptive_hf.optim.backend.refusals import check_backend
from adaptive_hf.optim.control.averaging import Averaging
from adaptive_hf.optim.control.guard import Guard
from adaptive_hf.optim.method import Direction, Logs, Method
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.update_rules import RULE_OPTIONS, apply_rule, averaging_again, make_rule
from adaptive_hf.optim.vectors import Tensors, assign, read, scaled, setting
from adaptive_hf.options import Options


class SecondOrder(keras.Optimizer, Method):
    """Base of the optimizers that hand their direction δ to an update rule, as `apply(-δ)`."""

    lag = 0.0  # see `Averaging`

    def __init__(
        self, kind: type[Options], update: Any, learning_rate: Any, name: str | None, **given: Any
    ) -> None:
        check_backend()
        super().__init__(learning_rate=0.0, name=name)
        if isinstance(update, SecondOrder):
            raise ValueError(f"`update` must be a first-order optimizer, not {update.name!r}.")
        for_rule = {key: given.pop(key) for key in RULE_OPTIONS if key in given}
        self.options: Any = kind.checked(given)
        self.rule = make_rule(update, learning_rate, self.options, for_rule)

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        if not self.rule.built:
            self.rule.build(variables)
        self._state_dtype = variables[0].dtype
        self.guard = Guard(self.new_variable)
        self.averaging = (
            Averaging(variables, self.lag, self.new_variable)
            if self.options.average_weights
            else None
        )

    def build_for(self, model: keras.Model) -> None:
        self.build(model.trainable_variables)
        check_built_for(self, model.trainable_variables)

    def new_variable(self, shape: Any, initial: Any, dtype: str | None = None) -> keras.Variable:
        """Add to the optimizer's state. A checkpoint lists it in the order of these calls."""
        initializer = keras.initializers.Constant(initial) if isinstance(initial, Real) else initial
        return self.add_variable(shape, initializer, dtype or self._state_dtype)

    def position(self, variables: list[keras.Variable]) -> Tensors:
        return self.averaging.ahead(variables) if self.averaging else read(variables)

    def move(self, objective: Objective, direction: Direction, length: tf.Tensor | float) -> Logs:
        """Apply the update rule to `length` times δ, and let the guard judge the result."""
        loss, unused = direction.evaluation.loss, direction.evaluation.unused
        rate = tf.cast(self.learning_rate, loss.dtype)
        step, variables = tf.convert_to_tensor(self.iterations), objective.network.variables
        if self.averaging:
            average = read(variables)
            assign(variables, objective.weights)
        average_again = averaging_again(self.rule)
        apply_rule(self.rule, objective, scaled(-length, direction.delta), unused)
        kept = tf.ones_like(loss)
        if self.options.guard:
            kept = self.guard.restrain(objective, loss)
            if self.rule.use_ema:
                tf.cond(kept < 1, average_again, lambda: None)
        if self.averaging:
            self.averaging.absorb(objective, average, step)
        return {
            "step_size": length * (rate * kept),
            "guard_interventions": tf.convert_to_tensor(self.guard.interventions),
        }

    def settings_in_state(self) -> dict[str, keras.Variable]:
        """Return the options that are kept in variables, and so come back from a checkpoint."""
        return {}

    def get_config(self) -> dict[str, Any]:
        in_use = {name: setting(it) for name, it in self.settings_in_state().items()}
        rule = keras.optimizers.serialize(self.rule)
        return {"update": rule, "name": self.name} | self.options.model_dump() | in_use

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        rule = keras.optimizers.deserialize(config["update"], custom_objects)
        return cls(**config | {"update": rule})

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
        return own_variables(self) + self.rule.variables

    def set_weights(self, weights: list[Any]) -> None:
        assign(self.variables, weights)

    def exclude_from_weight_decay(self, var_list: Any = None, var_names: Any = None) -> None:
        self.rule.exclude_from_weight_decay(var_list, var_names)

    def finalize_variable_values(self, var_list: list[keras.Variable]) -> None:
        self.rule.finalize_variable_values(var_list)

    def __getattr__(self, name: str) -> Any:
        # SwapEMAWeights asks for this. A property would move the rule's state in saved files.
        if name == "inner_optimizer":
            return getattr(self.rule, name, self.rule)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
