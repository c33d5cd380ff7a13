"""The suite's networks that are not a built-in kind."""

from typing import Any

import keras
from keras import layers

Shape = tuple[int, ...]


def convolutional(shape: Shape, outputs: int, filters: list[int]) -> keras.Model:
    body = []
    for count in filters:
        convolution = layers.Conv2D(count, 3, strides=2, padding="same", use_bias=False)
        body += [convolution, layers.BatchNormalization(), layers.ReLU()]
    return keras.Sequential([keras.Input(shape), *body, layers.Flatten(), layers.Dense(outputs)])


def transformer(shape: Shape, outputs: int, width: int, heads: int, depth: int) -> keras.Model:
    tokens = keras.Input(shape, dtype="int32")
    x = Positions()(layers.Embedding(outputs, width)(tokens))
    for _ in range(depth):
        normal = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(heads, width // heads)(normal, normal, use_causal_mask=True)
        x += layers.Dense(width)(layers.Dense(3 * width, "relu")(layers.LayerNormalization()(x)))
    return keras.Model(tokens, layers.Dense(outputs)(layers.LayerNormalization()(x)))


@keras.saving.register_keras_serializable("adaptive_hf")
class Positions(keras.Layer):
    """Adds a learnt vector at each position."""

    def build(self, shape: Shape) -> None:
        self.table = self.add_weight(shape[1:], "uniform")

    def call(self, x: Any) -> Any:
        return x + self.table
