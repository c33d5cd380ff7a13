"""The user's own modules: read once, hashed, and imported from the very bytes that were hashed.

An edit while a study runs, or a stale .pyc file, can therefore not put one version's result
under another's name.
"""

import ast
import hashlib
import pkgutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from adaptive_hf.errors import StudyError

# A run's identity covers these in other ways.
COVERED = {"adaptive_hf", "keras", "numpy", "tensorflow", *sys.stdlib_module_names}


@dataclass(frozen=True)
class UserCode:
    sources: dict[Path, bytes]
    local: frozenset[str]  # the top-level modules that `sources` make up
    digests: dict[str, Any]  # by name, never by path, so that a moved checkout keeps its runs


def read(functions: Iterable[str]) -> UserCode:
    """Follow the import statements from each `module:function`, without running anything."""
    pending = [function.split(":")[0].split(".")[0] for function in functions]
    PathFinder.invalidate_caches()
    if missing := [name for name in pending if _find(name) is None]:
        raise StudyError(f"function: there is no module {missing[0]!r} here or on Python's path.")
    sources: dict[Path, bytes] = {}
    digests: dict[str, Any] = {}
    local = set()
    while pending:
        name = pending.pop()
        if name in digests or (spec := _find(name)) is None:
            continue
        if not _is_local(spec):
            if name not in COVERED:
                digests[name] = _installed_files(name)
            continue
        files = {relative: (path, path.read_bytes()) for relative, path in _files(spec)}
        local.add(name)
        sources |= dict(files.values())
        digests[name] = {key: hashlib.sha256(text).hexdigest() for key, (_, text) in files.items()}
        pending += [imported for _, text in files.values() for imported in _imports(text)]
    return UserCode(sources, frozenset(local), digests)


def resolve(function: str) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(function)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise StudyError(f"function: cannot import {function}: {error}") from None


class Importer(MetaPathFinder):
    """While it is entered, local modules come from `code`. Each importer runs them afresh."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._modules: dict[str, ModuleType] = {}

    def __enter__(self) -> None:
        self._swap_modules()
        if self._code.digests:
            sys.meta_path.insert(0, self)

    def __exit__(self, *_: Any) -> None:
        if self._code.digests:
            sys.meta_path.remove(self)
        self._swap_modules()

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        if name.split(".")[0] not in self._code.local:
            self._refuse_if_local(name, path)
            return None
        spec = PathFinder.find_spec(name, path) if path else _find_on_path(name)
        if spec and spec.origin and (text := self._code.sources.get(Path(spec.origin))) is not None:
            spec.loader = _Loader(spec.origin, text)
        return spec

    def _refuse_if_local(self, name: str, path: Sequence[str] | None) -> None:
        spec = None if path else _find_on_path(name)
        if spec and _is_local(spec) and any(_files(spec)):
            raise StudyError(
                f"Your code loads {name} ({spec.origin}) in a way that cannot be followed, so an "
                f"edit to it would go unnoticed. Write `import {name}` in your module, and keep "
                "it in this folder or on PYTHONPATH."
            )

    def _swap_modules(self) -> None:
        names = [name for name in sys.modules if name.split(".")[0] in self._code.local]
        replaced = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(self._modules)
        self._modules = replaced


@dataclass
class _Loader(SourceLoader):
    origin: str
    text: bytes

    def get_filename(self, fullname: str) -> str:
        return self.origin

    def get_data(self, path: str) -> bytes:
        return self.text if path == self.origin else Path(path).read_bytes()


def _find_on_path(name: str) -> ModuleSpec | None:
    if name in sys.builtin_module_names:
        return None
    return PathFinder.find_spec(name, [str(Path.cwd()), *sys.path])


def _find(name: str) -> ModuleSpec | None:
    """An editable install may have a finder of its own."""
    if spec := _find_on_path(name):
        return spec
    finders = (finder for finder in sys.meta_path if not isinstance(finder, Importer))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def _is_local(spec: ModuleSpec) -> bool:
    locations = spec.submodule_search_locations or [spec.origin or ""]
    folders = {part for location in locations for part in Path(location).parts}
    return spec.name not in COVERED and not folders & {"site-packages", "dist-packages"}


def _files(spec: ModuleSpec) -> Iterator[tuple[str, Path]]:
    """Yield a module's file, or every source file of a package, each with its relative path."""
    if spec.submodule_search_locations is None and spec.has_location:
        yield Path(str(spec.origin)).name, Path(str(spec.origin))
    for folder in map(Path, spec.submodule_search_locations or []):
        for path in filter(Path.is_file, sorted(folder.rglob("*.py"))):
            yield path.relative_to(folder).as_posix(), path


def _imports(text: bytes) -> Iterator[str]:
    """Yield the top-level names that a source imports, in functions too."""
    try:
        tree = ast.parse(text)
    except SyntaxError, ValueError:
        return  # importing it says what is wrong
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.split(".")[0]


@cache
def _installed_files(name: str) -> list[str]:
    """The installer's own hashes, since one's own package can change without a new version."""
    hashes = []
    for distribution in map(metadata.distribution, _distributions().get(name, [])):
        sources = [file for file in distribution.files or [] if file.suffix == ".py" and file.hash]
        own = [file for file in sources if Path(file.parts[0]).stem == name]
        hashes += [distribution.version, *(file.hash.value for file in own if file.hash)]
    return sorted(hashes)


_distributions = cache(metadata.packages_distributions)
