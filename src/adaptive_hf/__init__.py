"""Adaptive Hessian-free optimization for Keras models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaptive_hf.optim.curvature.operator import gauss_newton, hessian
    from adaptive_hf.optim.hessian_free import HessianFree
    from adaptive_hf.optim.kfac import KFAC
    from adaptive_hf.optim.trainer import Trainer

__all__ = ["KFAC", "HessianFree", "Trainer", "gauss_newton", "hessian"]

_MODULES = {
    "HessianFree": "hessian_free",
    "KFAC": "kfac",
    "Trainer": "trainer",
    "gauss_newton": "curvature.operator",
    "hessian": "curvature.operator",
}


def __getattr__(name: str) -> Any:
    # TensorFlow takes seconds to import, and planning or plotting a study does not need it.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"adaptive_hf.optim.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
