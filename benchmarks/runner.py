"""Train one problem with one optimizer many times, compiling once."""

from collections.abc import Callable, Iterator

import keras
import numpy as np
import tensorflow as tf
from problems import HELD_OUT, Problem

import adaptive_hf as ahf
from adaptive_hf.optim.vectors import assign


class Runner:
    def __init__(self, problem: Problem, optimizer: keras.Optimizer) -> None:
        self.problem, (x, y) = problem, problem.data()
        held_out = min(HELD_OUT, len(x) // 16)
        self.splits = {
            name: (tf.constant(x[start:stop]), tf.constant(y[start:stop]))
            for name, start, stop in [
                ("validation", 0, held_out),
                ("test", held_out, 2 * held_out),
                ("train", 2 * held_out, None),
            ]
        }
        self._example, self.model = x[:1], problem.model(x, seed=0)
        self.trainer = ahf.Trainer(self.model)
        self.trainer.compile(optimizer, problem.loss)
        train = self.splits["train"]
        self.step = self.trainer.new_step(lambda rows: tuple(tf.gather(it, rows) for it in train))
        self._fresh_state = [variable.numpy() for variable in optimizer.variables]
        loss = keras.losses.get(problem.loss)
        self._loss = tf.function(
            lambda x, y: tf.reduce_mean(loss(y, self.model(x, training=False))), autograph=False
        )

    def loss(self, split: str = "validation") -> float:
        return float(self._loss(*self.splits[split]))

    def steps(self, seed: int, prepare: Callable[[], None] = lambda: None) -> Iterator[int]:
        """Start afresh, and yield the number of each step after taking it."""
        assign(self.model.variables, self.problem.model(self._example, seed).variables)
        self.trainer.optimizer.set_weights(self._fresh_state)
        prepare()
        rng, count, done = np.random.default_rng(seed), len(self.splits["train"][0]), 0
        size = min(self.problem.batch_size, count)
        while True:
            for rows in rng.permutation(count)[: count // size * size].reshape(-1, size):
                self.step(tf.constant(rows))
                yield (done := done + 1)
