"""Kronecker-factored approximate curvature (Martens and Grosse, 2015) under any update rule."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, ClassVar

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.curvature import blocks
from adaptive_hf.optim.curvature.factors import new_factor
from adaptive_hf.optim.method import Logs, Proposal
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.second_order import SecondOrder, is_count, require
from adaptive_hf.optim.vectors import all_finite, dot, read, scaled

FLAT_LAYER = 1e-2  # no S is damped as if it were smaller than this share of the largest


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `KFAC`; docs/library.md explains each."""

    damping: float = 1e-2
    step_bound: float = 20.0
    factor_decay: float = 0.8
    refresh_every: int = 16
    rank: int = 256

    def __post_init__(self) -> None:
        require(0 < self.damping < float("inf"), "damping", self.damping, "finite and above 0")
        require(self.step_bound > 0, "step_bound", self.step_bound, "above 0")
        require(0 <= self.factor_decay <= 1, "factor_decay", self.factor_decay, "in [0, 1]")
        for name in ("refresh_every", "rank"):
            require(is_count(getattr(self, name)), name, getattr(self, name), "a positive integer")


@keras.saving.register_keras_serializable("adaptive_hf")
class KFAC(SecondOrder):
    """Hand δ = −(A + γ_A I)⁻¹ ∇h (S + γ_S I)⁻¹, layer by layer, to an update rule.

    Args:
        update: "plain", "momentum", "nesterov", "adagrad", "rmsprop", "adam", or a Keras optimizer.
        learning_rate: A number or a Keras schedule. None picks a rate that suits the rule.
        guard: Shorten or undo a step that blows up the loss of its own batch.
        **options: The fields of `Options`.
    """

    DEFAULT_RATES: ClassVar = SecondOrder.DEFAULT_RATES | {"plain": 0.03}
    LOGS = ("step_size", "guard_interventions")

    def __init__(
        self,
        update: str | keras.Optimizer = "momentum",
        learning_rate: Any = None,
        *,
        guard: bool = True,
        name: str | None = None,
        **options: Any,
    ) -> None:
        settings = Options(**options)
        super().__init__(update, learning_rate, guard, name)
        self.options = settings
        self._blocks: list[blocks.Block] = []

    def build_for(self, model: keras.Model) -> None:
        if self._blocks:
            return
        new_variable = partial(self.add_variable, dtype=model.trainable_variables[0].dtype)
        self.damping = new_variable((), keras.initializers.Constant(self.options.damping))
        self.step_bound = new_variable((), keras.initializers.Constant(self.options.step_bound))
        self._blocks = blocks.partition(
            model, lambda size: new_factor(size, self.options.rank, new_variable)
        )

    def preparation(self, objective_of: Callable[[Any], Objective]) -> Callable[[Any], None]:
        # XLA is slow to compile a factorisation, and most steps need none.
        refresh = Compiled(lambda data, step: self._refresh(objective_of(data), step), xla=False)

        def prepare(data: Any) -> None:
            step = int(self.iterations)
            if _is_doubling(step) or step % self.options.refresh_every == 0:
                refresh(data, tf.constant(step, tf.int64))

        return prepare

    def propose(self, objective: Objective, *earlier: Objective) -> Proposal:
        weights = read(objective.network.variables)
        evaluation = objective.evaluate(weights)
        loss, gradient, *_ = evaluation
        parts = {i: part for block in self._blocks for i, part in block.solve(gradient).items()}
        natural = [parts[i] for i in range(len(weights))]
        # To first order, δ lowers the loss by this much, which is also its squared length under G.
        promised = dot(gradient, natural)
        allowed = self.step_bound * tf.abs(loss)
        share = tf.where(promised > allowed, allowed / promised, tf.ones_like(loss))

        def commit() -> Logs:
            logs = self.move(objective, weights, loss, scaled(-share, natural))
            return logs | {"step_size": share * logs["step_size"]}

        return Proposal(evaluation, all_finite([loss, promised]), commit)

    def _refresh(self, objective: Objective, step: tf.Tensor) -> None:
        loss, samples = blocks.sample(objective, self._blocks, seed=step)
        decay, pairs = self.options.factor_decay, list(zip(self._blocks, samples, strict=True))

        def share(sample: blocks.Sample) -> tf.Tensor:
            """Each factor takes the root of the damping, in units of its mean eigenvalue."""
            return tf.maximum(tf.sqrt(self.damping), sample.least_damping)

        def renew_inputs(block: blocks.Block, sample: blocks.Sample) -> None:
            block.inputs.update(sample.inputs, decay)
            block.inputs.invert(share(sample) * block.inputs.mean_eigenvalue)

        def renew() -> None:
            for block, sample in pairs:
                block.outputs.update(sample.outputs, decay)
                if sample.reads_data:
                    tf.cond(_is_doubling(step), partial(renew_inputs, block, sample), lambda: None)
                else:
                    renew_inputs(block, sample)
            largest = tf.reduce_max(read([block.outputs.mean_eigenvalue for block, _ in pairs]))
            for block, sample in pairs:
                scale = tf.maximum(block.outputs.mean_eigenvalue, FLAT_LAYER * largest)
                block.outputs.invert(share(sample) * scale)

        sizes = [tf.reduce_sum(rows**2) for it in samples for rows in (it.inputs, it.outputs)]
        tf.cond(all_finite([loss, sizes]), renew, lambda: None)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | asdict(self.options)


def _is_doubling(step: Any) -> Any:
    """True for 0, 1, 2, 4, 8, ..."""
    return step & (step - 1) == 0
