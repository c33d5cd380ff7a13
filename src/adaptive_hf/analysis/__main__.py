"""What the rules that analyse run: `python -m adaptive_hf.analysis COMMAND ARGUMENTS...`."""

import json
from pathlib import Path

from adaptive_hf.analysis import gathering
from adaptive_hf.command import run_command


def gather(plan: str, folder: str, *outcomes: str) -> None:
    manifest, *jobs = (json.loads(Path(path).read_text()) for path in (plan, *outcomes))
    gathering.gather(manifest, jobs, Path(folder))


def check(*folders: str) -> None:
    for folder in folders:
        gathering.check(Path(folder))
        print(f"{folder}: the curves are intact, and give the committed verdicts")


if __name__ == "__main__":
    run_command(gather, check)
