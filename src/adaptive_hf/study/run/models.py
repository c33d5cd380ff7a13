"""The networks that a study can name. Each maps standardised inputs to its task's outputs."""

import math
from collections.abc import Callable

import keras
from keras import layers

from adaptive_hf.errors import StudyError
from adaptive_hf.study.run.user_code import resolve
from adaptive_hf.study.spec.models import CNN, MLP, RNN, Custom, Model

CELLS = {"lstm": layers.LSTM, "gru": layers.GRU, "simple": layers.SimpleRNN}

Shape = tuple[int, ...]
Head = Callable[[int], keras.Layer]


def build(spec: Model, shape: Shape, outputs: int, head: Head = layers.Dense) -> keras.Model:
    """Return a model that gives `outputs` numbers for each example."""
    match spec:
        case MLP():
            body = [layers.Flatten(), *(layers.Dense(n, spec.activation) for n in spec.hidden)]
        case CNN():
            if len(shape) not in (2, 3) or min(shape[:2]) < 3 * 2 ** len(spec.filters) - 2:
                raise StudyError(f"model: examples of shape {shape} do not fit {spec!r}.")
            body = [layers.Reshape((*shape[:2], -1))]
            for filters in spec.filters:
                body += [layers.Conv2D(filters, 3, activation=spec.activation), layers.MaxPool2D()]
            body.append(layers.Flatten())
        case RNN():
            body = [layers.Reshape((shape[0], -1)), CELLS[spec.cell](spec.units)]
        case Custom():
            return _custom(spec, keras.ops.zeros((1, *shape)), (outputs,))
    return keras.Sequential([keras.Input(shape), *body, head(outputs)])


def build_for_tokens(
    spec: Model, shape: Shape, vocabulary: int, outputs: int, head: Head = layers.Dense
) -> keras.Model:
    """Return a model that gives `outputs` numbers at each position."""
    if isinstance(spec, Custom):
        return _custom(spec, keras.ops.zeros((1, *shape), "int32"), (*shape, outputs))
    assert isinstance(spec, RNN)
    embedding = layers.Embedding(vocabulary, spec.units)
    cell = CELLS[spec.cell](spec.units, return_sequences=True)
    return keras.Sequential([keras.Input(shape, dtype="int32"), embedding, cell, head(outputs)])


def _custom(spec: Custom, example: keras.KerasTensor, expected: Shape) -> keras.Model:
    shape = tuple(example.shape[1:])
    model = resolve(spec.function)(shape, expected[-1], **spec.arguments)
    if not isinstance(model, keras.Model):
        raise StudyError(f"{spec.function} must return a keras.Model, not {type(model).__name__}.")
    output = tuple(model(example).shape[1:])
    if output == expected:
        return model
    if output == shape and (math.prod(shape),) == expected:  # a decoder's image
        return keras.Sequential([keras.Input(shape), model, layers.Flatten()])
    raise StudyError(f"{spec.function}'s model must give shape {expected}, not {output}.")
