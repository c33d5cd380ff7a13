"""Mistakes in a user's data that would otherwise train, and give a wrong report."""

from collections import Counter
from itertools import combinations

import numpy as np

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data.examples import Splits, digests, listing

FEW_CLASSES, MANY_CLASSES = 20, 100
SCALE_SAMPLE, SCALE_FACTOR = 2000, 10
COPIED_SHARE = 0.25
ENOUGH = 20  # fewer values than these can look odd by chance
AS_QUANTITY = (
    "For a quantity, say `task: regression`. If they are classes, save them as strings, "
    "or list a table's target under `categorical`."
)


def labels(splits: Splits) -> None:
    classes, counts = np.unique(splits["train"].y, return_counts=True)
    if len(classes) < 2:
        raise StudyError("training needs at least 2 classes.")
    if classes.dtype.kind == "f" and (classes != classes.round()).any():
        raise StudyError(f"the labels must be classes, but have fractions. {AS_QUANTITY}")
    if len(classes) > FEW_CLASSES and _unlike_classes(classes, counts):
        raise StudyError(
            f"{counts.sum():,} training examples have {len(classes):,} different labels, which "
            f"look like quantities or names and not like classes. {AS_QUANTITY}"
        )
    for split, (_, y) in splits.items():
        if len(unseen := np.setdiff1d(y, classes)):
            raise StudyError(
                f"the {split} split has labels that no training example has: "
                f"{listing(unseen.tolist())}. Leave out examples whose labels are unknown."
            )
        if len(y) >= ENOUGH and (y == y[0]).all():
            raise StudyError(
                f"every label of the {split} split is {y[0].item()!r}. "
                "Leave out a split whose labels are unknown."
            )


def _unlike_classes(classes: np.ndarray, counts: np.ndarray) -> bool:
    if classes.dtype.kind == "U":
        return bool(counts.mean() < 2)
    span = float(classes[-1]) - float(classes[0])
    is_scattered = len(classes) > MANY_CLASSES and span > 2 * len(classes)
    return bool(counts.mean() < 5 or np.mean(counts == 1) > 0.1 or is_scattered)


def scales(splits: Splits) -> None:
    train = splits["train"].x
    for split, (x, _) in splits.items():
        if abs(_log_magnitude(x) - _log_magnitude(train)) > np.log(SCALE_FACTOR):
            raise StudyError(
                f"the training features run from {train.min():.3g} to {train.max():.3g}, and "
                f"those of the {split} split from {x.min():.3g} to {x.max():.3g}. "
                "Save all splits on one scale."
            )


def _log_magnitude(x: np.ndarray) -> float:
    """The mean logarithm, which neither outliers nor zeros sway; NaN if there is too little."""
    sample = x[:: 1 + len(x) // SCALE_SAMPLE].astype(np.float64)
    sizes = np.abs(sample[sample != 0])
    return float(np.log(sizes).mean()) if len(sizes) >= ENOUGH else np.nan


def copies(splits: Splits) -> None:
    if len(splits) < 2:
        return
    counts = {split: Counter(digests(examples)) for split, examples in splits.items()}
    for (first, seen), (second, later) in combinations(counts.items(), 2):
        # Where a split repeats itself, as with a few discrete features, fresh data repeat it too.
        by_chance = sum(count for count in seen.values() if count > 1) / seen.total()
        copied = sum(count for digest, count in later.items() if digest in seen)
        share = max(copied / later.total(), len(seen.keys() & later.keys()) / len(seen))
        if share > by_chance + COPIED_SHARE:
            raise StudyError(
                f"{copied:,} of the {later.total():,} examples of the {second} split are copies "
                f"from the {first} split. Remove them, or leave that split out."
            )
