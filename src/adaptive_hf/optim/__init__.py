"""The library. An optimizer is a curvature, a solver, an update rule and a step control.

Importing any part registers all public classes with Keras, so that saved files load.
"""

from adaptive_hf.optim.hessian_free import HessianFree
from adaptive_hf.optim.kfac import KFAC
from adaptive_hf.optim.levenberg_marquardt import LevenbergMarquardt
from adaptive_hf.optim.operator import gauss_newton, hessian
from adaptive_hf.optim.trainer import Trainer

__all__ = ["KFAC", "HessianFree", "LevenbergMarquardt", "Trainer", "gauss_newton", "hessian"]
