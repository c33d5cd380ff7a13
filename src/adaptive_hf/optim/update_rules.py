"""Update rules: Keras optimizers, which take −δ in place of the gradient."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import moving_averages
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, assign, read
from adaptive_hf.options import Options

UPDATE_RULES: dict[str, Callable[..., keras.Optimizer]] = {
    "plain": keras.optimizers.SGD,
    "momentum": partial(keras.optimizers.SGD, momentum=0.9),
    "nesterov": partial(keras.optimizers.SGD, momentum=0.9, nesterov=True),
    "adagrad": keras.optimizers.Adagrad,
    "rmsprop": keras.optimizers.RMSprop,
    "adam": keras.optimizers.Adam,
}
# What every Keras optimizer takes.
RULE_OPTIONS = (
    *("weight_decay", "clipnorm", "clipvalue", "global_clipnorm", "loss_scale_factor"),
    *("use_ema", "ema_momentum", "ema_overwrite_frequency", "gradient_accumulation_steps"),
)


def make_rule(
    update: Any, learning_rate: Any, options: Options, rule_options: dict[str, Any]
) -> keras.Optimizer:
    """Return the rule that `update` names, or that it is."""
    if isinstance(update, keras.Optimizer):
        if rule_options:
            names = ", ".join(f"`{name}`" for name in rule_options)
            raise ValueError(f"Give {names} to the optimizer that you pass as `update`.")
        rule = update
        if learning_rate is not None:
            rule.learning_rate = learning_rate
    elif isinstance(update, str) and update in UPDATE_RULES:
        rate = options.default_rate(update) if learning_rate is None else learning_rate
        rule = UPDATE_RULES[update](rate if callable(rate) else float(rate), **rule_options)
    else:
        raise ValueError(
            f"`update` must be a Keras optimizer or one of {[*UPDATE_RULES]}, but is {update!r}."
        )
    if not 0 <= (rate := float(rule.learning_rate)) < float("inf"):
        raise ValueError(f"`learning_rate` must be finite and at least 0, but is {rate!r}.")
    return rule


def apply_rule(
    rule: keras.Optimizer, objective: Objective, gradient: Tensors, unused: set[int]
) -> None:
    """Move the variables on from `objective.weights`, as Keras's own step would."""
    network = objective.network
    if objective.traits.assigns_weights:
        assign(network.variables, objective.weights)
    # A rule with a loss scale divides by it.
    parts = [None if id(it) in unused else rule.scale_loss(g) for it, g in network.named(gradient)]
    rule.apply(parts, network.variables)


def averaging_again(rule: keras.Optimizer) -> Callable[[], None]:
    """Call before `apply`; the result redoes that update of `use_ema` for the present weights."""
    pairs = moving_averages(rule)
    before = read([average for _, average in pairs])
    has_average = tf.convert_to_tensor(rule.iterations) > 0

    def redo() -> None:
        for (weight, average), old in zip(pairs, before, strict=True):
            kept = rule.ema_momentum * tf.cast(has_average, old.dtype)
            average.assign(kept * old + (1 - kept) * weight)

    return redo
