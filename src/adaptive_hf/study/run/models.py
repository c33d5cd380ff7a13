"""The networks that a study can name. Each maps standardised inputs to logits."""

import pkgutil

import keras
from keras import layers

from adaptive_hf.errors import StudyError
from adaptive_hf.study.spec.schema import CNN, MLP, RNN, Custom

CELLS = {"lstm": layers.LSTM, "gru": layers.GRU, "simple": layers.SimpleRNN}


def build(spec: MLP | CNN | RNN | Custom, shape: tuple[int, ...], classes: int) -> keras.Model:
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
            return _custom(spec, shape, classes)
    return keras.Sequential([keras.Input(shape), *body, layers.Dense(classes)])


def _custom(spec: Custom, shape: tuple[int, ...], classes: int) -> keras.Model:
    try:
        function = pkgutil.resolve_name(spec.function)
    except (ImportError, AttributeError) as error:
        raise StudyError(f"model.function: cannot import {spec.function}: {error}") from None
    model = function(shape, classes, **spec.arguments)
    if not isinstance(model, keras.Model):
        raise StudyError(f"{spec.function} must return a keras.Model, not {type(model).__name__}.")
    if (output := tuple(model(keras.ops.zeros((1, *shape))).shape[1:])) != (classes,):
        raise StudyError(f"{spec.function}'s model must give {classes} logits, not shape {output}.")
    return model
