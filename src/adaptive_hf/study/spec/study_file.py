"""Read a study file, with what it extends, and refuse it if anything is wrong."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data
from adaptive_hf.study.spec.schema import MAX_RUNS, NAME, Experiment

DEFAULT_VARIANT = "default"
MAX_BYTES, MAX_VALUES = 100_000, 100_000


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    variants: dict[str, Experiment]
    lineage: list[Path]  # this study's file, then those that it extends


def load(path: Path) -> Study:
    settings, lineage = _inherit(path, [])
    variants = settings.pop("variants", None) or {DEFAULT_VARIANT: {}}
    if not isinstance(variants, dict):
        raise StudyError(f"{path}: variants: must map each name to what differs.")
    experiments = {}
    for name, changes in variants.items():
        where = f"{path}: " + ("" if name == DEFAULT_VARIANT else f"variants.{name}: ")
        if not re.fullmatch(NAME, str(name)) or not isinstance(changes or {}, dict):
            raise StudyError(f"{where}needs a name of letters, digits, _ and -, and a mapping.")
        experiments[str(name)] = _validate(_merge(settings, changes or {}), where)
    runs = sum(len(e.datasets) * len(e.optimizers) * len(e.seeds) for e in experiments.values())
    if runs > MAX_RUNS:
        raise StudyError(f"{path}: a study may have at most {MAX_RUNS:,} runs, not {runs:,}.")
    return Study(path.stem, settings.get("title") or path.stem, experiments, lineage)


def _inherit(path: Path, children: list[Path]) -> tuple[dict[str, Any], list[Path]]:
    own, lineage = _read(path), [*children, path]
    if (parent := own.pop("extends", None)) is None:
        return _merge({}, own), lineage
    siblings = {file.stem: file for file in sorted(path.parent.glob("*.yaml"))}
    base = siblings.get(str(parent).removesuffix(".yaml"))
    if base is None or base in lineage:
        allowed = ", ".join(name for name, file in siblings.items() if file not in lineage)
        raise StudyError(f"{path}: extends: cannot extend {parent!r}; allowed: {allowed}")
    inherited, lineage = _inherit(base, lineage)
    inherited.pop("title", None)  # it describes the other study
    return _merge(inherited, own), lineage


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise StudyError(f"{path}: a study file may have at most {MAX_BYTES:,} bytes.")
    try:
        content = YAML(typ="safe", pure=True).load(path)
    except (YAMLError, RecursionError) as error:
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


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge key by key; `false` drops a mapping.

    A list of optimizers selects them, and a new kind of model starts afresh.
    """
    merged = dict(base)
    for key, new in changes.items():
        old = base.get(key)
        old = old if isinstance(old, dict) else {}
        if key == "optimizers" and isinstance(new, list):
            merged[key] = {str(name): old.get(str(name)) for name in new}
        elif new is False and old:
            del merged[key]
        elif isinstance(new, dict):
            same_kind = new.get("kind", old.get("kind")) == old.get("kind")
            merged[key] = _merge(old if same_kind else {}, new)
        else:
            merged[key] = old if new is None and old else new
    return merged


def _validate(settings: dict[str, Any], where: str) -> Experiment:
    try:
        experiment = Experiment.model_validate(_with_implied_keys(settings))
        _check_datasets(experiment)
    except ValidationError as error:
        raise StudyError(
            "\n".join(where + _explain(problem) for problem in error.errors())
        ) from None
    except StudyError as error:
        raise StudyError(f"{where}{error}") from None
    return experiment


def _with_implied_keys(settings: dict[str, Any]) -> dict[str, Any]:
    """An optimizer's name is its method, and a model is an MLP, unless the file says otherwise."""

    def default(section: Any, **implied: Any) -> Any:
        return implied | (section or {}) if isinstance(section, dict | None) else section

    settings = settings | {"model": default(settings.get("model"), kind="mlp")}
    if isinstance(optimizers := settings.get("optimizers"), dict):
        settings["optimizers"] = {name: default(s, method=name) for name, s in optimizers.items()}
    return settings


def _explain(problem: Any) -> str:
    key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith(("(", "[")))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] not in ("value_error", "missing"):
        message += f", not {problem['input']!r:.80}"
    return f"{key}: {message}" if key else message


def _check_datasets(experiment: Experiment) -> None:
    names = [data.Recipe(source=source).name for source in experiment.datasets]
    if len(set(names)) < len(names):
        raise StudyError("datasets: two files have the same name; rename one.")
    for source in experiment.datasets:
        sizes = [
            size
            for size in (data.size(data.Recipe(source=source)), experiment.train_examples)
            if size
        ]
        if sizes and experiment.batch_size > min(sizes):
            raise StudyError(
                f"batch_size: {experiment.batch_size} exceeds the training examples of {source}; "
                f"allowed: 1 to {min(sizes)}"
            )
