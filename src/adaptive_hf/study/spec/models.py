"""The networks that a study can name."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from adaptive_hf.study.spec.base import FunctionName, Strict

Width = Annotated[int, Field(ge=1, le=10**5)]
Activation = Literal[
    "relu", "sigmoid", "tanh", "elu", "selu", "gelu", "silu", "softplus", "leaky_relu", "linear"
]


class MLP(Strict):
    kind: Literal["mlp"] = "mlp"
    hidden: Annotated[list[Width], Field(max_length=200)] = [300]
    activation: Activation = "relu"


class CNN(Strict):
    kind: Literal["cnn"]
    filters: Annotated[list[Width], Field(min_length=1, max_length=10)] = [8, 16]
    activation: Activation = "relu"


class RNN(Strict):
    kind: Literal["rnn"]
    cell: Literal["lstm", "gru", "simple"] = "lstm"
    units: Width = 32


class Custom(Strict):
    kind: Literal["custom"]
    function: FunctionName
    arguments: dict[str, JsonValue] = {}


Model = Annotated[MLP | CNN | RNN | Custom, Field(discriminator="kind")]
