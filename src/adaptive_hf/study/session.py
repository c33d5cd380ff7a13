"""A compiled trainer with its data, reused by every run that differs only in state."""

import os
import time
from functools import lru_cache
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.optim.compiling import Compiled
from adaptive_hf.optim.trainer import Trainer
from adaptive_hf.study import StudyError, data, models, optimizers
from adaptive_hf.study.schema import Run

EVALUATION_CHUNK = 1000


class Inputs:
    """Examples on the device, standardised batch by batch so that pixels stay one byte each."""

    def __init__(self, path: Path, train_examples: int | None) -> None:
        x, y = (array[:train_examples] for array in data.load(path, "train"))
        test = data.load(path, "test")
        self.shape, self.classes = x.shape[1:], data.summary(path)["classes"]
        self.train, self.test = np.arange(len(y)), len(y) + np.arange(len(test.y))
        mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
        spread = 255.0 if x.dtype == np.uint8 and x.ndim > 2 else x.std(axis=0, dtype=np.float64)
        scale = (1 / np.where(spread > 0, spread, 1)).astype(np.float32)
        features = tf.constant(np.concatenate([x, test.x]))
        labels = tf.constant(np.concatenate([y, test.y]).astype(np.int32))

        def gather(indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            batch = tf.cast(tf.gather(features, indices), tf.float32)
            return (batch - mean) * scale, tf.gather(labels, indices)

        self.gather = Compiled(gather, xla=True)

    def batch(self, run: Run, step: int) -> tuple[tf.Tensor, tf.Tensor]:
        """A function of the seed and the step alone, so it is the same for every optimizer."""
        epoch, position = divmod(step, len(self.train) // run.batch_size)
        order = _permutation(len(self.train), run.seed, epoch)
        return self.gather(order[position * run.batch_size :][: run.batch_size])


class Session:
    def __init__(self, run: Run, inputs: Inputs) -> None:
        if run.batch_size > len(inputs.train):
            raise StudyError(f"batch_size: {run.dataset} allows 1 to {len(inputs.train)}.")
        self.inputs = inputs
        self.trainer = self._new_trainer(run)
        self._score = Compiled(self._sums, xla=False)
        started = time.perf_counter()
        self.trainer.train_step(inputs.batch(run, 0))  # compiles; every run then sets its own state
        self.compile_seconds = time.perf_counter() - started

    def initial_state(self, run: Run) -> list[np.ndarray]:
        return [variable.numpy() for variable in _variables(self._new_trainer(run))]

    @property
    def state(self) -> list[np.ndarray]:
        """Weights, random state, the update rule's moments, λ and the warm start."""
        return [variable.numpy() for variable in _variables(self.trainer)]

    @state.setter
    def state(self, values: list[np.ndarray]) -> None:
        for variable, value in zip(_variables(self.trainer), values, strict=True):
            variable.assign(value)

    def step(self, run: Run, step: int) -> dict[str, float]:
        self.trainer.reset_metrics()
        logs = self.trainer.train_step(self.inputs.batch(run, step))
        return {name: float(value) for name, value in logs.items()}

    def evaluate(self) -> dict[str, float]:
        train_loss, _ = self._means(self.inputs.train)
        test_loss, test_accuracy = self._means(self.inputs.test)
        return {"train_loss": train_loss, "test_loss": test_loss, "test_accuracy": test_accuracy}

    def _means(self, indices: np.ndarray) -> list[float]:
        chunks = np.split(indices, range(EVALUATION_CHUNK, len(indices), EVALUATION_CHUNK))
        sums = [self._score(*self.inputs.gather(chunk)).numpy() for chunk in chunks]
        return [sum(map(float, column)) / len(indices) for column in zip(*sums, strict=True)]

    def _sums(self, x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        logits = self.trainer.model(x, training=False)
        loss = self.trainer.loss(y, logits) + sum(map(tf.reduce_sum, self.trainer.model.losses))
        correct = tf.cast(tf.argmax(logits, axis=1, output_type=tf.int32) == y, loss.dtype)
        return tf.stack([loss * x.shape[0], tf.reduce_sum(correct)])

    def _new_trainer(self, run: Run) -> Trainer:
        keras.utils.set_random_seed(run.seed)
        trainer = Trainer(models.build(run.model, self.inputs.shape, self.inputs.classes))
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        trainer.compile(optimizers.build(run.optimizer), loss)
        trainer.build_optimizer()
        return trainer


_sessions: dict[tuple[Path, str], Session] = {}


def session_for(run: Run, arrays: Path) -> Session:
    shared = run.model_dump_json(exclude={"seed": True, "optimizer": optimizers.STATE_SETTINGS})
    if (arrays, shared) not in _sessions:
        _sessions[arrays, shared] = Session(run, _inputs(arrays, run.train_examples))
    return _sessions[arrays, shared]


def device_name() -> str:
    if gpus := tf.config.get_visible_devices("GPU"):
        return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
    if os.environ.get("ADAPTIVE_HF_DEVICE") == "gpu":
        raise StudyError("A GPU was asked for, and TensorFlow sees none. See docs/scaling.md.")
    return "CPU"


def _variables(trainer: Trainer) -> list[keras.Variable]:
    return trainer.model.variables + trainer.optimizer.variables


@lru_cache(maxsize=1)
def _inputs(arrays: Path, train_examples: int | None) -> Inputs:
    return Inputs(arrays, train_examples)


@lru_cache(maxsize=1)
def _permutation(size: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(size)
