"""A compiled step with its data, reused by the runs that differ only in state."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.errors import StudyError
from adaptive_hf.optim.operator import Curvature, gauss_newton
from adaptive_hf.optim.trainer import Trainer
from adaptive_hf.optim.vectors import assign
from adaptive_hf.study.data import Dataset
from adaptive_hf.study.files import atomic_path
from adaptive_hf.study.run import models, optimizers
from adaptive_hf.study.run.averaging import Average
from adaptive_hf.study.run.batches import Batches
from adaptive_hf.study.run.evaluation import Evaluator
from adaptive_hf.study.run.user_code import Importer, UserCode, resolve
from adaptive_hf.study.spec.schema import Run
from adaptive_hf.study.tasks import Task, standard

Arrays = list[np.ndarray]


class Learner(NamedTuple):
    task: Task
    trainer: Trainer
    average: Average | None

    @property
    def variables(self) -> list[Any]:
        """Weights, random state, the update rule's moments, λ and the warm start."""
        own = self.trainer.model.variables + self.trainer.optimizer.variables
        return own + (self.average.variables if self.average else [])


class Session:
    """Use it while its `importer` is entered, since the user's code may import at any time."""

    def __init__(self, run: Run, batches: Batches, code: UserCode) -> None:
        if run.batch_size > (examples := len(batches.splits["train"])):
            raise StudyError(f"batch_size: {run.recipe.name} allows 1 to {examples}.")
        self.batches, self._code, self.importer = batches, code, Importer(code)
        self._batch_size = run.batch_size
        keras.utils.set_random_seed(run.seed)
        with self.importer:
            self._learner = _new_learner(run, batches.data)
            self.task, self._model = self._learner.task, self._learner.trainer.model
            self._evaluator = Evaluator(
                self._model, self.task, batches, self._load, run.evaluate_on
            )
            _check_metric(run, self._evaluator.columns)
            started = time.perf_counter()
            self._step = self._learner.trainer.new_step(load=self._load)
            self._compile(run)
        self.setup_seconds = batches.whitening_seconds + time.perf_counter() - started

    @property
    def route(self) -> dict[str, Any]:
        return dict(self._step.route)

    @property
    def state(self) -> Arrays:
        return [variable.numpy() for variable in self._learner.variables]

    def start(self, run: Run, state: Arrays | None = None, step: int = 0) -> None:
        """Take up a run from its beginning, or from its state after `step` steps."""
        fresh = self._fresh_learner(run)
        assign(self._learner.variables, state or [it.numpy() for it in fresh.variables])
        stated_rate = None if run.optimizer.function else run.optimizer.get("learning_rate")
        self._peak_rate = stated_rate or float(fresh.trainer.optimizer.learning_rate)
        earlier = self._step.earlier_batches
        earlier.clear()
        earlier.extend(self.batches.indices(run, i) for i in range(step)[::-1][: earlier.maxlen])

    def step(self, run: Run, step: int) -> dict[str, float]:
        if (share := optimizers.share_of_rate(run.optimizer, step, run.steps)) is not None:
            self._learner.trainer.optimizer.learning_rate = self._peak_rate * share
        logs = self._step(self.batches.indices(run, step))
        if self._learner.average:
            self._learner.average.update(step + 1)
        return {name: float(value) for name, value in logs.items()}

    def evaluate(self) -> dict[str, float]:
        with self._finished_weights():
            return self._evaluator()

    def curvature(self, run: Run, step: int) -> Curvature:
        """G at the current weights, on the batch of that step."""
        return gauss_newton(
            self._model, self.task.loss, *self._load(self.batches.indices(run, step))
        )

    def weights(self) -> Arrays:
        """Those that `evaluate` measures."""
        with self._finished_weights():
            return self._model.get_weights()

    def save_model(self, weights: Arrays, path: Path) -> None:
        """Write a model that takes examples, and gives predictions, in the user's own units."""
        self._model.set_weights(weights)
        data = self.batches.data
        inputs = keras.Input(data.shape, dtype="int32" if data.mean is None else "float64")
        ending = [self.task.to_units] if self.task.to_units else []
        model = keras.Sequential([inputs, *self.batches.preprocessing(), self._model, *ending])
        with atomic_path(path) as partial:
            model.save(partial)

    def _fresh_learner(self, run: Run) -> Learner:
        """Seeding TensorFlow drops its kernels, whose remaking must not count as training."""
        if not run.functions:
            random.seed(run.seed)  # all that Keras's initializers draw from
            return _new_learner(run, self.batches.data)
        keras.utils.set_random_seed(run.seed)
        with Importer(self._code):  # no state of the user's modules carries over from another run
            fresh = _new_learner(run, self.batches.data)
        self._compile(run)
        return fresh

    def _load(self, indices: tf.Tensor) -> tuple[tf.Tensor, Any]:
        """Targets never see whitened inputs, so that all optimizers have the same problem."""
        batches = self.batches
        targets = self.task.targets(batches.standardised(indices), batches.labels(indices))
        return batches.inputs(indices), targets

    def _compile(self, run: Run) -> None:
        """Take a step, which `start` undoes."""
        try:
            self._step(self.batches.indices(run, 0))
        except FloatingPointError:
            return  # the run itself will record that it diverged
        if self._learner.average:
            self._learner.average.update(1)

    @contextmanager
    def _finished_weights(self) -> Iterator[None]:
        """Give the model the weights that it would have if training ended now."""
        variables, optimizer = self._model.variables, self._learner.trainer.optimizer
        current = [tf.identity(variable.value) for variable in variables]
        has_begun = int(optimizer.iterations) > 0  # an average begins with the first step
        if has_begun and self._learner.average:
            self._learner.average.install(self.batches, self._batch_size)
        elif has_begun:
            optimizer.finalize_variable_values(self._model.trainable_variables)
        try:
            yield
        finally:
            assign(variables, current)


def _new_learner(run: Run, data: Dataset) -> Learner:
    task = _new_task(run, data)
    head = task.head or keras.layers.Dense
    if run.targets_kind == "tokens":
        model = models.build_for_tokens(run.model, data.shape, data.outputs, task.outputs, head)
    else:
        model = models.build(run.model, data.shape, task.outputs, head)
    trainer = Trainer(model)
    trainer.compile(optimizers.build(run.optimizer), task.loss)
    trainer.build_optimizer()
    average = Average(model) if run.optimizer.get("average") else None
    return Learner(task, trainer, average)


def _new_task(run: Run, data: Dataset) -> Task:
    if isinstance(run.task, str):
        return getattr(standard, run.task)(data)
    task = resolve(run.task.function)(data, **run.task.arguments)
    if not isinstance(task, Task):
        raise StudyError(f"{run.task.function} must return a Task, not {type(task).__name__}.")
    if "loss" in task.directions:
        raise StudyError(f"{run.task.function}: `loss` is taken; give the metric another name.")
    return task


def _check_metric(run: Run, columns: list[str]) -> None:
    allowed = [column for column in columns if not column.startswith("test_")]
    if run.metric not in allowed:
        advice = "" if len(allowed) > 1 else ". Hold examples out with `validation: 0.2`"
        raise StudyError(
            f"metric: there is no {run.metric}; allowed: {', '.join(allowed)}{advice}."
        )
