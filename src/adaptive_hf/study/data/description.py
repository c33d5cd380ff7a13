"""What was read, in words, for the log and the report."""

import math
from typing import Any

from adaptive_hf.study.data.examples import listing

SPLIT_NAMES = {"train": "training", "validation": "validation", "test": "test"}


def describe(summary: dict[str, Any]) -> str:
    """A summary of format 1 has only the sizes, the shape and the number of classes."""
    sentences = [_splits(summary), _features(summary), _targets(summary)]
    if unused := summary.get("unused"):
        sentences.append(f"Not used: {listing(unused)}.")
    return " ".join(filter(None, sentences))


def _splits(summary: dict[str, Any]) -> str:
    sizes = [f"{count:,} {SPLIT_NAMES[split]}" for split, count in summary["examples"].items()]
    text = f"{', '.join(sizes[:-1])} and {sizes[-1]} examples"
    if held_out := summary.get("held_out"):
        verb = "splits were" if held_out[1:] else "split was"
        text += f"; the {' and '.join(held_out)} {verb} held out from the source's training data"
    return text + "."


def _features(summary: dict[str, Any]) -> str:
    shape = "×".join(map(str, summary["shape"]))
    if summary.get("targets") == "tokens":
        return f"Each is a window of {shape} characters from an alphabet of {summary['classes']}."
    if "pixels" not in summary:
        return f"Each has {shape} values."
    if summary["pixels"]:
        return f"Each has {shape} pixels, divided by 255 and centred on the training mean."
    if "columns" not in summary:
        features = "feature" if math.prod(summary["shape"]) == 1 else "features"
        return f"Each has {shape} {features}, standardised one by one on the training split."
    numeric, categorical = summary["columns"]["numeric"], summary["columns"]["categorical"]
    sentences = [
        numeric and f"Numbers, standardised on the training split: {listing(numeric)}.",
        categorical and f"Categories, encoded one-hot: {listing(categorical)}.",
    ]
    return " ".join(filter(None, sentences))


def _targets(summary: dict[str, Any]) -> str:
    columns = summary.get("columns", {}).get("target")
    subject = f"The target {listing(columns)}" if columns else "The target"
    if columns and columns[1:]:
        subject = f"Each of the targets {listing(columns)}"
    match summary.get("targets", "classes"):
        case "classes":
            names = summary.get("class_names", [])
            all_named = len(names) == summary["classes"]
            which = f": {listing(names, most=len(names))}" if all_named else ""
            return f"{subject} has {summary['classes']} classes{which}."
        case "numbers":
            return f"{subject} is standardised on the training split."
    return ""
