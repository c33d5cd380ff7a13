"""Read a user's arrays, under any of the names that people give them."""

import re
import zipfile
import zlib

import numpy as np
from numpy.lib.npyio import NpzFile

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data.examples import (
    SPLITS,
    Examples,
    Source,
    listing,
    require_within,
    without_targets,
)
from adaptive_hf.study.data.recipe import File, Targets

PARTS = {"x": "x|features?|images?|inputs?|data", "y": "y|labels?|targets?"}
SPLIT_WORDS = {"train": "train(ing)?|tr|", "validation": "val(id(ation)?)?|dev", "test": "test|te"}
HELD_OUT_WORDS = r"test|val(?!u)|hold|held"
ALLOWED = (
    "allowed: x and y, or features and labels, each with or without train, val or test, "
    "as in x_train and test_labels"
)

Layout = dict[str, dict[str, str]]  # split → "x" or "y" → the array's name


def read(file: File, targets: Targets) -> Source:
    try:
        with zipfile.ZipFile(file.file) as archive:
            require_within(sum(member.file_size for member in archive.infolist()), "the arrays")
        with np.load(file.file, allow_pickle=False) as arrays:
            return _read(arrays, file.ignore or [], targets)
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise StudyError(f"cannot be read as an .npz file: {error}") from None


def _read(arrays: NpzFile, ignored: list[str], targets: Targets) -> Source:
    if absent := sorted(set(ignored) - set(arrays)):
        raise StudyError(f"ignore: no array {listing(absent)} among {listing(arrays)}.")
    names = sorted(set(arrays) - set(ignored))
    layout = _layout(names, parts=["x"] if targets == "none" else ["x", "y"])
    splits = {split: _examples(arrays, own, targets) for split, own in layout.items()}
    for split, examples in splits.items():
        for part, array, usual in zip("xy", examples, splits["train"], strict=True):
            if _contents(array) != _contents(usual):
                raise StudyError(
                    f"{layout['train'][part]} holds {_contents(usual)}, "
                    f"but {layout[split][part]} {_contents(array)}."
                )
    used = {name for own in layout.values() for name in own.values()}
    for name in names:
        if not _role(name) and re.search(HELD_OUT_WORDS, name.lower()):
            raise StudyError(
                f"the array {name!r} may be held-out data; {ALLOWED}. "
                "Rename it, or list it under `ignore`."
            )
    return Source(splits, {"unused": sorted(set(arrays) - used)})


def _role(name: str) -> tuple[str, str] | None:
    letters = re.sub(r"[\W_]", "", name.lower())
    for split, word in SPLIT_WORDS.items():
        for part, noun in PARTS.items():
            if re.fullmatch(f"({noun})({word})|({word})({noun})", letters):
                return split, part
    return None


def _layout(names: list[str], parts: list[str]) -> Layout:
    found: Layout = {"train": {}}
    for name in names:
        if (role := _role(name)) and role[1] in parts:
            split, part = role
            if (rival := found.setdefault(split, {}).setdefault(part, name)) != name:
                raise StudyError(
                    f"{rival} and {name} could both be the {split} split's {part}. "
                    "List one of them under `ignore`."
                )
    for split, own in found.items():
        for part in parts:
            if part not in own:
                wanted = part if split == "train" else f"{part}_{split}"
                raise StudyError(f"no array {wanted} among {listing(names)}; {ALLOWED}.")
    return {split: found[split] for split in SPLITS if split in found}


def _examples(arrays: NpzFile, names: dict[str, str], targets: Targets) -> Examples:
    x = _numbers(names["x"], _array(arrays, names["x"]))
    x = x[:, None] if x.ndim == 1 else x
    if targets == "none":
        return without_targets(x)
    y = _array(arrays, names["y"])
    if len(x) != len(y):
        raise StudyError(f"{names['x']} has {len(x)} examples, but {names['y']} has {len(y)}.")
    if targets == "numbers":
        return Examples(x, _numbers(names["y"], y).reshape(len(y), -1))
    return Examples(x, _labels(names["y"], y))


def _array(arrays: NpzFile, name: str) -> np.ndarray:
    try:
        array = np.asarray(arrays[name])
    except ValueError:
        raise StudyError(
            f"{name} holds Python objects, which are not loaded, or is damaged; "
            f"save it as {name}.astype(float) or {name}.astype(str)."
        ) from None
    if not array.ndim or not array.size:
        raise StudyError(f"{name} holds no examples.")
    return array


def _numbers(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        raise StudyError(f"{name} must be an array of numbers.")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise StudyError(f"{name} contains NaN or infinity.")
    return array


def _labels(name: str, y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "S":
        y = np.strings.decode(y, errors="backslashreplace")
    elif y.dtype.kind != "U":
        y = _numbers(name, y)
    if y.ndim == 1 or y.shape[1:] == (1,):
        return y.ravel()
    if y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        return y.argmax(axis=1)
    raise StudyError(f"{name} must hold one label per example or be one-hot, not shape {y.shape}.")


def _contents(array: np.ndarray) -> str:
    kind = "strings" if array.dtype.kind == "U" else "numbers"
    return f"{kind} of shape {array.shape[1:]}"
