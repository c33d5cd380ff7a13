"""A study's optimizer settings as the library's objects."""

import keras

from adaptive_hf.optim.hessian_free import HessianFree
from adaptive_hf.optim.second_order import UPDATE_RULES
from adaptive_hf.study.schema import RULE_SETTINGS, Optimizer

# The library keeps these in variables, so runs that differ only in them share a compiled step.
STATE_SETTINGS = {"learning_rate", "damping", "min_damping", "warm_start"}


def build(spec: Optimizer) -> keras.Optimizer:
    name = "plain" if spec.rule == "sgd" else spec.rule
    for_rule = ("learning_rate", *RULE_SETTINGS[spec.rule])
    rule = {key: value for key, value in spec.settings.items() if key in for_rule}
    if not spec.second_order:
        return UPDATE_RULES[name](**rule)
    options = {key: value for key, value in spec.settings.items() if key not in for_rule}
    searches = options.setdefault("line_search", spec.method == "hf")
    if searches:  # a full step fits its own batch, so ρ would drive λ too low for the others
        options.setdefault("min_damping", 1.0)
    rule.setdefault("learning_rate", HessianFree.default_rate(name, searches))
    return HessianFree(UPDATE_RULES[name](**rule), **options)
