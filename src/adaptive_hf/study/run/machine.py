"""The hardware and software behind a result."""

import platform
import re
import subprocess
from pathlib import Path

from adaptive_hf.study import digests
from adaptive_hf.study.run import identity


def describe(device: str) -> dict[str, str]:
    return {
        "device": device,
        "processor": _processor(),
        "tensor_float_32": "off",  # see optim.compiling
        "python": platform.python_version(),
        **identity.versions(),
        "commit": _commit(),
    }


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found.group(1) if found else platform.machine()


def _commit() -> str:
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    try:
        return subprocess.check_output(
            command, cwd=digests.PACKAGE, text=True, stderr=subprocess.DEVNULL
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
