"""Adaptive Hessian-free optimization for Keras models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaptive_hf.optim import (
        KFAC,
        HessianFree,
        LevenbergMarquardt,
        Trainer,
        gauss_newton,
        hessian,
    )

__all__ = ["KFAC", "HessianFree", "LevenbergMarquardt", "Trainer", "gauss_newton", "hessian"]


def __getattr__(name: str) -> Any:
    # TensorFlow takes seconds to import, and planning or plotting a study does not need it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("adaptive_hf.optim"), name)


def __dir__() -> list[str]:
    return __all__
