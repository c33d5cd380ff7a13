"""Digests that change exactly when a result could."""

import hashlib
import json
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from adaptive_hf.study import StudyError
from adaptive_hf.study.schema import Custom, Run

PACKAGE = Path(__file__).parents[1]
LIBRARIES = ("tensorflow", "keras", "numpy")


def code(*parts: str) -> list[Path]:
    """Return every source file of these subpackages or modules, however deeply it lies."""
    files = (path for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".typ"))
    return [
        path
        for path in files
        if any(path.with_suffix("").is_relative_to(PACKAGE / part) for part in parts)
    ]


TRAINING_CODE = code("optim", "options", "study")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def of_files(paths: Iterable[Path]) -> str:
    return digest(*map(_of_file, paths))


def of_run(run: Run, data: Any) -> str:
    """Cover the settings, `data` in place of the data set's name, the code and the libraries."""
    code = TRAINING_CODE + (
        _module_files(run.model.function) if isinstance(run.model, Custom) else []
    )
    settings = run.model_dump(exclude={"dataset"}, exclude_none=True)
    return digest(settings, data, of_files(code), versions())


@cache
def versions() -> dict[str, str]:
    return {library: metadata.version(library) for library in LIBRARIES}


@cache
def _of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
