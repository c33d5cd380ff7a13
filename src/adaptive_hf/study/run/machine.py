"""The hardware and software behind a result."""

import platform
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from adaptive_hf.study import digests
from adaptive_hf.study.run import identity


def describe(device: str) -> dict[str, str]:
    return {
        "device": device,
        "processor": _processor(),
        "tensor_float_32": "off",  # every product goes through Compiled
        "python": platform.python_version(),
        **identity.versions(),
        "commit": _commit(),
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found.group(1) if found else platform.machine()


def _commit() -> str:
    """An installed package may lie inside the user's repository, which says nothing about it."""
    repository = digests.PACKAGE.parents[1] / ".git"
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    if repository.exists():
        with suppress(OSError, subprocess.CalledProcessError):
            return subprocess.check_output(
                command, cwd=repository.parent, text=True, stderr=subprocess.DEVNULL
            ).strip()
    return "unknown"
