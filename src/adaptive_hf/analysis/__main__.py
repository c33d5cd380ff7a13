"""What the rules that analyse run: `python -m adaptive_hf.analysis COMMAND ARGUMENTS...`."""

import json
from pathlib import Path

from adaptive_hf.analysis import tables
from adaptive_hf.command import run_command


def gather(plan: str, folder: str, *results: str) -> None:
    tables.gather(json.loads(Path(plan).read_text()), [*map(Path, results)], Path(folder))


def gather_trials(output: str, committed: str, *results: str) -> None:
    for table in (output, committed):
        tables.gather_trials([*map(Path, results)], Path(table))


def check(*folders: str) -> None:
    for folder in folders:
        tables.check(Path(folder))
        print(f"{folder}: the curves are intact, and give the committed verdicts")


if __name__ == "__main__":
    run_command(gather, gather_trials, check)
