"""Keras's training loop around our compiled step."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Self

import keras
import numpy as np

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend.keras_internals import WrappingModel, call_as_fit_does
from adaptive_hf.optim.backend.refusals import check_backend, check_model
from adaptive_hf.optim.backend.taps import patched
from adaptive_hf.optim.first_order import FirstOrder
from adaptive_hf.optim.method import Logs, Method
from adaptive_hf.optim.model.losses import TotalLoss
from adaptive_hf.optim.step import Step


@keras.saving.register_keras_serializable("adaptive_hf")
class Trainer(WrappingModel):
    """Train `model`'s weights in place, with `HessianFree`, `KFAC` or any Keras optimizer.

    It is a `keras.Model`, so `compile`, `fit`, `evaluate`, `predict` and callbacks work as usual.

    >>> x = np.linspace(-1, 1, 64)[:, None]
    >>> hidden = keras.layers.Dense(8, "tanh")
    >>> trainer = Trainer(keras.Sequential([keras.Input((1,)), hidden, keras.layers.Dense(1)]))
    >>> trainer.compile(ahf.HessianFree("momentum"), "mse")
    >>> losses = trainer.fit(x, x**2, epochs=10, verbose=0).history["loss"]
    >>> losses[-1] < losses[0]
    True
    """

    def __init__(self, model: keras.Model, **kwargs: Any) -> None:
        check_backend()
        if not isinstance(model, keras.Model):
            raise TypeError(f"Trainer needs a keras.Model, not {type(model).__name__}.")
        super().__init__(**{"autocast": False, **kwargs})
        self.model = model
        if hasattr(model, "output_names"):
            self.output_names = model.output_names
        self.built = model.built
        self._step: Step | None = None
        self._callbacks_judge_nan = False

    def build(self, input_shape: Any) -> None:
        """The wrapped model builds itself when it is first called."""

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return call_as_fit_does(self.model, inputs, training)

    def compile(
        self,
        optimizer: Any = "rmsprop",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        run_eagerly: bool = False,
        steps_per_execution: int = 1,
        jit_compile: bool | str = "auto",
        **kwargs: Any,
    ) -> None:
        """As in Keras. `jit_compile="auto"` takes XLA where it is faster, on a CPU too."""
        settings = metrics, weighted_metrics, run_eagerly, steps_per_execution, jit_compile
        super().compile(optimizer, loss, loss_weights, *settings, **kwargs)
        self.replace_total_loss(None if loss is None else TotalLoss(self.model, loss, loss_weights))
        self._xla = None if jit_compile == "auto" else self.jit_compile
        self._step = None
        if self.model.built:
            check_model(self.model, self._method.needs.chunk_size)

    def fit(self, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As in Keras, but a step that is not finite raises, unless `TerminateOnNaN` is there."""
        given = inspect.signature(super().fit).bind(*args, **kwargs).arguments.get("callbacks")
        callbacks = keras.tree.flatten(getattr(given, "callbacks", given))
        watching = any(isinstance(it, keras.callbacks.TerminateOnNaN) for it in callbacks)
        with patched(self, _callbacks_judge_nan=watching):
            return super().fit(*args, **kwargs)

    def train_step(self, data: Any) -> Logs:
        """Take one step, or raise FloatingPointError and change nothing if it is not finite."""
        if self._step is None:
            self._step = self.new_step()
        try:
            return self._step(data)
        except FloatingPointError:
            if not self._callbacks_judge_nan:
                raise
        self.track_loss(np.nan, batch_size=1)
        return self.get_metrics_result()

    def new_step(self, load: Callable[[Any], Any] | None = None) -> Step:
        """Return a step for a loop of your own. `load` makes the batch inside the compiled call."""
        check_model(self.model, self._method.needs.chunk_size)
        self.build_optimizer()
        return Step(self, self._method, self._xla, load)

    @property
    def route(self) -> dict[str, Any]:
        """How the latest step was computed: "xla", "forward_mode" and CG's "space"."""
        return self._step.route if self._step else {}

    def build_optimizer(self) -> None:
        self._method.build_for(self.model)

    def make_train_function(self, force: bool = False) -> None:
        # Keras would leave the batch size open, but the choice of route depends on it.
        def train_function(batches: Iterator[Any]) -> Logs:
            logs = [self.train_step(data) for data in islice(batches, self.steps_per_execution)]
            if not logs:
                raise StopIteration
            return logs[-1]

        self.train_function = train_function
        if force:
            self._step = None

    def train_on_batch(
        self,
        x: Any,
        y: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
        return_dict: bool = False,
    ) -> Any:
        """As in Keras: the loss and metrics, or with `return_dict` the optimizer's logs too."""
        logs = super().train_on_batch(x, y, sample_weight, class_weight, return_dict=True)
        if return_dict:
            return logs
        own = self._method.needs.logs
        return self.in_metric_order({key: logs[key] for key in logs if key not in own})

    def test_step(self, data: Any) -> Logs:
        if type(self.model).test_step is not keras.Model.test_step:
            raise UnsupportedError(
                f"{type(self.model).__name__} overrides `test_step`, which would be ignored. "
                "Compile and evaluate the model itself."
            )
        return super().test_step(data)

    def predict_step(self, data: Any) -> Any:
        return self.model.predict_step(data)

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

    def get_config(self) -> dict[str, Any]:
        return {"model": keras.saving.serialize_keras_object(self.model), "name": self.name}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        model = keras.saving.deserialize_keras_object(config["model"], custom_objects)
        return cls(**config | {"model": model})

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and config | {"jit_compile": "auto" if self._xla is None else self._xla}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.model.built:
            self.build_optimizer()

    @property
    def _method(self) -> Method:
        return self.optimizer if isinstance(self.optimizer, Method) else FirstOrder(self.optimizer)

    @contextmanager
    def _optimizer_lent(self) -> Iterator[None]:
        lent = {"optimizer": self.optimizer} if self.compiled else {}
        if lent:
            self.build_optimizer()
        with patched(self.model, **lent):
            yield
