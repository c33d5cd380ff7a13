"""Short digests of values, of files and of this package's code."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def of_files(paths: Iterable[Path]) -> str:
    return digest(*map(_of_file, paths))


def of_code(*parts: str) -> str:
    return digest({path.relative_to(PACKAGE).as_posix(): _of_file(path) for path in code(*parts)})


def code(*parts: str) -> list[Path]:
    """Return every source file of these subpackages or modules, however deeply it lies."""
    files = (path for path in sorted(PACKAGE.rglob("*")) if path.suffix in (".py", ".typ"))
    return [
        path
        for path in files
        if any(path.with_suffix("").is_relative_to(PACKAGE / part) for part in parts)
    ]


def _of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
