"""What every source of examples gives, and where tensorflow-datasets keeps its own."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

MAX_BYTES = 16 * 2**30


class Examples(NamedTuple):
    x: np.ndarray
    y: np.ndarray


def tfds_directory() -> Path:
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()
