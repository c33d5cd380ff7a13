"""A study's optimizer settings as Keras's and the library's objects."""

import inspect
import math
from typing import Any

import keras
import numpy as np

from adaptive_hf.errors import StudyError
from adaptive_hf.optim.hessian_free import HessianFree
from adaptive_hf.optim.kfac import KFAC
from adaptive_hf.optim.levenberg_marquardt import LevenbergMarquardt
from adaptive_hf.optim.update_rules import UPDATE_RULES
from adaptive_hf.study.run.user_code import resolve
from adaptive_hf.study.spec.methods import METHODS, OPTIONS, RUN_SETTINGS
from adaptive_hf.study.spec.optimizer import Optimizer

SECOND_ORDER = {"hf": HessianFree, "kfac": KFAC, "lm": LevenbergMarquardt}
RULES = {name.lower(): kind for name, kind in vars(keras.optimizers).items()} | UPDATE_RULES
# Runs that differ only in these share a compiled step: the library keeps them in variables.
STATE_SETTINGS = {
    *("learning_rate", "schedule", "decay_steps", "warmup"),
    *("damping", "min_damping", "warm_start", "step_bound"),
}
TRAPEZOID = {0: 0.05, 0.02: 1, 0.5: 1, 1: 0.05}  # share of the steps → share of the rate
WARMUP = 0.05  # the share of a cosine schedule, unless the study says


def build(spec: Optimizer) -> keras.Optimizer:
    settings = {key: value for key, value in spec.settings.items() if key not in RUN_SETTINGS}
    if spec.function:
        return _users(spec.function, settings)
    try:
        return _named(spec.method, settings)
    except ValueError as error:  # such as two ways of clipping at once
        raise StudyError(f"{spec.method}: {error}") from None


def share_of_rate(spec: Optimizer, step: int, steps: int) -> float | None:
    """Return what the schedule makes of the learning rate, or None if there is no schedule."""
    if not spec.get("schedule") and not spec.get("decay_steps"):
        return None
    horizon = spec.get("decay_steps", steps)
    if spec.get("schedule") != "cosine":
        return float(np.interp(step / horizon, [*TRAPEZOID], [*TRAPEZOID.values()]))
    warm_steps = math.floor(spec.get("warmup", WARMUP) * horizon)
    if step < warm_steps:
        return (step + 1) / warm_steps
    progress = min(1, (step - warm_steps) / (horizon - warm_steps))
    return (1 + math.cos(math.pi * progress)) / 2


def _named(method: str, settings: dict[str, Any]) -> keras.Optimizer:
    direction, rule = METHODS[method]
    if direction == "gradient":
        return RULES[rule](**settings)
    known = OPTIONS[direction].model_fields
    options = {key: value for key, value in settings.items() if key in known}
    arguments = {key: value for key, value in settings.items() if key not in known}
    if direction == "hf":  # the paper's Algorithm 6, whatever the library adds to it
        options = {"cross_damping": False, "line_search": method == "hf"} | options
    if options.get("line_search"):
        # A full step fits its own batch, so ρ would drive λ too low for the others.
        options.setdefault("min_damping", 1.0)
    if method == "kfac_eigen":
        options.setdefault("solver", "eigen_adam")
    rule = "plain" if rule == "sgd" else rule
    arguments.setdefault("learning_rate", OPTIONS[direction].checked(options).default_rate(rule))
    return SECOND_ORDER[direction](UPDATE_RULES[rule](**arguments), **options)


def _users(function: str, settings: dict[str, Any]) -> keras.Optimizer:
    """Weight decay goes to a function that names it, and otherwise to what it returns."""
    make = resolve(function)
    signature = inspect.signature(make)
    decay = None if "weight_decay" in signature.parameters else settings.pop("weight_decay", None)
    try:
        signature.bind(**settings)
    except TypeError as error:
        raise StudyError(f"{function}{signature} does not fit its settings: {error}") from None
    optimizer = make(**settings)
    if not isinstance(optimizer, keras.Optimizer):
        raise StudyError(
            f"{function} must return a Keras optimizer, not {type(optimizer).__name__}."
        )
    if decay is not None:
        getattr(optimizer, "rule", optimizer).weight_decay = decay
    return optimizer
