"""Examples, their limits, and the order and fingerprint that their content gives them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from adaptive_hf.errors import StudyError

SPLITS = ("train", "validation", "test")
MAX_BYTES = 16 * 2**30


class Examples(NamedTuple):
    x: np.ndarray
    y: np.ndarray

    def take(self, rows: slice | list[int]) -> Examples:
        return Examples(self.x[rows], self.y[rows])


Splits = dict[str, Examples]


@dataclass(frozen=True)
class Source:
    """What a reader found: the split "train" and any others, and facts for the summary."""

    splits: Splits
    facts: dict[str, Any] = field(default_factory=dict)


def without_targets(x: np.ndarray) -> Examples:
    return Examples(x, np.zeros((len(x), 0), np.uint8))


def require_within(size: float, what: str, limit: int = MAX_BYTES) -> None:
    if size > limit:
        raise StudyError(
            f"{what} would take {size / 2**30:.2f} GiB, and the limit is {limit / 2**30:g} GiB."
        )


def listing(values: Iterable[Any], most: int = 12) -> str:
    """Quote a user's names in a message of bounded length."""
    names = [f"{value!r:.60}" for value in values]
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def digests(examples: Examples) -> list[bytes]:
    pairs = zip(*examples, strict=True)
    return [hashlib.sha256(y.tobytes() + x.tobytes()).digest() for x, y in pairs]


def fingerprint(*parts: Examples) -> str:
    """SHA-256 of the sorted SHA-256 digests of each example's target and features."""
    every_digest = (digest for examples in parts for digest in digests(examples))
    return hashlib.sha256(b"".join(sorted(every_digest))).hexdigest()


def by_content(examples: Examples) -> Examples:
    """Sort by digest, which also shuffles: any leading part is a fair sample."""
    keys = digests(examples)
    if np.float64 in (examples.x.dtype, examples.y.dtype):
        # A copy in float32 gets the same order, unless rounding makes its examples alike.
        rounded = digests(Examples(*map(_in_single_precision, examples)))
        keys = rounded if len(set(rounded)) == len(set(keys)) else keys
    return examples.take(sorted(range(len(keys)), key=keys.__getitem__))


def _in_single_precision(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32) if values.dtype == np.float64 else values
