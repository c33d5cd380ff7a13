"""Refuse, by name and before training, what would otherwise train wrongly."""

from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.layers import all_layers, custom_layers, describe
from adaptive_hf.optim.model.network import Network
from adaptive_hf.optim.vectors import dot, read

ADJOINT_TOLERANCE = 1e-3


def check_model(model: keras.Model, chunk_size: int | None = None) -> None:
    if not model.built:
        raise ValueError(f"The model {model.name!r} has no weights yet: call it on a batch first.")
    if not model.trainable_variables:
        raise ValueError(f"The model {model.name!r} has no trainable weights.")
    layers = all_layers(model)
    if reduced := [
        x for x in layers if x.weights and x.compute_dtype not in ("float32", "float64")
    ]:
        raise ValueError(f"Curvature needs float32 or float64, unlike {describe(reduced)}.")
    if len({variable.dtype for variable in model.trainable_variables}) > 1:
        raise ValueError(f"The weights of {model.name!r} mix dtypes; give them all the same one.")
    for method in ("train_step", "compute_loss"):
        if getattr(type(model), method) is not getattr(keras.Model, method):
            raise ValueError(
                f"{type(model).__name__} overrides `{method}`, which would be ignored. "
                "Pass the loss to `compile`, or use `add_loss`."
            )
    if tf.distribute.has_strategy():
        raise ValueError("tf.distribute strategies are not supported.")
    coupling = [
        layer
        for layer in layers
        if (isinstance(layer, keras.layers.BatchNormalization) and layer.trainable)
        or getattr(layer, "stateful", False)
    ]
    if chunk_size and coupling:
        raise ValueError(f"chunk_size would change the result of {describe(coupling)}.")


def check_derivatives(network: Network) -> None:
    """Test uᵀ(J v) = (Jᵀu)ᵀv where user code runs: a missing derivative can come back as zero."""
    if not (suspects := custom_layers(network.model)):
        return
    suspects = [layer for layer in suspects if layer is not network.model] or suspects
    advice = f"Look for a custom gradient or a py_function in {describe(suspects)}."

    def noise(like: Any) -> Any:
        return [
            tf.random.stateless_normal(t.shape, (i, 0), dtype=t.dtype) for i, t in enumerate(like)
        ]

    weights = read(network.variables)
    try:
        outputs, _, vjp = network.pullback(weights)
        pulled = vjp(u := noise(outputs))
        forward = dot(u, network.linearize(weights).jvp(pulled))
    except LookupError as error:
        raise ValueError(f"The model cannot be differentiated twice. {advice}") from error
    backward = dot(pulled, pulled)
    if abs(forward - backward) > ADJOINT_TOLERANCE * backward:
        raise ValueError(f"The model's forward and reverse derivatives disagree. {advice}")
