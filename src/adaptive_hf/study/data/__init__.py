"""From a source of examples to arrays: recipe → source → splits → scaling. See docs/data.md."""

from adaptive_hf.study.data.arrays import fingerprints, load, prepare, size, summary
from adaptive_hf.study.data.description import describe
from adaptive_hf.study.data.examples import Examples
from adaptive_hf.study.data.recipe import Entry, File, Recipe, Targets
from adaptive_hf.study.data.scaling import Dataset, standardised
from adaptive_hf.study.data.sources import at_hand

__all__ = [
    "Dataset",
    "Entry",
    "Examples",
    "File",
    "Recipe",
    "Targets",
    "at_hand",
    "describe",
    "fingerprints",
    "load",
    "prepare",
    "size",
    "standardised",
    "summary",
]
