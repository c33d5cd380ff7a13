"""Products of a vector with the Hessian H of an objective, or with its Gauss-Newton matrix G."""

import tensorflow as tf

from adaptive_hf.optim.backend import autodiff
from adaptive_hf.optim.backend.autodiff import LinearMap
from adaptive_hf.optim.backend.layers import unrolled
from adaptive_hf.optim.curvature.convexity import absolute_diagonal
from adaptive_hf.optim.model.network import Effects, Outputs
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import Tensors, total


def hessian(objective: Objective) -> LinearMap:
    """v → H v: the paper's Algorithm 4."""
    network = objective.network
    with unrolled(network.model):
        return autodiff.hessian_product(objective, objective.weights, network.forward_mode)


def gauss_newton(objective: Objective) -> LinearMap:
    """v → Jᵀ H_L J v, which is Algorithm 5, plus the curvature of h's other terms."""
    network, weights = objective.network, objective.weights
    outputs, effects, jvp, vjp = network.linearize(weights)
    loss_hessian = output_hessian(objective, outputs, effects)
    terms = [lambda v: vjp(loss_hessian(jvp(v)))]
    if any(variable.regularizer for variable in network.variables):
        terms.append(autodiff.hessian_product(objective.penalty, weights))
    if objective.traits.adds_losses:
        terms.append(network.added_curvature(weights))
    if objective.traits.loss_reads_weights:

        def loss_at_fixed_outputs(at: Tensors) -> tf.Tensor:
            return objective.output_loss(fixed(outputs), effects, at)[0]

        terms.append(autodiff.squares_product(loss_at_fixed_outputs, weights))
    return lambda v: total([term(v) for term in terms])


def output_hessian(objective: Objective, outputs: Outputs, effects: Effects) -> LinearMap:
    """u → H_L u, where H_L is the Hessian of the loss in the network's outputs."""
    exact = autodiff.hessian_product(
        lambda at: objective.output_loss(at, effects, objective.weights)[0], outputs
    )
    return absolute_diagonal(exact, outputs) if objective.traits.convexified else exact


def fixed(outputs: Outputs) -> Outputs:
    return tf.nest.map_structure(tf.stop_gradient, outputs)


PRODUCTS = {"gauss_newton": gauss_newton, "hessian": hessian}
