"""From a source of examples to arrays."""

from adaptive_hf.study.data.arrays import load, prepare, summary

__all__ = ["load", "prepare", "summary"]
