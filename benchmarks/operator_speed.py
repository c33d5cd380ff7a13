"""Time `gauss_newton` beside jitted JAX: one product, and the ten largest eigenpairs.

python benchmarks/operator_speed.py            the paper's network on its three data sets
python benchmarks/operator_speed.py CASE...    any of the cases in cases.py

JAX's eigenpairs come from SciPy's `eigsh` over its product. Compilation is left out on both sides.
"""

import os
import sys
import time

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import jax
import jax_baseline
import numpy as np
import tensorflow as tf
from cases import CASES, LOSS, PAPER, Case
from scipy.sparse.linalg import LinearOperator, eigsh
from timing import side_by_side

import adaptive_hf as ahf

PAIRS = 10


def timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def measure(case: Case) -> str:
    trainer, x, y = case.setup(1)
    g, set_up = timed(lambda: ahf.gauss_newton(trainer.model, LOSS, x, y))
    network, weights = getattr(jax_baseline, case.network), trainer.model.get_weights()
    fixed, jax_v = jax.device_put(((weights, x, y), weights))
    v = list(map(tf.constant, weights))
    ours, theirs = side_by_side(
        lambda: g(v), lambda: jax.block_until_ready(jax_baseline.product(network, *fixed, jax_v))
    )

    def jax_product(flat: np.ndarray) -> np.ndarray:
        parts = jax_baseline.product(network, *fixed, g.shaped(flat))
        return np.concatenate([np.asarray(part).ravel() for part in parts])

    in_jax = LinearOperator(g.shape, jax_product, dtype=g.dtype)
    start = np.random.default_rng(0).standard_normal(g.shape[0], g.dtype)
    _, first = timed(lambda: g.eigenpairs(PAIRS))
    (expected, _), their_pairs = timed(lambda: eigsh(in_jax, PAIRS, which="LA", v0=start))
    (values, _), our_pairs = timed(lambda: g.eigenpairs(PAIRS))
    cells = [
        f"{theirs * 1e3:.1f} ms",
        f"{ours * 1e3:.1f} ms, {theirs / ours:.2f}×",
        f"{their_pairs:.2f} s",
        f"{our_pairs:.2f} s, {their_pairs / our_pairs:.2f}×",
        f"{np.abs(values / expected[::-1] - 1).max():.0e}",
        f"{set_up + max(first - our_pairs, 0):.1f} s",
    ]
    return " | ".join(cells)


if __name__ == "__main__":
    print("| Case | JAX's product | Ours | `eigsh` over JAX's | Ours | Difference | Our set-up |")
    print("| --- " * 7 + "|")
    for name in sys.argv[1:] or PAPER:
        print(f"| {name} | {measure(CASES[name])} |", flush=True)
