"""A data set as arrays in an order that depends on their content alone."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from adaptive_hf.study.data import sources
from adaptive_hf.study.data.sources import HELD_OUT, Examples
from adaptive_hf.study.files import atomic


def prepare(source: str, path: Path) -> None:
    splits = sources.read(source)
    classes = np.unique(np.concatenate([examples.y for examples in splits.values()]))
    label_type = np.min_scalar_type(len(classes) - 1)
    splits = {
        split: _by_content(Examples(x, np.searchsorted(classes, y).astype(label_type)))
        for split, (x, y) in splits.items()
    }
    if "test" not in splits:
        x, y = splits["train"]
        cut = len(y) - len(y) // HELD_OUT
        splits = {"train": Examples(x[:cut], y[:cut]), "test": Examples(x[cut:], y[cut:])}
    summary = {
        "classes": len(classes),
        "shape": splits["train"].x.shape[1:],
        "examples": {split: len(examples.y) for split, examples in splits.items()},
        "fingerprints": {split: fingerprint(examples) for split, examples in splits.items()},
    }
    (x_train, y_train), (x_test, y_test) = splits["train"], splits["test"]
    with atomic(path) as file:
        np.savez(
            file,
            summary=json.dumps(summary),
            x_train=x_train,
            y_train=y_train,
            x_test=x_test,
            y_test=y_test,
        )


def summary(path: Path) -> dict[str, Any]:
    with np.load(path) as arrays:
        return json.loads(arrays["summary"].item())


def load(path: Path, split: str) -> Examples:
    with np.load(path) as arrays:
        return Examples(arrays[f"x_{split}"], arrays[f"y_{split}"])


def fingerprint(examples: Examples) -> str:
    """SHA-256 of the sorted SHA-256 digests of each example's label and features."""
    return hashlib.sha256(b"".join(sorted(_digests(examples)))).hexdigest()


def _by_content(examples: Examples) -> Examples:
    """Sort by digest, which also shuffles: any leading part is a fair sample."""
    digests = _digests(examples)
    order = sorted(range(len(digests)), key=digests.__getitem__)
    return Examples(examples.x[order], examples.y[order])


def _digests(examples: Examples) -> list[bytes]:
    return [
        hashlib.sha256(y.tobytes() + x.tobytes()).digest() for x, y in zip(*examples, strict=True)
    ]
