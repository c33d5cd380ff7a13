"""Kill a study with SIGKILL at random moments, and check that recovery gives the same losses.

    python scripts/kill_and_recover.py [--study demo] [--kills 20]

Works on a copy of the workflow in a temporary folder. After each kill it runs the documented
recovery, which may itself be killed. Each time the study finishes, its curves must equal those of
an uninterrupted run, bit for bit, and it starts again from nothing.
"""

import argparse
import contextlib
import csv
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil


def copy_workflow(source: Path, target: Path) -> None:
    shutil.copy(source / "Snakefile", target)
    for folder in ("config", "profiles", "workflow", "report"):
        shutil.copytree(source / folder, target / folder)


def start(folder: Path, study: str, *options: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "snakemake", f"results/{study}/curves.csv", *options]
    environment = os.environ | {"ADAPTIVE_HF_CHECKPOINT_SECONDS": "0"}
    with (folder / "log").open("a") as log:
        return subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        )


def kill(process: subprocess.Popen) -> None:
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGKILL)
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            child.kill()
    process.wait()


def losses(folder: Path, study: str) -> list[dict[str, str]]:
    with (folder / f"results/{study}/curves.csv").open() as file:
        return [row | {"train_seconds": ""} for row in csv.DictReader(file)]


def resumptions(folder: Path) -> int:
    """A job's log is that of its latest attempt."""
    return sum(log.read_text().count("resuming") for log in folder.glob("results/logs/*/runs/*"))


def finished(folder: Path, process: subprocess.Popen, timeout: float | None = None) -> bool:
    try:
        if process.wait(timeout):
            sys.exit((folder / "log").read_text()[-3000:])
    except subprocess.TimeoutExpired:
        return False
    return True


def main(folder: Path, study: str, kills: int, rng: random.Random) -> None:
    began = time.monotonic()
    finished(folder, start(folder, study, "--cores", "all"))
    expected, duration = losses(folder, study), time.monotonic() - began
    done = 0
    while done < kills:
        shutil.rmtree(folder / "results")
        while True:
            moment = rng.uniform(0, duration / 2) if done < kills else None
            if finished(folder, process := start(folder, study, "--cores", "all"), moment):
                break
            kill(process)
            done += 1
            print(f"kill {done} after {moment:.1f} s", flush=True)
            finished(folder, start(folder, study, "--unlock"))
        if losses(folder, study) != expected:
            sys.exit("The recovered study's losses differ.")
        print(f"recovered with the same losses; {resumptions(folder)} runs resumed", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", default="demo")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        copy_workflow(Path.cwd(), Path(scratch))
        main(Path(scratch), arguments.study, arguments.kills, random.Random(arguments.seed))
