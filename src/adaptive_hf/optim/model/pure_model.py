"""A model with its loss, from which each batch makes an objective."""

from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend import graphs
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.model.network import Network
from adaptive_hf.optim.model.objective import LossFunction, Objective
from adaptive_hf.optim.model.traits import Traits
from adaptive_hf.optim.vectors import Tensors, read


class PureModel:
    """Learns the model's traits from one pass over `data`, which changes nothing."""

    def __init__(
        self,
        model: keras.Model,
        loss: LossFunction | None,
        data: Any,
        training: bool = True,
        eagerly: bool = False,
    ) -> None:
        self.model, self.loss, self.training = model, loss, training
        self.variables = model.trainable_variables
        self.state_variables = model.non_trainable_variables
        self.traits = Traits()
        if eagerly:
            self._observe(data)
        else:
            trial = Compiled(self._observe, xla=False).function.get_concrete_function(data)
            self.traits = replace(self.traits, nodes=graphs.nodes(trial.graph))
        known = {id(variable) for variable in self.variables + self.state_variables}
        self.state_variables += [it for it in self.traits.assigned if id(it) not in known]

    def objective(
        self, data: Any, forward_mode: bool = False, values: tuple[Tensors, Tensors] | None = None
    ) -> Objective:
        """Return h on this batch, at the given weights and state, or else at the present ones."""
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        weights, state = values or (read(self.variables), read(self.state_variables))
        network = Network(
            self.model, x, self.variables, self.state_variables, state, self.training, forward_mode
        )
        if self.traits.assigns_weights:
            network, weights = network.settled(weights)
        return Objective(network, weights, self.loss, y, sample_weight, self.traits)

    def _observe(self, data: Any) -> None:
        objective = self.objective(data)
        with tf.GradientTape() as tape:
            outputs, effects = objective.network(objective.weights)
            _, loss_scope = objective.output_loss(outputs, effects, objective.weights)
        self._check_reads(bypassed=tape.watched_variables())
        if self.loss is None and not effects.scope.losses:
            raise ValueError("No loss to compute. Provide a `loss` argument in `compile()`.")
        assigned = effects.scope.variables_assigned | loss_scope.variables_assigned
        self.traits = Traits(
            list(assigned.values()),
            adds_losses=bool(effects.scope.losses),
            loss_reads_weights=any(id(it) in loss_scope.variables_read for it in self.variables),
        )

    def _check_reads(self, bypassed: tuple[tf.Variable, ...]) -> None:
        """A weight that is read past Keras would stay put while we vary it."""
        direct = {id(variable) for variable in bypassed}
        if paths := [variable.path for variable in self.variables if id(variable.value) in direct]:
            raise UnsupportedError(
                f"The model reads {', '.join(paths)} past Keras, as a TFSMLayer or a concrete "
                "function does, so it cannot be run on other weights. Freeze them, or use a layer."
            )
