"""Finished runs and checkpoints, filed by identity where Snakemake never deletes them."""

import json
import logging
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from adaptive_hf.errors import StudyError
from adaptive_hf.study.files import atomic

FORMAT_VERSION = 1

Record = dict[str, Any]  # "curve", a list of rows, and what they were measured on
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Slot:
    """One run's file: its record, and until it has finished, the state to go on from."""

    root: Path
    identity: str

    @property
    def path(self) -> Path:
        return self.root / f"{self.identity}.npz"

    def model(self, which: str) -> Path:
        """Where the run's best or last model is kept."""
        return self.root / f"{self.identity}-{which}.keras"

    def save(self, record: Record, state: list[np.ndarray]) -> None:
        header = {"format_version": FORMAT_VERSION, "identity": self.identity, "record": record}
        with atomic(self.path) as file:
            np.savez(file, json.dumps(header), *state)

    def load(self) -> tuple[Record, list[np.ndarray]] | None:
        if not self.path.exists():
            return None
        try:
            # A zip member carries a checksum, so damage anywhere raises.
            with zipfile.ZipFile(self.path) as archive:
                if damaged := archive.testzip():
                    raise ValueError(f"bad checksum of {damaged}")
            with np.load(self.path) as arrays:
                text, *state = (arrays[f"arr_{i}"] for i in range(len(arrays)))
            header = json.loads(text.item())
            check_format(header, self.path)
            if header["identity"] != self.identity:
                raise ValueError("it belongs to another run")
        except (
            zipfile.BadZipFile,
            ValueError,
            KeyError,
            TypeError,
            EOFError,
            RuntimeError,
        ) as error:
            log.warning("Ignoring %s and training that run again: %s", self.path, error)
            return None
        return header["record"], state


def check_format(header: dict[str, Any], path: Path) -> None:
    if header["format_version"] > FORMAT_VERSION:
        raise StudyError(
            f"{path} has format {header['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade adaptive-hf."
        )
