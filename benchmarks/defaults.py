"""Train small problems with default settings at several batch sizes, and print a Markdown table.

python benchmarks/defaults.py [--variants] [PROBLEM...]

A cell is the fall of the training loss as a share of its fall under Keras's default Adam in as many
steps: the median of three seeds, with the worst in brackets. Below 0, a run ended above its start,
and the exit status is then 1. `--variants` takes the other update rules in place of the defaults.
"""

import argparse
import os
import sys
from dataclasses import replace
from functools import partial
from itertools import islice

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")

import keras
import numpy as np
from problems import Problem
from runner import Runner
from small_problems import SMALL

import adaptive_hf as ahf

STEPS = {4: 300, 32: 300, 512: 100, "full": 100}  # by batch size
SEEDS = range(3)
DEFAULTS = {"`KFAC()`": ahf.KFAC, "`HessianFree()`": ahf.HessianFree}
VARIANTS = {
    f'`{method.__name__}("{update}")`': partial(method, update)
    for method, updates in [
        (ahf.KFAC, ("plain", "momentum", "adam")),
        (ahf.HessianFree, ("momentum", "adam")),
    ]
    for update in updates
}


def falls(problem: Problem, optimizer: keras.Optimizer) -> np.ndarray:
    runner = Runner(problem, optimizer)

    def fall(seed: int) -> float:
        initial = []
        steps = runner.steps(seed, prepare=lambda: initial.append(runner.loss("train")))
        try:
            for _ in islice(steps, problem.steps):
                pass
        except FloatingPointError:
            return -np.inf
        return initial[0] - runner.loss("train")

    return np.nan_to_num([fall(seed) for seed in SEEDS], nan=-np.inf, neginf=-np.inf)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--variants", action="store_true")
    parser.add_argument("problems", nargs="*", default=list(SMALL))
    arguments = parser.parse_args()
    methods, worst = VARIANTS if arguments.variants else DEFAULTS, np.inf
    print(f"| Problem | Optimizer | {' | '.join(f'Batch {size}' for size in STEPS)} |")
    print("| --- " * (2 + len(STEPS)) + "|")
    for name in arguments.problems:
        sized = [
            replace(SMALL[name], batch_size=sys.maxsize if size == "full" else size, steps=steps)
            for size, steps in STEPS.items()
        ]
        adams = [falls(problem, keras.optimizers.Adam()) for problem in sized]
        for label, method in methods.items():
            shares = [
                falls(it, method()) / abs(adam) for it, adam in zip(sized, adams, strict=True)
            ]
            cells = " | ".join(f"{np.median(it):.2f} ({it.min():.2f})" for it in shares)
            print(f"| {name} | {label} | {cells} |", flush=True)
            worst = min(worst, np.min(shares))
    sys.exit(0 if worst > 0 else 1)
