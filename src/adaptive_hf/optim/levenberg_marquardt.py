"""Levenberg and Marquardt's method: least squares to high precision."""

from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.control.probe import Probe
from adaptive_hf.optim.control.retries import Trial, first_descent
from adaptive_hf.optim.control.scaled_damping import ScaledDamping, Term
from adaptive_hf.optim.curvature.flat import flatten, length, unflatten
from adaptive_hf.optim.method import Direction, Logs, Needs, gradient_checksums
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import Route, agree
from adaptive_hf.optim.second_order import SecondOrder
from adaptive_hf.optim.solvers.by_products import Memory, flat_product
from adaptive_hf.optim.solvers.by_rows import witness
from adaptive_hf.optim.solvers.choice import solver_for
from adaptive_hf.optim.vectors import read
from adaptive_hf.options import LevenbergMarquardtOptions

LOGS = ("damping", "rho", "trials", "cg_iterations", "step_size")


@dataclass(frozen=True, kw_only=True)
class Descent(Direction):
    term: Term
    trial: Trial


@keras.saving.register_keras_serializable("adaptive_hf")
class LevenbergMarquardt(SecondOrder):
    """Solve (G + λD) δ = −∇h, and raise λ until δ lowers the loss h.

    Here G is the Gauss-Newton matrix, and D a diagonal matrix that follows G's, so that the units
    of the weights do not matter (Levenberg, 1944; Marquardt, 1963). The system is solved exactly
    where that fits in memory and pays, and otherwise by conjugate gradient.

    Args:
        update: The rule that takes δ, as for `HessianFree`.
        learning_rate: The rule's. Only the default rule and rate ensure that no step raises h.
        **options: Those of `adaptive_hf.options.LevenbergMarquardtOptions`, which
            docs/least_squares.md explains.

    Find the two weights of y = exp(w x + b):

    >>> x = np.linspace(0, 1, 9)[:, None]
    >>> layer = keras.layers.Dense(1, "exponential", kernel_initializer="zeros")
    >>> trainer = ahf.Trainer(keras.Sequential([keras.Input((1,)), layer]))
    >>> trainer.compile(LevenbergMarquardt(), "mse")
    >>> _ = trainer.fit(x, np.exp(2 - 3 * x), batch_size=len(x), epochs=20, verbose=0)
    >>> [round(weight.item(), 4) for weight in trainer.get_weights()]
    [-3.0, 2.0]
    """

    def __init__(
        self,
        update: str | keras.Optimizer = LevenbergMarquardtOptions.DEFAULT_UPDATE,
        learning_rate: Any = None,
        *,
        name: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(LevenbergMarquardtOptions, update, learning_rate, name, **options)
        self.needs = Needs(
            LOGS,
            loss_curvature=True,
            network_curvature=True,
            chunk_size=self.options.chunk_size,
            by_example=self.options.solver not in ("columns", "cg"),
            compiles_parts=True,
        )

    def build(self, variables: list[keras.Variable]) -> None:
        if not self.built:
            super().build(variables)
            self.damping = ScaledDamping(self.options, length(variables), self.new_variable)
            self._previous_step = self.new_variable((length(variables),), 0, "float64")

    def direction(self, objectives: list[Objective], route: Route) -> Descent:
        (objective,), options = objectives, self.options
        previous_step = tf.convert_to_tensor(self._previous_step)
        probe = Probe(objective, route.xla)
        memory = Memory(previous_step, tf.convert_to_tensor(self.iterations))
        solver = solver_for(objective, probe.outputs, memory, route, options)

        term = self.damping.term(objective.network, solver, probe, previous_step)
        solve = solver.scaled_by(term.scale)
        trial = first_descent(solve, probe, term.scale, term.damping, options.acceleration)

        checksums = gradient_checksums(solver.evaluation) | {"diagonal": solver.diagonal}
        if solver.witness is None:
            checksums |= {"step": trial.step, "predicted": trial.predicted}
        else:
            checksums |= {"witness": solver.witness}
        delta = unflatten(trial.step, objective.weights)
        return Descent(solver.evaluation, checksums, delta, solver.name, term=term, trial=trial)

    def advance(self, objective: Objective, direction: Descent) -> Logs:
        trial = direction.trial
        self.damping.adapt(direction.term, trial)
        moved = self.move(objective, direction, tf.cast(trial.accepted, objective.weights[0].dtype))
        variables = objective.network.variables
        self._previous_step.assign(flatten(read(variables)) - flatten(objective.weights))
        return moved | {
            "damping": trial.damping,
            "rho": trial.rho,
            "trials": trial.count,
            "cg_iterations": trial.cg_iterations,
        }

    def confirms(self, checksums: Logs, objectives: list[Objective]) -> bool:
        """Test the rows of J, or else the products on which the predicted change rests."""
        (objective,) = objectives
        if "witness" in checksums:
            found, expected = checksums["witness"], witness(objective)
        else:
            found, step = checksums["predicted"], checksums["step"]
            slope = flatten(objective.evaluate().gradient) + flat_product(objective)(step) / 2
            expected = tf.reduce_sum(slope * step)
        return agree([found], [tf.cast(expected, objective.weights[0].dtype)])

    def settings_in_state(self) -> dict[str, keras.Variable]:
        return {"damping": self.damping.current} if self.built else {}
