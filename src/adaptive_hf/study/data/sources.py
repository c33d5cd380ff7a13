"""Where examples come from: a user's file, tensorflow-datasets, or a bundled data set."""

import os
import re
from importlib import import_module
from pathlib import Path

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data.bundled import BUNDLED
from adaptive_hf.study.data.examples import MAX_BYTES, Source, require_within
from adaptive_hf.study.data.recipe import FORMATS, File, Recipe

# A reader is imported when it is needed, since planning a study must be quick.
READERS = {"npz": "npz", "csv": "table", "parquet": "table", "text": "text"}
MAX_FILE_BYTES = {"npz": MAX_BYTES, "csv": 2**30, "parquet": 2**30, "text": 2**28}


def check(recipe: Recipe) -> None:
    """Refuse what can be refused without reading anything."""
    origin = recipe.origin
    held = BUNDLED[origin].targets if isinstance(origin, str) and origin in BUNDLED else "classes"
    is_text = origin.format == "text" if isinstance(origin, File) else held == "tokens"
    if is_text != (recipe.targets == "tokens"):
        raise StudyError(f"{recipe.name}: a .txt file and `task: sequence` need each other.")
    if isinstance(origin, File):
        if not Path(origin.file).is_file():
            raise StudyError(f"{origin.file}: cannot be read: there is no such file.")
        size = Path(origin.file).stat().st_size
        require_within(size, f"{origin.file}: the file", MAX_FILE_BYTES[origin.format])
    elif not re.fullmatch(r"[a-z]\w*(/[\w.-]+)?(:[\d.*]+)?", origin):
        raise StudyError(
            f"datasets: cannot read {origin!r}; allowed: a TFDS name such as mnist, "
            f"{', '.join(BUNDLED)}, or the path of a file that ends in {', '.join(FORMATS)}"
        )
    elif recipe.targets not in (held, "none"):
        raise StudyError(f"{origin} has {held}, and the task needs {recipe.targets} to predict.")


def read(recipe: Recipe) -> Source:
    origin = recipe.origin
    if isinstance(origin, File):
        reader = import_module(f"{__package__}.{READERS[origin.format]}")
        return reader.read(origin, recipe.targets)
    if origin not in BUNDLED:
        return _from_tfds(origin)
    _, make, made_from = BUNDLED[origin]
    return make(_from_tfds(made_from)) if made_from else make()


def at_hand(recipe: Recipe) -> bool:
    """Whether the data set needs no download."""
    needed = BUNDLED[recipe.name].made_from if recipe.name in BUNDLED else recipe.name
    if recipe.file or not needed:
        return True
    name, _, version = needed.partition(":")
    return any((tfds_directory() / name).glob(f"**/{version or '*'}/dataset_info.json"))


def tfds_directory() -> Path:
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def _from_tfds(name: str) -> Source:
    from adaptive_hf.study.data import catalogue  # imports TensorFlow

    return catalogue.read(name, tfds_directory())
