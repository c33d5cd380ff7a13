"""What the rules that analyse run: `python -m adaptive_hf.analysis COMMAND ARGUMENTS...`."""

import json
from pathlib import Path

import pandas as pd

from adaptive_hf.analysis import gathering, tables
from adaptive_hf.command import run_command


def gather(plan: str, folder: str, *outcomes: str) -> None:
    manifest, *jobs = (json.loads(Path(path).read_text()) for path in (plan, *outcomes))
    gathering.gather(manifest, jobs, Path(folder))


def gather_trials(output: str, committed: str, *results: str) -> None:
    trials = pd.DataFrame([row for path in results for row in json.loads(Path(path).read_text())])
    for table in (output, committed):
        tables.write(trials, Path(table))


def check(*folders: str) -> None:
    for folder in folders:
        gathering.check(Path(folder))
        print(f"{folder}: the curves are intact, and give the committed verdicts")


if __name__ == "__main__":
    run_command(gather, gather_trials, check)
