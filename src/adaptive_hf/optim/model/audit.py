"""Test a model on its first batch for what second derivatives and chunks rely on."""

from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.backend import autodiff, taps
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.layers import custom_layers, describe
from adaptive_hf.optim.backend.scope import PureScope
from adaptive_hf.optim.model.batches import batch_size, check_one_row_per_example
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import agree
from adaptive_hf.optim.vectors import Tensors, Vector, dot

ADJOINT_TOLERANCE = 1e-3
FAINTEST_PART = 1e-3  # of the largest; a fainter gradient may be nothing but rounding
# The last is how a py_function fails, whose gradient can be taken only once.
MISSING_DERIVATIVE = (LookupError, NotImplementedError, tf.errors.UnknownError)


def check_curvature(objective: Objective, chunk_size: int | None) -> None:
    """Refuse a model whose products with the curvature would be wrong. Runs eagerly."""
    _check_repeatable(objective)
    if chunk_size:
        check_one_row_per_example(objective.network.x, "chunk_size")
        objective = _first_inputs(objective, max(chunk_size, 2))
        _check_chunks(objective)
    # A weight of zero would hide every layer before it.
    weights = [w if tf.reduce_any(w != 0) else noise(w) / 100 for w in objective.weights]
    if not _is_adjoint(objective.network, weights):
        raise UnsupportedError(
            f"The second derivative of {_culprit(objective)} is missing, or does not match its "
            "gradient. KFAC and Keras's own optimizers do not need it."
        )


def check_loss(objective: Objective) -> None:
    """Refuse a loss that cannot be differentiated twice. Runs eagerly."""
    outputs, effects = objective.network(objective.weights)

    def loss(at: Vector) -> tf.Tensor:
        return objective.output_loss(at, effects, objective.weights)[0]

    def product(at: Vector, u: Vector) -> Vector:
        return autodiff.hessian_product(loss, at)(u)

    # A loop, as in CTC, can have a second derivative when it runs eagerly and none in a graph.
    run = Compiled(product, xla=False) if objective.traits.has_loop else product
    try:
        run(outputs, noise(outputs))
    except (*MISSING_DERIVATIVE, tf.errors.NotFoundError) as error:
        raise UnsupportedError(
            "The loss has no second derivative. Keras's own optimizers do not need it."
        ) from error


def _check_repeatable(objective: Objective) -> None:
    if nodes := objective.traits.unrepeatable:
        raise UnsupportedError(
            f"A step runs the model several times, and {nodes[0].name!r} ({nodes[0].kind}) would "
            "make each run differ. In place of tf.random, use keras.random with a "
            "keras.random.SeedGenerator; in place of a tf.Variable, use `add_weight`."
        )


def _check_chunks(objective: Objective) -> None:
    """Two chunks must give what their examples give together. Dropout is off, as masks differ."""
    seeded = any(variable.name == "seed_generator_state" for variable in objective.traits.assigned)
    network = replace(objective.network, training=objective.network.training and not seeded)
    objective = replace(objective, network=network)
    together, _ = network(objective.weights)
    check_one_row_per_example((network.x, together.tensors), "chunk_size")
    half = -(-batch_size(network.x) // 2)
    apart, _ = objective.in_chunks(half).network(objective.weights)
    finite = all(tf.reduce_all(tf.math.is_finite(part)) for part in tf.nest.flatten(together))
    pairs = zip(tf.nest.flatten(apart), tf.nest.flatten(together), strict=True)
    if finite and not all(agree([chunked], [whole]) for chunked, whole in pairs):
        suspects = custom_layers(network.model) or [network.model]
        raise UnsupportedError(
            f"chunk_size would change the result of {describe(suspects)}. Examples must not "
            "affect each other, and a loss that a layer adds must be a mean over them."
        )


def _first_inputs(objective: Objective, count: int) -> Objective:
    return replace(objective, y=None, sample_weight=None).first(count)


def _is_adjoint(function: autodiff.Function, point: Tensors) -> bool:
    """Test uᵀ(J v) = (Jᵀu)ᵀv, since a missing derivative can come back as zero."""
    try:
        outputs, _, jvp, vjp = autodiff.linearize(function, point)
        u = noise(outputs)
        pulled = vjp(u)
        # Each part counts about equally, however small its gradient.
        norms = [tf.norm(part) for part in pulled]
        floor = FAINTEST_PART * max(norms)
        v = [
            tf.math.divide_no_nan(p, max(n, floor) ** 2) for p, n in zip(pulled, norms, strict=True)
        ]
        forward, backward = dot(u, jvp(v)), dot(pulled, v)
    except MISSING_DERIVATIVE:
        return False
    return not abs(forward - backward) > ADJOINT_TOLERANCE * backward  # a step reports NaN


def _culprit(objective: Objective) -> str:
    """Name the innermost layer that fails the test by itself."""
    network = objective.network
    with taps.arguments_recorded(all_layers(network.model)) as calls:
        network(objective.weights)

    def passes(layer: keras.Layer, arguments: Any) -> bool:
        leaves = keras.tree.flatten(arguments)
        varied = [i for i, leaf in enumerate(leaves) if _is_float(leaf)]

        def call(point: Tensors) -> tuple[Tensors, None]:
            given = dict(zip(varied, point, strict=True))
            changed = [given.get(i, leaf) for i, leaf in enumerate(leaves)]
            args, kwargs = keras.tree.pack_sequence_as(arguments, changed)
            with PureScope([]):
                outputs = layer.call(*args, **kwargs)
            return [part for part in keras.tree.flatten(outputs) if _is_float(part)], None

        return not varied or _is_adjoint(call, [leaves[i] for i in varied])

    failing = (layer for layer, arguments in calls.items() if not passes(layer, arguments))
    return describe([next(failing, network.model)])


def _is_float(value: Any) -> bool:
    return isinstance(value, tf.Tensor) and value.dtype.is_floating


def noise(like: Vector) -> Vector:
    parts = [
        tf.random.stateless_normal(part.shape, (i, 0), dtype=part.dtype)
        for i, part in enumerate(tf.nest.flatten(like))
    ]
    return tf.nest.pack_sequence_as(like, parts)
