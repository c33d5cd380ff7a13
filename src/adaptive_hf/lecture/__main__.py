"""What the lecture's rules run: `python -m adaptive_hf.lecture COMMAND ARGUMENTS...`."""

from pathlib import Path
from typing import Any

import pandas as pd

from adaptive_hf.analysis import tables
from adaptive_hf.command import run_command
from adaptive_hf.lecture import facts, figures
from adaptive_hf.report import documents
from adaptive_hf.report.typeset import typeset
from adaptive_hf.study.run import devices


def tabulate(*outputs: str) -> None:
    with devices.claim("cpu"):
        from adaptive_hf.lecture.experiments import TABLES  # loads TensorFlow

        for path in map(Path, outputs):
            tables.write(pd.DataFrame(TABLES[path.stem]()), path)


def chapter(folder: str) -> None:
    """Write the chapter as a report of its own, beside its tables."""
    typeset("lecture", {"lecture": _illustrate(Path(folder), Path(folder))}, Path(folder))


def reference(source: str, folder: str) -> None:
    """Write the committed replication, which ends with the chapter."""
    lecture = _illustrate(Path(source) / "lecture", Path(folder))
    documents.reference(Path(source), Path(folder), lecture)


def _illustrate(source: Path, folder: Path) -> dict[str, Any]:
    figures.draw(source, folder / "figures" / "lecture")
    return facts.lecture(source)


if __name__ == "__main__":
    run_command(tabulate, chapter, reference)
