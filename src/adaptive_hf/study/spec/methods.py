"""The optimizers that a study can name, and the settings that each takes.

A method is a direction (the gradient, or a second-order optimizer's δ) and an update rule.
"""

from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from adaptive_hf.options import (
    DEFAULT_RATES,
    HessianFreeOptions,
    KFACOptions,
    LevenbergMarquardtOptions,
    Options,
)
from adaptive_hf.study.spec.base import Count, Fraction, NonNegative, Number, Positive

Settings = dict[str, Any]  # each name with its type
NonPositive = Annotated[Number, Field(le=0)]

# Keras's arguments, written out because importing Keras would add seconds to every plan.
# tests/study/test_optimizers.py compares them with its signatures.
BETAS = {"beta_1": Fraction, "beta_2": Fraction}
ADAM = BETAS | {"epsilon": Positive}
SGD = {"momentum": Fraction, "nesterov": bool}
RULE_SETTINGS: dict[str, Settings] = {
    "sgd": SGD,
    "momentum": SGD,
    "nesterov": SGD,
    "adagrad": {"epsilon": Positive, "initial_accumulator_value": NonNegative},
    "rmsprop": {"momentum": Fraction, "rho": Fraction, "epsilon": Positive, "centered": bool},
    "adam": ADAM | {"amsgrad": bool},
    "adamw": ADAM | {"amsgrad": bool},
    "adamax": ADAM,
    "nadam": ADAM,
    "lamb": ADAM,
    "lion": BETAS,
    "schedulefreeadamw": ADAM | {"warmup_steps": Annotated[int, Field(ge=0)]},
    "adadelta": {"rho": Fraction, "epsilon": Positive},
    "adafactor": {
        "beta_2_decay": NonPositive,
        "epsilon_1": Positive,
        "epsilon_2": Positive,
        "clip_threshold": Positive,
        "relative_step": bool,
    },
    "ftrl": {
        "learning_rate_power": NonPositive,
        "initial_accumulator_value": NonNegative,
        "l1_regularization_strength": NonNegative,
        "l2_regularization_strength": NonNegative,
        "l2_shrinkage_regularization_strength": NonNegative,
        "beta": NonNegative,
    },
    "muon": SGD
    | {
        "adam_beta_1": Fraction,
        "adam_beta_2": Fraction,
        "adam_weight_decay": NonNegative,
        "adam_lr_ratio": Positive,
        "epsilon": Positive,
        "exclude_layers": list[str],
        "exclude_embeddings": bool,
        "muon_a": Number,
        "muon_b": Number,
        "muon_c": Number,
        "ns_steps": Count,
        "rms_rate": Positive,
    },
}
EVERY_RULES_SETTINGS: Settings = {
    "weight_decay": NonNegative,
    "clipnorm": Positive,
    "clipvalue": Positive,
    "global_clipnorm": Positive,
    "use_ema": bool,
    "ema_momentum": Fraction,
    "ema_overwrite_frequency": Count,
    "loss_scale_factor": Positive,
    "gradient_accumulation_steps": Annotated[int, Field(ge=2)],
}
# The study applies these itself, so they work alike for every method.
RUN_SETTINGS: Settings = {
    "schedule": Literal["trapezoid", "cosine"],
    "decay_steps": Positive,
    "warmup": Fraction,
    "average": bool,
    "whiten": Positive,
    "steps": Count,
    "evaluate_every": Count,
}
OPTIONS: dict[str, type[Options]] = {
    "hf": HessianFreeOptions,
    "kfac": KFACOptions,
    "lm": LevenbergMarquardtOptions,
}


class Method(NamedTuple):
    direction: str
    rule: str


RULES = tuple(RULE_SETTINGS)
LIBRARY_RULES = ["sgd" if rule == "plain" else rule for rule in DEFAULT_RATES]
METHODS = {
    **{rule: Method("gradient", rule) for rule in RULES},
    "hf": Method("hf", "sgd"),
    "hf_tuned": Method("hf", "sgd"),
    **{f"hf_{rule}": Method("hf", rule) for rule in LIBRARY_RULES if rule != "sgd"},
    "kfac": Method("kfac", "momentum"),
    "kfac_eigen": Method("kfac", "sgd"),  # the library's `KFAC()`
    **{f"kfac_{rule}": Method("kfac", rule) for rule in LIBRARY_RULES if rule != "momentum"},
    "levenberg_marquardt": Method("lm", "sgd"),
}
CUSTOM = "custom"  # the method of an optimizer that the user's function builds


def option_types(direction: str) -> Settings:
    fields = OPTIONS[direction].model_fields if direction in OPTIONS else {}
    return {name: field.rebuild_annotation() for name, field in fields.items()}


@cache
def setting_types(method: str) -> Settings:
    """Return what a method takes, in the order in which tuning numbers its axes."""
    if method == CUSTOM:
        return {"learning_rate": Positive, "weight_decay": NonNegative} | RUN_SETTINGS
    direction, rule = METHODS[method]
    own = option_types(direction) | RULE_SETTINGS[rule]
    return {"learning_rate": Positive} | own | EVERY_RULES_SETTINGS | RUN_SETTINGS
