"""Run a rule's command in a process of its own, without importing TensorFlow for each.

When a workflow trains on this machine's CPU, one process imports TensorFlow and every job is a
fork of it. Elsewhere, as on a cluster's node, a job is an ordinary `python -m`.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import threading
from multiprocessing import connection, forkserver
from pathlib import Path
from typing import Any

from adaptive_hf.study.run import devices


class Launcher:
    def __init__(self) -> None:
        self._is_warm = False
        # Starting a process polls all others, and two threads must not both read an exit code.
        self._lock = threading.Lock()

    def warm_up(self, device: str) -> None:
        """Begin importing in the background. CUDA does not survive a fork, nor does macOS."""
        if sys.platform != "linux" or (device != "cpu" and devices.visible_cards()):
            return
        modules = ["adaptive_hf.pipeline.warm"]
        if Path(sys.argv[0]).name == "snakemake":
            modules.append("snakemake.cli")  # every fork imports the script that began it all
        forkserver.set_forkserver_preload(modules)
        forkserver.ensure_running()
        self._is_warm = True

    def __call__(self, module: str, *arguments: Any, log: Any, fresh: bool = False) -> None:
        """Do as `python -m module arguments > log 2>&1` does. `fresh` rules out a fork."""
        words = [module, *map(str, arguments)]
        forks = self._is_warm and not fresh
        status = self._fork(words, str(log)) if forks else _spawn(words, str(log))
        if status:
            raise subprocess.CalledProcessError(status, words[:2])

    def _fork(self, words: list[str], log: str) -> int | None:
        process = multiprocessing.get_context("forkserver").Process(target=_run, args=(words, log))
        with self._lock:
            process.start()
        connection.wait([process.sentinel])
        with self._lock:
            process.join()
        return process.exitcode


def _spawn(words: list[str], log: str) -> int:
    with Path(log).open("w") as file:
        return subprocess.call([sys.executable, "-m", *words], stdout=file, stderr=file)


def _run(words: list[str], log: str) -> None:
    with Path(log).open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = words
    runpy.run_module(words[0], run_name="__main__")
