"""Prepared arrays as a run takes them. Only the examples that it trains on set the scale."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adaptive_hf.study.data import arrays
from adaptive_hf.study.data.examples import Examples, Splits


@dataclass(frozen=True)
class Dataset:
    """A model's input is `(x - mean) * scale`; tokens have no mean, and go in as they are.

    Pixels stay one byte each until then. Other features, and numeric targets, are already
    standardised, which float32 could not do for them.
    """

    splits: Splits
    outputs: int  # classes, characters or target columns
    pixels: bool = False
    mean: np.ndarray | None = None
    scale: np.ndarray | None = None
    feature_mean: np.ndarray | None = None  # what the features were standardised by
    feature_spread: np.ndarray | None = None
    target_mean: np.ndarray | None = None
    target_spread: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.splits["train"].x.shape[1:]


def standardised(path: Path, train_examples: int | None = None, dtype: str = "float32") -> Dataset:
    summary = arrays.summary(path)
    given = {split: arrays.load(path, split) for split in summary["examples"]}
    train = given["train"] = given["train"].take(slice(train_examples))
    xs, ys = [x for x, _ in given.values()], [y for _, y in given.values()]
    mean = scale = centre = spread = target_mean = target_spread = None

    if summary["targets"] == "tokens":
        xs = [x.astype(np.int32) for x in xs]
    elif summary["pixels"]:
        mean = train.x.mean(axis=0, dtype=np.float64).astype(dtype)
        scale = np.array(1 / 255, dtype)
    else:
        centre, spread = _moments(train.x)
        if "columns" in summary:  # standardising would blow up the indicator of a rare category
            spread[len(summary["columns"]["numeric"]) :] = 1
        xs = [((x - centre) / spread).astype(dtype) for x in xs]
        mean, scale = np.array(0, dtype), np.array(1, dtype)

    if summary["targets"] == "numbers":
        target_mean, target_spread = _moments(train.y)
        ys = [((y - target_mean) / target_spread).astype(dtype) for y in ys]
    else:
        ys = [y.astype(np.int32) for y in ys]

    splits = dict(zip(given, map(Examples, xs, ys, strict=True), strict=True))
    outputs = summary.get("classes") or train.y.shape[1]
    moments = centre, spread, target_mean, target_spread
    return Dataset(splits, outputs, summary["pixels"], mean, scale, *moments)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    varies = values.max(axis=0) > values.min(axis=0)  # a constant's deviation need not round to 0
    spread = np.where(varies, values.std(axis=0, dtype=np.float64), 1.0)
    return values.mean(axis=0, dtype=np.float64), spread
