"""One training step: compiled for each shape of batch, on the fastest route that proves right."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend import graphs
from adaptive_hf.optim.backend.compiling import Compiled, exactly
from adaptive_hf.optim.backend.keras_internals import WrappingModel
from adaptive_hf.optim.curvature.convexity import is_indefinite
from adaptive_hf.optim.curvature.independence import examples_are_independent
from adaptive_hf.optim.method import Logs, Method
from adaptive_hf.optim.model import audit, batches
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.pure_model import PureModel
from adaptive_hf.optim.model.routes import FAILURES, Route, suits_forward_mode, suits_xla
from adaptive_hf.optim.vectors import all_finite, assign, read

MAX_SHAPES = 4  # with a trace of their own; further ones share a trace, outside XLA


class Outcome(NamedTuple):
    finite: tf.Tensor  # if not, only the metrics have changed
    logs: Logs
    checksums: Logs


class Program(NamedTuple):
    route: Route
    run: Callable[..., Outcome]


class Step:
    """Call it with a batch, or with whatever `load` turns into one inside the compiled step.

    The metrics run on from batch to batch, as in `fit`. With `load` they describe each batch alone.
    """

    def __init__(
        self,
        trainer: WrappingModel,
        method: Method,
        xla: bool | None,
        load: Callable[[Any], Any] | None = None,
    ) -> None:
        self._trainer, self._method, self._xla, self._load = trainer, method, xla, load
        self.earlier_batches: deque[Any] = deque(maxlen=method.needs.batches - 1)
        self.route: dict[str, Any] = {}  # of the latest step
        self._programs: dict[Any, Program] = {}  # by shape
        self._compiled: dict[Any, Any] = {}
        self._spaces: dict[Any, str | None] = {}

    def __call__(self, data: Any) -> Logs:
        """Take one step, or raise FloatingPointError and change nothing if it is not finite."""
        data = batches.as_tensors(data)
        shapes = batches.shapes(data)
        if not self._programs:
            self._examine(self._batch(data))
        # The batch stands in for earlier ones that are missing or would need another trace.
        alike = [batch for batch in self.earlier_batches if batches.shapes(batch) == shapes]
        latest = [data, *alike, *[data] * (self._method.needs.batches - 1 - len(alike))]
        program = self._programs.get(shapes)
        route = program.route if program else self._fastest_route(self._batch(data))
        self._keep_up(data, route.any_shape)
        outcome = program.run(*latest) if program else self._first_step(latest, route)
        if not outcome.finite:
            self._raise_cause(self._batch(data))
        self.earlier_batches.appendleft(data)
        route, space = self._programs[shapes].route, self._spaces.get(shapes)
        self.route = {"xla": route.xla, "forward_mode": route.forward_mode, "space": space}
        return outcome.logs

    def graph(self, route: Route, *latest: Any) -> Outcome:
        """The function that is compiled. It takes the latest batches, the newest first."""
        trainer, method = self._trainer, self._method
        if self._load:
            trainer.reset_metrics()
        objectives = self._objectives(latest, route)
        objective, direction = objectives[0], method.direction(objectives, route)
        self._spaces[batches.shapes(latest[0])] = direction.space
        evaluation, loss = direction.evaluation, direction.evaluation.loss
        finite = all_finite(direction.checksums)
        if self._pure.traits.lookups:
            finite &= graphs.lookups_in_range(partial(objective, objective.weights))

        def advance() -> Logs:
            assign(self._pure.state_variables, evaluation.state)
            logs = method.advance(objective, direction)
            return {name: tf.cast(logs[name], loss.dtype) for name in method.needs.logs}

        logs = tf.cond(finite, advance, lambda: dict.fromkeys(method.needs.logs, loss))
        x, y, sample_weight = objective.network.x, objective.y, objective.sample_weight
        trainer.track_loss(loss, batches.batch_size(x))
        metrics = trainer.compute_metrics(x, y, evaluation.predictions, sample_weight)
        return Outcome(finite, metrics | logs, direction.checksums)

    def _examine(self, batch: Any) -> None:
        trainer, needs = self._trainer, self._method.needs
        self._compiled.clear()  # of first batches that were not finite
        self._pure = PureModel(
            trainer.model, trainer.total_loss, batch, eagerly=trainer.run_eagerly
        )
        with exactly():
            if needs.network_curvature:
                audit.check_curvature(self._pure.objective(batch), needs.chunk_size)
            if needs.loss_curvature:
                objective = self._pure.objective(batch).in_chunks(needs.chunk_size)
                audit.check_loss(objective)
                self._pure.traits = replace(self._pure.traits, convexified=is_indefinite(objective))

    def _fastest_route(self, batch: Any) -> Route:
        needs, xla = self._method.needs, self._xla
        with exactly():
            by_example = needs.by_example and examples_are_independent(
                self._pure.objective(batch).in_chunks(needs.chunk_size)
            )
        if self._trainer.run_eagerly:
            return Route(sample_space=needs.sample_space, by_example=by_example)
        if len(self._programs) >= MAX_SHAPES and not (xla or by_example):
            return Route(any_shape=True)
        if xla is None:
            size = batches.batch_size(batch)
            xla = not needs.chunk_size and suits_xla(self._pure, size, needs.network_curvature)
        # Forward mode repeats the forward pass in each product; only XLA takes it out of CG's loop.
        forward_mode = xla and needs.network_curvature and suits_forward_mode(self._pure)
        return Route(xla, forward_mode, needs.sample_space, by_example=by_example)

    def _first_step(self, latest: list[Any], route: Route) -> Outcome:
        """Take the step on this route. If that fails or is not confirmed, undo it and go slower."""
        trainer, shapes, slower = self._trainer, batches.shapes(latest[0]), route.slower()
        variables = [*self._pure.variables, *self._pure.state_variables]
        variables += [*trainer.optimizer.variables, *trainer.metrics_variables]
        before, program = read(variables), self._program(route)
        with exactly():
            objectives = self._objectives(latest, Route())
        try:
            outcome = program.run(*latest)
        except FAILURES as error:
            xla_was_demanded = self._xla and slower and not slower.xla
            if slower is None or xla_was_demanded or isinstance(error, UnsupportedError):
                raise
        else:
            if not outcome.finite:
                return outcome
            if self._is_confirmed(route, self._spaces.get(shapes), outcome, objectives):
                self._programs[shapes] = program
                return outcome
        assert slower is not None
        trainer.reset_metrics()  # some were first made by the attempt
        assign(variables, before)
        return self._first_step(latest, slower)

    def _is_confirmed(
        self, route: Route, space: str | None, outcome: Outcome, objectives: list[Objective]
    ) -> bool:
        if not (route.xla or route.by_example or space == "sample"):
            return True  # it is the plain route
        with exactly():
            return self._method.confirms(outcome.checksums, objectives)

    def _program(self, route: Route) -> Program:
        graph = partial(self.graph, route)
        if self._trainer.run_eagerly:
            return Program(route, exactly()(graph))
        if route not in self._compiled:
            xla = route.xla and not self._method.needs.compiles_parts
            self._compiled[route] = Compiled(graph, xla, route.any_shape)
        return Program(route, self._compiled[route])

    def _keep_up(self, data: Any, any_shape: bool) -> None:
        if (upkeep := self._method.upkeep()) is None:
            return
        if (upkeep, any_shape) not in self._compiled:
            # XLA is slow to compile a factorisation.
            self._compiled[upkeep, any_shape] = Compiled(
                lambda data, step: upkeep(self._objectives([data], Route())[0], step),
                xla=False,
                any_shape=any_shape,
            )
        step = tf.cast(self._trainer.optimizer.iterations, tf.int64)
        self._compiled[upkeep, any_shape](data, step)

    def _objectives(self, latest: Any, route: Route) -> list[Objective]:
        pure = self._pure
        values = self._method.position(pure.variables), read(pure.state_variables)
        whole = [pure.objective(self._batch(data), route.forward_mode, values) for data in latest]
        return [objective.in_chunks(self._method.needs.chunk_size) for objective in whole]

    def _batch(self, data: Any) -> Any:
        return self._load(data) if self._load else data

    def _raise_cause(self, batch: Any) -> None:
        if part := batches.first_not_finite(batch):
            cause = f"the batch's {part} contain NaN or infinity."
        else:
            if self._pure.traits.lookups:
                with tf.device("CPU"):  # whose kernels name an index that is out of range
                    objective = self._pure.objective(batch)
                    objective(objective.weights)
            cause = (
                "the loss or its derivatives are not finite, though the batch is. "
                "A label may be out of range, or the model may have overflowed."
            )
        raise FloatingPointError(
            f"Step {int(self._trainer.optimizer.iterations) + 1}: {cause} "
            "The weights and the optimizer's state are unchanged."
        )
