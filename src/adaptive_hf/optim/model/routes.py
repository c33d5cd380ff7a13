"""The ways to compute one and the same step, from the fastest to the plainest."""

from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.layers import convolves_on_cpu, custom_layers, on_cpu
from adaptive_hf.optim.model.pure_model import PureModel

LARGE_PRODUCT = 2.5e8  # multiplications; the two routes tie at about half of this
TOLERANCES = {"float32": 1e-3, "float64": 1e-6}  # some layers work in float32 regardless
# How a route shows that it cannot take a model, while it is traced or compiled.
FAILURES = (tf.errors.OpError, LookupError, NotImplementedError, TypeError, ValueError)


@dataclass(frozen=True)
class Route:
    xla: bool = False
    forward_mode: bool = False
    sample_space: bool = False
    any_shape: bool = False  # one trace serves batches of every size and length
    by_example: bool = False  # the model may be run on one example at a time

    def slower(self) -> Route | None:
        """Return this route with one shortcut fewer, or None for the plain route."""
        for shortcut in ("forward_mode", "xla", "sample_space", "any_shape", "by_example"):
            if getattr(self, shortcut):
                return replace(self, **{shortcut: False})
        return None


def suits_xla(pure: PureModel, batch_size: int, second_derivatives: bool) -> bool:
    """XLA is the faster route, with these exceptions."""
    if convolves_on_cpu(pure.model):
        return False  # oneDNN's convolutions are several times faster
    if pure.traits.unrepeatable or any(lookup.nested for lookup in pure.traits.lookups):
        return False  # we could not check its result, or the indices in a loop
    if second_derivatives:
        return not pure.traits.has_loop  # it would compile again for every batch
    # oneDNN takes a large Dense layer's gradient sooner, which is half of a step without CG.
    dense = [it for it in all_layers(pure.model) if isinstance(it, keras.layers.Dense) and it.built]
    largest = max((layer.count_params() for layer in dense), default=0)
    return not (on_cpu() and batch_size * largest >= LARGE_PRODUCT)


def suits_forward_mode(pure: PureModel) -> bool:
    """Forward mode fails on loops, and on a tape inside the user's code."""
    recurrent = any(isinstance(layer, keras.layers.RNN) for layer in all_layers(pure.model))
    users_code = custom_layers(pure.model) or pure.traits.loss_reads_weights
    return not (recurrent or users_code or pure.traits.has_loop)


def agree(fast: Any, plain: Any) -> bool:
    """Whether two routes' results differ by no more than rounding explains."""
    fast, plain = (np.concatenate([np.ravel(part) for part in it]) for it in (fast, plain))
    return bool(np.abs(fast - plain).max() <= TOLERANCES[plain.dtype.name] * np.abs(plain).max())
