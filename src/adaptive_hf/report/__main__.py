"""What the rules that write a report run: `python -m adaptive_hf.report COMMAND FOLDERS...`."""

from pathlib import Path

from adaptive_hf.command import run_command
from adaptive_hf.report import documents


def study(folder: str) -> None:
    documents.study(Path(folder), Path(folder))


def paper(folder: str, reference: str) -> None:
    documents.rerun(Path(folder), Path(folder), Path(reference))


if __name__ == "__main__":
    run_command(study, paper)
