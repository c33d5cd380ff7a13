"""Time an HF step whose CG reaches a given residual, with and without the Kronecker factors.

python benchmarks/preconditioner.py CASE...    any of the cases in cases.py

CG's own residual is in its preconditioner's norm, so the step's is measured here. The count of
iterations doubles until it suffices, and the time is interpolated. It includes the factors' upkeep.
"""

import os
import sys
import time
from itertools import count

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf
from cases import CASES, LOSS, Case

import adaptive_hf as ahf

DAMPING, RESIDUAL = 1e-2, 1e-2
BATCHES, EPOCHS_OF_ADAM = 8, 10


def flat(parts: list) -> np.ndarray:
    return np.concatenate([np.ravel(part) for part in parts])


class System:
    """(G + λI) δ = −∇h, at weights that have had a little training."""

    def __init__(self, case: Case) -> None:
        trainer, x, y = case.setup(BATCHES + 1)
        self.model = trainer.model
        *self.earlier, self.batch = zip(*(np.split(it, BATCHES + 1) for it in (x, y)), strict=True)
        trainer.compile(keras.optimizers.Adam(), LOSS)
        trainer.fit(x, y, batch_size=case.batch_size, epochs=EPOCHS_OF_ADAM, verbose=0)
        self.start, self.g = (
            self.model.get_weights(),
            ahf.gauss_newton(self.model, LOSS, *self.batch),
        )
        with tf.GradientTape() as tape:
            loss = LOSS(self.batch[1], self.model(self.batch[0]))
        self.gradient = flat(tape.gradient(loss, self.model.trainable_variables))

    def attempt(self, **options: object) -> tuple[float, float]:
        """Return a step's seconds and its relative residual."""
        fixed = {"adapt_damping": False, "cg_tolerance": 0, "warm_start": 0, "guard": False}
        trainer = ahf.Trainer(self.model)
        trainer.compile(ahf.HessianFree("plain", 0.0, damping=DAMPING, **fixed, **options), LOSS)
        batches = [tuple(map(tf.constant, batch)) for batch in self.earlier]
        trainer.train_on_batch(*batches[0])
        for batch in batches[:5]:  # compiles, and the factors learn from the first steps
            trainer.train_step(batch)
        started = time.perf_counter()
        for batch in batches:
            trainer.train_step(batch)
        seconds = (time.perf_counter() - started) / len(batches)

        trainer.optimizer.learning_rate = 1.0
        trainer.train_step(tuple(map(tf.constant, self.batch)))
        delta = flat(self.model.get_weights()) - flat(self.start)
        self.model.set_weights(self.start)
        residual = self.g @ delta + DAMPING * delta + self.gradient
        return seconds, float(np.linalg.norm(residual) / np.linalg.norm(self.gradient))

    def needs(self, preconditioner: str | None) -> tuple[float, float]:
        """Return the iterations and the seconds to `RESIDUAL`."""
        tried: list[tuple[float, float, float]] = []
        for iterations in (10 * 2**i for i in count()):
            seconds, residual = self.attempt(
                cg_iterations=iterations, preconditioner=preconditioner
            )
            tried.append((-np.log(residual), iterations, seconds))
            if residual <= RESIDUAL:
                digits, *costs = np.transpose(tried[-2:])
                return tuple(np.interp(-np.log(RESIDUAL), digits, cost) for cost in costs)
            if iterations > 1000:
                sys.exit(f"CG is still at a residual of {residual:.1e}.")


if __name__ == "__main__":
    print("| Case | Without | With the factors | Speed-up |")
    print("| --- " * 4 + "|")
    for name in sys.argv[1:]:
        system = System(CASES[name])
        plain, factored = map(system.needs, (None, "kronecker"))
        cells = [
            f"{count:.0f} iterations, {time * 1e3:.0f} ms" for count, time in (plain, factored)
        ]
        print(f"| {name} | {' | '.join(cells)} | {plain[1] / factored[1]:.2f}× |", flush=True)
