"""Time rivals in turn, so that a noisy machine slows them alike."""

import time
from collections.abc import Callable
from statistics import median


def side_by_side(*rivals: Callable[[], object], rounds: int = 15) -> list[float]:
    """Return each one's median seconds, after one round to compile."""
    seconds: list[list[float]] = [[] for _ in rivals]
    for _ in range(1 + rounds):
        for rival, own in zip(rivals, seconds, strict=True):
            started = time.perf_counter()
            rival()
            own.append(time.perf_counter() - started)
    return [median(own[1:]) for own in seconds]
