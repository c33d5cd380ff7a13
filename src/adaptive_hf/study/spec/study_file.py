"""Read a study file, with what it extends, and refuse it if anything is wrong."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data
from adaptive_hf.study.spec.base import NAME, explain
from adaptive_hf.study.spec.inheritance import merge, with_implied_keys
from adaptive_hf.study.spec.schema import MAX_RUNS, Experiment

DEFAULT_VARIANT = "default"
MAX_BYTES, MAX_VALUES = 100_000, 100_000


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    variants: dict[str, Experiment]
    lineage: list[Path]  # this study's file, then those that it extends
    bundled: Path | None  # where `extends` looked after the file's own folder

    @property
    def path(self) -> Path:
        return self.lineage[0]

    @property
    def baseline(self) -> str | None:
        return next(iter(self.variants.values())).baseline


def load(path: Path, bundled: Path | None = None) -> Study:
    settings, lineage = _inherit([path], bundled)
    variants = settings.pop("variants", None) or {DEFAULT_VARIANT: {}}
    if not isinstance(variants, dict):
        raise StudyError(f"{path}: variants: must map each name to what differs.")
    experiments = {}
    for name, changes in variants.items():
        where = f"{path}: " + ("" if name == DEFAULT_VARIANT else f"variants.{name}: ")
        if not re.fullmatch(NAME, str(name)) or not isinstance(changes or {}, dict):
            raise StudyError(f"{where}needs a name of letters, digits, _ and -, and a mapping.")
        experiments[str(name)] = _validate(merge(settings, changes or {}), where)
    study = Study(path.stem, settings.get("title") or path.stem, experiments, lineage, bundled)
    _check_across_variants(study)
    return study


def _inherit(lineage: list[Path], bundled: Path | None) -> tuple[dict[str, Any], list[Path]]:
    """Return the settings of the last file in `lineage`, and the lineage with its ancestors."""
    path = lineage[-1]
    own = _read(path)
    if (parent := own.pop("extends", None)) is None:
        return merge({}, own), lineage
    taken = {file.resolve() for file in lineage}
    candidates = {
        file.stem: file
        for folder in filter(None, [bundled, path.parent])
        for file in sorted(folder.glob("*.yaml"))
        if file.resolve() not in taken
    }
    base = candidates.get(str(parent).removesuffix(".yaml"))
    if base is None:
        allowed = ", ".join(candidates)
        raise StudyError(f"{path}: extends: cannot extend {parent!r}; allowed: {allowed}")
    inherited, lineage = _inherit([*lineage, base], bundled)
    inherited.pop("title", None)  # it describes the other study
    return merge(inherited, own), lineage


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise StudyError(f"{path}: a study file may have at most {MAX_BYTES:,} bytes.")
        content = YAML(typ="safe", pure=True).load(path)
    except OSError as error:
        raise StudyError(f"{path}: cannot be read: {error.strerror}.") from None
    except (
        YAMLError,
        RecursionError,
        ValueError,
        TypeError,
    ) as error:  # such as a date of month 13
        raise StudyError(f"{path}: not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise StudyError(f"{path}: expected keys such as datasets and optimizers.")
    pending = [content]
    for _ in range(MAX_VALUES):  # aliases can make a short file stand for a huge one
        if not pending:
            return content
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
    raise StudyError(f"{path}: a study file may hold at most {MAX_VALUES:,} values.")


def _validate(settings: dict[str, Any], where: str) -> Experiment:
    try:
        experiment = Experiment.model_validate(with_implied_keys(settings))
        _check_batch_size(experiment)
    except ValidationError as error:
        raise StudyError("\n".join(where + line for line in explain(error))) from None
    except StudyError as error:
        raise StudyError(f"{where}{error}") from None
    return experiment


def _check_batch_size(experiment: Experiment) -> None:
    for recipe in map(experiment.recipe_for, experiment.datasets):
        sizes = [size for size in (data.size(recipe), experiment.train_examples) if size]
        if sizes and experiment.batch_size > min(sizes):
            raise StudyError(
                f"batch_size: {experiment.batch_size} exceeds the training examples of "
                f"{recipe.name}; allowed: 1 to {min(sizes)}"
            )


def _check_across_variants(study: Study) -> None:
    experiments = study.variants.values()
    runs = sum(len(it.datasets) * len(it.optimizers) * len(it.seeds) for it in experiments)
    if runs > MAX_RUNS:
        raise StudyError(f"{study.path}: a study may have at most {MAX_RUNS:,} runs, not {runs:,}.")
    for experiment in experiments:
        if experiment.baseline != study.baseline:
            raise StudyError(f"{study.path}: baseline: all variants share one.")
        if study.baseline and study.baseline not in experiment.optimizers:
            raise StudyError(
                f"{study.path}: baseline: there is no optimizer {study.baseline!r}; "
                f"allowed: {', '.join(experiment.optimizers)}"
            )
