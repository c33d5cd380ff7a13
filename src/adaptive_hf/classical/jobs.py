"""What the lecture's rules run: `python -m adaptive_hf.classical.jobs tabulate TABLE.csv...`."""

from pathlib import Path

import pandas as pd

from adaptive_hf.analysis import tables
from adaptive_hf.command import run_command
from adaptive_hf.study import devices


def tabulate(*outputs: str) -> None:
    with devices.claim("cpu"):
        from adaptive_hf.classical.experiments import TABLES  # loads TensorFlow

        for path in map(Path, outputs):
            tables.write(pd.DataFrame(TABLES[path.stem]()), path)


if __name__ == "__main__":
    run_command(tabulate)
