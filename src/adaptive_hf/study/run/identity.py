"""Digests that change exactly when a result could."""

import sys
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from adaptive_hf.errors import StudyError
from adaptive_hf.study.digests import code, digest, of_files
from adaptive_hf.study.spec.schema import Custom, Run

LIBRARIES = ("tensorflow", "keras", "numpy")


TRAINING_CODE = code("optim", "options", "study/spec", "study/data", "study/tasks", "study/run")


def of_run(run: Run, data: Any) -> str:
    """Cover the settings, `data` in place of the data set's name, the code and the libraries."""
    files = TRAINING_CODE + (
        _module_files(run.model.function) if isinstance(run.model, Custom) else []
    )
    settings = run.model_dump(exclude={"dataset"}, exclude_none=True)
    return digest(settings, data, of_files(files), versions())


@cache
def versions() -> dict[str, str]:
    return {library: metadata.version(library) for library in LIBRARIES}


def _module_files(function: str) -> list[Path]:
    """Find a user's module, or every file of its package, without running it."""
    top = function.split(":")[0].split(".")[0]
    spec = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path])
    if spec is None:
        raise StudyError(f"model.function: there is no module {top!r} here or on Python's path.")
    folders = spec.submodule_search_locations or []
    return sorted(p for folder in folders for p in Path(folder).rglob("*.py")) or [
        Path(str(spec.origin))
    ]
