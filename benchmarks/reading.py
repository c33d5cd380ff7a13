"""Prepare tables and texts of growing size, each in a fresh process: seconds and peak memory."""

import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from adaptive_hf.study import data

RNG = np.random.default_rng(0)


def table(path: Path, rows: int) -> data.Recipe:
    """Eight numbers, one of ten towns, and a price."""
    numbers = pd.DataFrame(RNG.normal(size=(rows, 9)).round(4), columns=[*"abcdefgh", "price"])
    numbers.assign(town=RNG.choice([*"ABCDEFGHIJ"], rows)).to_csv(path, index=False)
    return data.Recipe(source={"file": str(path), "target": "price"}, targets="numbers")


def text(path: Path, characters: int) -> data.Recipe:
    path.write_bytes(RNG.integers(32, 127, characters, dtype=np.uint8).tobytes())
    return data.Recipe(source=str(path), targets="tokens")


def peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1000


def measure(recipe: data.Recipe, arrays: Path) -> tuple[float, float]:
    before, started = peak_megabytes(), time.perf_counter()
    data.prepare(recipe, arrays)
    data.standardised(arrays)
    return time.perf_counter() - started, peak_megabytes() - before


if __name__ == "__main__":
    cases = [(table, "table.csv", 10**power) for power in (4, 5, 6)]
    cases += [(text, "text.txt", 10**power) for power in (6, 7, 8)]
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        for write, name, size in cases:
            recipe = write(path := Path(folder, name), size)
            seconds, megabytes = fresh.submit(measure, recipe, Path(folder, "arrays.npz")).result()
            on_disk = path.stat().st_size / 1e6
            print(f"{name} of {size:,} ({on_disk:.1f} MB): {seconds:.2f} s, {megabytes:,.0f} MB")
