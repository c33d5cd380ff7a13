"""One form for the same features and labels, however they were saved."""

import numpy as np

from adaptive_hf.study.data.examples import Examples, Source, Splits, without_targets
from adaptive_hf.study.data.recipe import Targets

NAMED_CLASSES = 20  # the summary names no more than these


def encoded(source: Source, targets: Targets) -> Source:
    if targets == "tokens":
        return source
    features = _narrowest([_as_bytes_if_divided(x) for x, _ in source.splits.values()])
    splits = {
        split: Examples(x, examples.y)
        for (split, examples), x in zip(source.splits.items(), features, strict=True)
    }
    if targets == "classes":
        return _numbered(splits, source)
    if targets == "numbers":
        splits = {split: Examples(x, y.astype(np.float64)) for split, (x, y) in splits.items()}
    else:
        splits = {split: without_targets(x) for split, (x, _) in splits.items()}
    return Source(splits, source.facts)


def are_pixels(x: np.ndarray) -> bool:
    """Bytes in a grid, which use their range: dividing 0/1 images by 255 would blank them."""
    return bool(x.dtype == np.uint8 and x.ndim > 2 and x.max() >= 128)


def _numbered(splits: Splits, source: Source) -> Source:
    classes = np.unique(np.concatenate([y for _, y in splits.values()]))
    narrow = np.min_scalar_type(len(classes) - 1)
    splits = {
        split: Examples(x, np.searchsorted(classes, y).astype(narrow))
        for split, (x, y) in splits.items()
    }
    names = [it if isinstance(it, str) else int(it) for it in classes[:NAMED_CLASSES].tolist()]
    return Source(splits, source.facts | {"classes": len(classes), "class_names": names})


def _as_bytes_if_divided(x: np.ndarray) -> np.ndarray:
    """Recover the bytes of images that were saved as pixels / 255."""
    if x.ndim <= 2 or x.dtype.kind != "f" or x.min() < 0 or x.max() > 1:
        return x
    levels = np.rint(255 * x)
    is_binary = ((x == 0) | (x == 1)).all()
    return levels if not is_binary and np.abs(255 * x - levels).max() < 1e-3 else x


def _narrowest(arrays: list[np.ndarray]) -> list[np.ndarray]:
    """The first of uint8, float32 and float64 that holds every value exactly."""
    for dtype in (np.uint8, np.float32):
        with np.errstate(over="ignore", invalid="ignore"):
            narrow = [array.astype(dtype, copy=False) for array in arrays]
        if all(map(np.array_equal, narrow, arrays, strict=True)):
            return narrow
    return [array.astype(np.float64, copy=False) for array in arrays]
