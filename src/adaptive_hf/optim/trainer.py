"""Keras's training loop around a compiled second-order step."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled, suits_xla
from adaptive_hf.optim.backend.refusals import check_derivatives, check_model
from adaptive_hf.optim.method import FirstOrder, Logs, Method
from adaptive_hf.optim.model.losses import loss_function
from adaptive_hf.optim.model.network import batch_size, first_rows
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import assign


class Trainer(keras.Model):
    """Train `model`'s weights in place, with `HessianFree`, `KFAC` or any Keras optimizer."""

    def __init__(self, model: keras.Model, **kwargs: Any) -> None:
        if not isinstance(model, keras.Model):
            raise TypeError(f"Trainer needs a keras.Model, not {type(model).__name__}.")
        super().__init__(**{"autocast": False, **kwargs})
        self.model = model
        if hasattr(model, "output_names"):
            self.output_names = model.output_names
        self.built = model.built

    def build(self, input_shape: Any) -> None:
        """The wrapped model builds itself when it is first called."""

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return self.model(inputs, training=training)

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().compile(optimizer, loss, loss_weights, *args, **kwargs)
        self._make_loss = partial(loss_function, self.model, loss, loss_weights)
        self._xla = kwargs.get("jit_compile", "auto")
        self._step: Any = None
        self._before_step: Callable[[Any], None] = lambda data: None
        # Past Keras's tracking, which would copy it.
        object.__setattr__(self, "earlier_batches", deque(maxlen=self._method.memory - 1))
        if self.model.built:
            check_model(self.model, self._method.chunk_size)

    def train_step(self, data: Any) -> Logs:
        """Take one step, or raise FloatingPointError and change nothing if it is not finite."""
        step = self._step or self._prepare(data)
        self._before_step(data)
        finite, logs = step(data, *self._earlier(data))
        if not finite:
            raise FloatingPointError(
                f"Step {int(self.optimizer.iterations) + 1}: {_cause(data)} "
                "The weights and the optimizer's state are unchanged."
            )
        self.earlier_batches.appendleft(data)
        return logs

    def new_step(self, load: Callable[[Any], Any]) -> Any:
        """Return a step that takes what `load` turns into a batch, and logs that batch alone."""
        objective, graph_step = self.objective, self.graph_step

        def alone(*keys: Any) -> tuple[tf.Tensor, Logs]:
            self.reset_metrics()
            return graph_step(*keys)

        vars(self).update(objective=lambda key: objective(load(key)), graph_step=alone)
        step: Any = partial(self.train_step)
        step.earlier_batches = self.earlier_batches
        return step

    def make_train_function(self, force: bool = False) -> None:
        # Keras would leave the batch size open, but the choice of CG's space depends on it.
        def train_function(batches: Iterator[Any]) -> Logs:
            logs = [self.train_step(data) for data in islice(batches, self.steps_per_execution)]
            if not logs:
                raise StopIteration
            return logs[-1]

        self.train_function = train_function

    def train_on_batch(self, *args: Any, return_dict: bool = False, **kwargs: Any) -> Any:
        """As in Keras: the loss and metrics, or with `return_dict` the optimizer's logs too."""
        logs = super().train_on_batch(*args, return_dict=True, **kwargs)
        if return_dict:
            return logs
        return self._flatten_metrics_in_order(
            {k: logs[k] for k in logs if k not in self._method.LOGS}
        )

    def save(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        """Save the wrapped model, so that plain Keras can load it."""
        self.model.save(filepath, *args, **kwargs)

    def save_weights(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        """Save the weights and the optimizer's state, in a file that `model` loads too."""
        with self._optimizer_lent():
            self.model.save_weights(filepath, *args, **kwargs)

    def load_weights(self, filepath: Any, *args: Any, **kwargs: Any) -> None:
        with self._optimizer_lent():
            self.model.load_weights(filepath, *args, **kwargs)

    def build_optimizer(self) -> None:
        if not self.optimizer.built:
            self.optimizer.build(self.model.trainable_variables)
        self._method.build_for(self.model)

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Keras calls this ahead of the callbacks, and BackupAndRestore needs weights by then.
        if not self.model.built:
            self._symbolic_build(iterator, data_batch)
        self.built = True
        if iterator is not None:
            iterator._distributed_dataset = _without_autotuner(iterator._distributed_dataset)

    def _prepare(self, data: Any) -> Any:
        check_model(self.model, self._method.chunk_size)
        self.build_optimizer()
        self._batch_loss = self._make_loss()
        network = self.objective(data).network
        if twice := self._method.DIFFERENTIATES_TWICE:
            check_derivatives(first_rows(network, self._method.chunk_size))
        automatic = self._xla == "auto"
        xla = not self._method.chunk_size and suits_xla(network, twice) if automatic else self._xla
        self._before_step = self._method.preparation(self.objective)
        step = self.graph_step
        self._step = step if self.run_eagerly else Compiled(step, xla, fall_back=automatic)
        return self._step

    def _earlier(self, data: Any) -> list[Any]:
        """The batch stands in for earlier ones that are missing or would need another trace."""
        alike = [batch for batch in self.earlier_batches if _shapes(batch) == _shapes(data)]
        return alike + [data] * (self.earlier_batches.maxlen - len(alike))

    def graph_step(self, data: Any, *earlier: Any) -> tuple[tf.Tensor, Logs]:
        """The function that `train_step` compiles. Returns whether it was finite, and the logs."""
        objective = self._chunked(data)
        evaluation, finite, commit = self._method.propose(objective, *map(self._chunked, earlier))
        loss = evaluation.loss

        def advance() -> Logs:
            logs = commit()
            assign(self.model.non_trainable_variables, evaluation.state)
            return {name: tf.cast(logs[name], loss.dtype) for name in self._method.LOGS}

        logs = tf.cond(finite, advance, lambda: dict.fromkeys(self._method.LOGS, loss))

        x, y, sample_weight = objective.network.x, objective.y, objective.sample_weight
        self._loss_tracker.update_state(loss, sample_weight=batch_size(x))
        if keras.tree.is_nested(evaluation.predictions) and self._compile_loss is not None:
            self._compile_loss(y, evaluation.predictions, sample_weight)  # logs each output's loss
        return finite, self.compute_metrics(x, y, evaluation.predictions, sample_weight) | logs

    def objective(self, data: Any) -> Objective:
        return Objective.of(self.model, self._batch_loss, data)

    def _chunked(self, data: Any) -> Objective:
        return self.objective(data).in_chunks(self._method.chunk_size)

    @property
    def _method(self) -> Method:
        return self.optimizer if isinstance(self.optimizer, Method) else FirstOrder(self.optimizer)

    @contextmanager
    def _optimizer_lent(self) -> Iterator[None]:
        own = vars(self.model).get("optimizer")
        if self.compiled:
            self.build_optimizer()
            vars(self.model)["optimizer"] = self.optimizer
        try:
            yield
        finally:
            vars(self.model)["optimizer"] = own


def _without_autotuner(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Its thread can sleep through the end of an epoch, which then has to wait for it."""
    if dataset.options().autotune.enabled is not None:
        return dataset  # the user has chosen
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def _shapes(data: Any) -> list[Any]:
    return [getattr(part, "shape", None) for part in keras.tree.flatten(data)]


def _cause(data: Any) -> str:
    parts = keras.utils.unpack_x_y_sample_weight(data)
    for name, part in zip(("inputs", "targets", "sample weights"), parts, strict=True):
        arrays = [np.asarray(array) for array in keras.tree.flatten(part)]
        if any(array.dtype.kind == "f" and not np.isfinite(array).all() for array in arrays):
            return f"the batch's {name} contain NaN or infinity."
    return (
        "the loss or its derivatives are not finite, though the batch is. "
        "A label may be out of range, or the model may have overflowed."
    )
