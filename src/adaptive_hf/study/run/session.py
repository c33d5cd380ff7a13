"""A compiled trainer with its data, reused by every run that differs only in state."""

import os
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.errors import StudyError
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.trainer import Trainer
from adaptive_hf.optim.vectors import assign
from adaptive_hf.study.run import models, optimizers
from adaptive_hf.study.run.batches import Inputs
from adaptive_hf.study.spec.schema import Run


class Session:
    def __init__(self, run: Run, inputs: Inputs) -> None:
        if run.batch_size > len(inputs.train):
            raise StudyError(f"batch_size: {run.dataset} allows 1 to {len(inputs.train)}.")
        self.inputs = inputs
        self.trainer = self._new_trainer(run)
        self._step = self.trainer.new_step(load=inputs.gather)
        self._score = Compiled(self._sums, xla=False)
        started = time.perf_counter()
        self._step(inputs.indices(run, 0))  # compiles; every run then sets its own state
        self.setup_seconds = inputs.whitening_seconds + time.perf_counter() - started

    def initial_state(self, run: Run) -> list[np.ndarray]:
        return [variable.numpy() for variable in _variables(self._new_trainer(run))]

    @property
    def state(self) -> list[np.ndarray]:
        """Weights, random state, the update rule's moments, λ and the warm start."""
        return [variable.numpy() for variable in _variables(self.trainer)]

    def restore(self, run: Run, state: list[np.ndarray], step: int) -> None:
        assign(_variables(self.trainer), state)
        earlier = self._step.earlier_batches
        earlier.clear()
        earlier.extend(self.inputs.indices(run, i) for i in range(step)[::-1][: earlier.maxlen])

    def step(self, run: Run, step: int) -> dict[str, float]:
        if run.optimizer.decay_steps:
            self.trainer.optimizer.learning_rate = optimizers.scheduled_rate(run.optimizer, step)
        logs = self._step(self.inputs.indices(run, step))
        return {name: float(value) for name, value in logs.items()}

    def evaluate(self) -> dict[str, float]:
        train_loss, _ = self._means(self.inputs.train)
        test_loss, test_accuracy = self._means(self.inputs.test)
        return {"train_loss": train_loss, "test_loss": test_loss, "test_accuracy": test_accuracy}

    def _means(self, indices: np.ndarray) -> list[float]:
        sums = [self._score(*chunk).numpy() for chunk in self.inputs.chunks(indices)]
        return [sum(map(float, column)) / len(indices) for column in zip(*sums, strict=True)]

    def _sums(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        logits = self.trainer.model(x, training=False)
        loss = self.trainer.loss(y, logits) + sum(map(tf.reduce_sum, self.trainer.model.losses))
        correct = tf.cast(tf.argmax(logits, axis=1, output_type=tf.int32) == y, loss.dtype)
        return tf.stack([loss * x.shape[0], tf.reduce_sum(correct)])

    def _new_trainer(self, run: Run) -> Trainer:
        keras.utils.set_random_seed(run.seed)
        model = models.build(run.model, self.inputs.shape, self.inputs.classes)
        trainer = Trainer(model)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        trainer.compile(optimizers.build(run.optimizer), loss)
        trainer.build_optimizer()
        return trainer


@lru_cache(maxsize=1)
def _inputs_and_sessions(*source: Any) -> tuple[Inputs, dict[str, Session]]:
    """Sessions hold on to their inputs, so both leave memory together."""
    return Inputs(*source), {}


def session_for(run: Run, arrays: Path) -> Session:
    shared = run.model_dump_json(exclude={"seed": True, "optimizer": optimizers.STATE_SETTINGS})
    inputs, sessions = _inputs_and_sessions(arrays, run.train_examples, run.optimizer.whiten)
    if shared not in sessions:
        sessions[shared] = Session(run, inputs)
    return sessions[shared]


def device_name() -> str:
    if gpus := tf.config.get_visible_devices("GPU"):
        return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
    if os.environ.get("ADAPTIVE_HF_DEVICE") == "gpu":
        raise StudyError("A GPU was asked for, and TensorFlow sees none. See docs/scaling.md.")
    return "CPU"


def _variables(trainer: Trainer) -> list[keras.Variable]:
    return trainer.model.variables + trainer.optimizer.variables
