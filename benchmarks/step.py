"""Time one whole HF step, alone and through `Trainer.fit`, beside the CG solve alone in jitted JAX.

python benchmarks/step.py            the paper's network on its three data sets
python benchmarks/step.py CASE...    any of the cases in cases.py
"""

import os
import sys
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import jax
import jax_baseline
import keras
import numpy as np
import tensorflow as tf
from cases import CASES, CG_ITERATIONS, PAPER, Case
from timing import side_by_side


def measure(case: Case) -> tuple[list[float], float, float]:
    """Return the seconds per step of all three, how far their δ differ, and our first step's."""
    trainer, x, y = case.setup(case.batches)
    network, start = getattr(jax_baseline, case.network), trainer.model.get_weights()
    batches = list(zip(np.split(x, case.batches), np.split(y, case.batches), strict=True))
    weights, resident = jax.device_put((start, batches))
    dataset = (
        tf.data.Dataset.from_tensor_slices((x, y))
        .batch(case.batch_size, drop_remainder=True)
        .cache()
    )

    def solve(batch: tuple, iterations: int) -> list:
        return jax.block_until_ready(
            jax_baseline.solve(network, weights, *batch, case.damping, iterations)
        )

    started = time.perf_counter()
    logs = trainer.train_on_batch(*batches[0], return_dict=True)
    first_step = time.perf_counter() - started
    ours = np.concatenate(
        [(new - old).ravel() for new, old in zip(trainer.model.get_weights(), start, strict=True)]
    )
    theirs = np.concatenate(
        [np.ravel(part) for part in solve(resident[0], int(logs["cg_iterations"]))]
    )
    difference = np.linalg.norm(ours / logs["step_size"] - theirs) / np.linalg.norm(theirs)

    executed = []
    count = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda _, logs: executed.append(logs["cg_iterations"])
    )
    tensors = list(dataset)
    seconds = side_by_side(
        lambda: executed.extend(trainer.train_step(batch)["cg_iterations"] for batch in tensors),
        lambda: trainer.fit(dataset, callbacks=[count], shuffle=False, verbose=0),
        lambda: [solve(batch, CG_ITERATIONS) for batch in resident],
        rounds=3,
    )
    if min(executed) < CG_ITERATIONS:
        sys.exit(f"CG stopped after {min(executed):g} iterations, so the times are not comparable.")
    return [total / case.batches for total in seconds], difference, first_step


if __name__ == "__main__":
    print("| Case | JAX's solve | Our step | Through `fit` | Difference in δ | First step |")
    print("| --- " * 6 + "|")
    for name in sys.argv[1:] or PAPER:
        (*ours, theirs), difference, first = measure(CASES[name])
        cells = " | ".join(f"{own * 1e3:.1f} ms, {theirs / own:.2f}×" for own in ours)
        cells += f" | {difference:.0e} | {first:.1f} s"
        print(f"| {name} | {theirs * 1e3:.1f} ms | {cells} |", flush=True)
