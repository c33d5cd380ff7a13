"""A study's optimizer settings as the library's objects."""

import keras
import numpy as np

from adaptive_hf.optim.hessian_free import HessianFree
from adaptive_hf.optim.kfac import KFAC
from adaptive_hf.optim.update_rules import UPDATE_RULES
from adaptive_hf.study.spec.schema import RULE_SETTINGS, RUN_SETTINGS, Optimizer

# Runs that differ only in these share a compiled step: the library keeps them in variables.
STATE_SETTINGS = {
    *("learning_rate", "decay_steps", "damping", "min_damping", "warm_start", "step_bound")
}
SCHEDULE = {0: 0.05, 0.02: 1, 0.5: 1, 1: 0.05}  # share of decay_steps → share of the rate


def build(spec: Optimizer) -> keras.Optimizer:
    name = "plain" if spec.rule == "sgd" else spec.rule
    for_rule = ("learning_rate", *RULE_SETTINGS[spec.rule])
    rule = {key: value for key, value in spec.settings.items() if key in for_rule}
    if spec.direction == "gradient":
        return UPDATE_RULES[name](**rule)
    options = {k: value for k, value in spec.settings.items() if k not in for_rule + RUN_SETTINGS}
    if spec.direction == "hf" and options.setdefault("line_search", spec.method == "hf"):
        # A full step fits its own batch, so ρ would drive λ too low for the others.
        options.setdefault("min_damping", 1.0)
    kind = HessianFree if spec.direction == "hf" else KFAC
    rule.setdefault("learning_rate", float(kind(name, **options).learning_rate))
    return kind(UPDATE_RULES[name](**rule), **options)


def scheduled_rate(spec: Optimizer, step: int) -> float:
    """Warm up briefly, hold, fall linearly until `decay_steps`, and stay low."""
    peak, horizon = spec.settings["learning_rate"], spec.settings["decay_steps"]
    return peak * float(np.interp(step / horizon, [*SCHEDULE], [*SCHEDULE.values()]))
