"""A data set as one file of arrays, whose splits and order depend on their content alone."""

import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data import bundled, checks, encoding, sources
from adaptive_hf.study.data.description import describe
from adaptive_hf.study.data.examples import SPLITS, Examples, Splits, by_content, fingerprint
from adaptive_hf.study.data.recipe import Recipe
from adaptive_hf.study.files import atomic

HELD_OUT = 5  # a source without a test split gives one example in this many for testing
KNOWN_SIZES = {"mnist": 60_000, "cifar10": 50_000, "cifar100": 50_000, bundled.DEMO: 4_000}
QUICK_BYTES = 2**22  # a file up to this size is read while the study is planned

Summary = dict[str, Any]
log = logging.getLogger(__name__)


def prepare(recipe: Recipe | str, path: Path) -> None:
    recipe = Recipe(source=recipe) if isinstance(recipe, str) else recipe
    splits, facts = _build(recipe)
    arrays: dict[str, Any] = {"summary": json.dumps(facts)}
    for split, (x, y) in splits.items():
        arrays |= {f"x_{split}": x, f"y_{split}": y}
    with atomic(path) as file:
        np.savez(file, **arrays)
    log.info("%s: %s", recipe.name, describe(facts))


def summary(path: Path) -> Summary:
    """What was read. It never names the file, so that moving one retrains nothing."""
    with np.load(path) as arrays:
        return json.loads(arrays["summary"].item())


def load(path: Path, split: str) -> Examples:
    with np.load(path) as arrays:
        return Examples(arrays[f"x_{split}"], arrays[f"y_{split}"])


def fingerprints(recipe: Recipe) -> dict[str, str]:
    return _build(recipe)[1]["fingerprints"]


def size(recipe: Recipe) -> int | None:
    """The number of training examples, if that is quickly known."""
    sources.check(recipe)
    if recipe.file:
        is_small = recipe.file.stat().st_size <= QUICK_BYTES
        return _build(recipe)[1]["examples"]["train"] if is_small else None
    known = KNOWN_SIZES.get(recipe.name)
    return known and known - round(recipe.validation * known)


def _build(recipe: Recipe) -> tuple[Splits, Summary]:
    sources.check(recipe)
    try:
        source = sources.read(recipe)
        if recipe.file and recipe.targets == "classes":
            checks.labels(source.splits)
        if recipe.file and recipe.targets != "tokens":
            checks.scales(source.splits)
        source = encoding.encoded(source, recipe.targets)
        if recipe.file:
            checks.copies(source.splits)
        splits = _divided(source.splits, recipe)
    except StudyError as error:
        raise StudyError(f"{recipe.file or recipe.name}: {error}") from None
    return splits, source.facts | _measured(splits, recipe, given=list(source.splits))


def _divided(given: Splits, recipe: Recipe) -> Splits:
    """Take the splits that the source lacks from the end of its training examples."""
    # Neighbouring windows of a text are alike, so its held-out parts must be stretches.
    is_text = recipe.targets == "tokens"
    splits = dict(given) if is_text else {split: by_content(it) for split, it in given.items()}

    def hold_out(split: str, count: int) -> None:
        train = splits["train"]
        if not 0 < count < len(train.y):
            raise StudyError(f"{len(train.y)} examples are too few to give a {split} split.")
        splits["train"] = train.take(slice(-count))
        splits[split] = train.take(slice(-count, None))

    if "test" not in splits:
        hold_out("test", len(splits["train"].y) // HELD_OUT)
    if recipe.validation and "validation" not in splits:
        hold_out("validation", round(recipe.validation * len(splits["train"].y)))
    if is_text:
        splits["train"] = by_content(splits["train"])
    return {split: splits[split] for split in SPLITS if split in splits}


def _measured(splits: Splits, recipe: Recipe, given: list[str]) -> Summary:
    train = splits["train"]
    facts: Summary = {
        "targets": recipe.targets,
        "shape": train.x.shape[1:],
        "pixels": encoding.are_pixels(train.x),
        "examples": {split: len(examples.y) for split, examples in splits.items()},
        "held_out": [split for split in splits if split not in given],
        "fingerprints": {split: fingerprint(examples) for split, examples in splits.items()},
    }
    if "validation" in splits:  # by this, a public data set is still known
        facts["train_and_validation"] = fingerprint(train, splits["validation"])
    return facts
