"""The methods of Takashi Hasuike's lecture "Gradient methods: basics and applications"."""

from adaptive_hf.classical.adaboost import AdaBoost
from adaptive_hf.classical.descent import Result, Stop, minimize
from adaptive_hf.classical.directions import coordinate, damped_newton, newton, steepest
from adaptive_hf.classical.line_searches import armijo, exact, full_step, wolfe
from adaptive_hf.classical.problems import Function, Quadratic

__all__ = [
    "AdaBoost",
    "Function",
    "Quadratic",
    "Result",
    "Stop",
    "armijo",
    "coordinate",
    "damped_newton",
    "exact",
    "full_step",
    "minimize",
    "newton",
    "steepest",
    "wolfe",
]
