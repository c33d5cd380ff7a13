"""What a study file may say, and reading one. Needs no TensorFlow."""

from adaptive_hf.study.spec.methods import METHODS, RULES

__all__ = ["METHODS", "RULES"]
