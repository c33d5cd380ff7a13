"""Give a job its threads and, if it wants one, the least busy GPU. Call before TensorFlow loads."""

import fcntl
import itertools
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adaptive_hf.errors import StudyError

DEVICES = ("auto", "cpu", "gpu")
THREAD_COUNTS = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS")
ENVIRONMENT = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "KERAS_BACKEND": "tensorflow"}


@contextmanager
def claim(device: str, exclusive: bool = False) -> Iterator[None]:
    if device not in DEVICES:
        raise StudyError(f"device: unknown value {device!r}; allowed: {', '.join(DEVICES)}")
    cards = [] if device == "cpu" else visible_cards()
    if device == "gpu" and not cards:
        raise StudyError("A GPU was asked for, and this machine shows none. See docs/scaling.md.")
    # Sums are ordered by the number of threads, so it must not depend on --cores.
    set_environment(threads=len(os.sched_getaffinity(0)) if exclusive else 1)
    os.environ.update(ADAPTIVE_HF_DEVICE=device, CUDA_VISIBLE_DEVICES="")
    if not cards:
        yield
        return
    with _seat(cards) as card:
        os.environ.update(CUDA_VISIBLE_DEVICES=card, TF_DETERMINISTIC_OPS="1")
        yield


def set_environment(threads: int) -> None:
    os.environ.update(ENVIRONMENT | dict.fromkeys(THREAD_COUNTS, str(threads)))
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")


def visible_cards() -> list[str]:
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in listed.split(",") if card not in ("", "-1", "NoDevFiles")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def _seat(cards: list[str]) -> Iterator[str]:
    """Snakemake counts GPUs but assigns none. Locks do, and a killed job releases its own."""
    folder = Path(tempfile.gettempdir()) / f"adaptive-hf-{os.getuid()}"
    folder.mkdir(exist_ok=True)
    for row in itertools.count():
        for card in cards:
            with (folder / f"{card.replace('/', '_')}-{row}").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield card
                return
