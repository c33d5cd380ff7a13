"""Train small problems with default settings at several batch sizes, and print a Markdown table.

python benchmarks/defaults.py [--variants] [PROBLEM...]

A cell is the fall of the training loss as a share of its fall under Keras's default Adam in as many
steps: the median of three seeds, with the worst in brackets. Below 0, a run ended above its start,
and the exit status is then 1. `--variants` takes the other update rules in place of the defaults.
"""

import argparse
import os
import sys
from functools import partial

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")

import keras
import numpy as np
import tensorflow as tf
from small_problems import PROBLEMS, Data, Problem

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


def falls(problem: Problem, data: Data, batch: int | str, optimizer: keras.Optimizer) -> np.ndarray:
    """Return how far each seed's run lowers the loss over all the data."""
    x, y = map(tf.constant, data)
    size, model = len(x) if batch == "full" else batch, problem.model(x.shape[1:])
    trainer = ahf.Trainer(model)
    trainer.compile(optimizer, problem.loss)
    step = trainer.new_step(load=lambda rows: (tf.gather(x, rows), tf.gather(y, rows)))
    fresh_state = [variable.numpy() for variable in optimizer.variables]

    def loss() -> float:
        return float(np.mean(keras.losses.get(problem.loss)(y, model(x))))

    def fall(seed: int) -> float:
        keras.utils.set_random_seed(seed)
        model.set_weights(problem.model(x.shape[1:]).get_weights())
        optimizer.set_weights(fresh_state)
        initial, rng = loss(), np.random.default_rng(seed)
        try:
            for _ in range(STEPS[batch]):
                step(tf.constant(rng.choice(len(x), size, replace=False)))
        except FloatingPointError:
            return -np.inf
        return initial - loss()

    return np.nan_to_num([fall(seed) for seed in SEEDS], nan=-np.inf, neginf=-np.inf)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--variants", action="store_true")
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    arguments = parser.parse_args()
    methods, worst = VARIANTS if arguments.variants else DEFAULTS, np.inf
    print(f"| Problem | Optimizer | {' | '.join(f'Batch {size}' for size in STEPS)} |")
    print("| --- " * (2 + len(STEPS)) + "|")
    for name in arguments.problems:
        problem = PROBLEMS[name]
        train = partial(falls, problem, problem.data())
        adams = {batch: train(batch, keras.optimizers.Adam()) for batch in STEPS}
        for label, method in methods.items():
            shares = [train(batch, method()) / abs(adams[batch]) for batch in STEPS]
            cells = " | ".join(f"{np.median(it):.2f} ({it.min():.2f})" for it in shares)
            print(f"| {name} | {label} | {cells} |", flush=True)
            worst = min(worst, np.min(shares))
    sys.exit(0 if worst > 0 else 1)
