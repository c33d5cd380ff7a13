"""The model's weights as matrices, each with its own block A ⊗ S of G."""

from dataclasses import dataclass

import keras
import tensorflow as tf

from adaptive_hf.optim.backend.keras_internals import all_layers
from adaptive_hf.optim.backend.layers import is_plain
from adaptive_hf.optim.model.objective import Objective

ByVariable = dict[int, tf.Tensor]  # the parts of a vector, by the id of their variable


@dataclass(frozen=True, eq=False)
class Block:
    """A layer's kernel above its bias, or any other one variable. Rows stand for inputs."""

    variables: list[keras.Variable]
    layer: keras.Layer | None  # if it is a Dense or Conv2D layer, whose calls can be tapped
    width: int

    @property
    def height(self) -> int:
        return sum(variable.shape.num_elements() for variable in self.variables) // self.width

    @property
    def is_vector(self) -> bool:
        return self.layer is None and 1 in (self.height, self.width)

    def matrix(self, v: ByVariable) -> tf.Tensor:
        """A variable that has been frozen since the block was made counts as zero."""
        parts = [v[id(it)] if id(it) in v else tf.zeros_like(it) for it in self.variables]
        return tf.concat([tf.reshape(part, (-1, self.width)) for part in parts], 0)

    def parts(self, matrix: tf.Tensor) -> ByVariable:
        heights = [variable.shape.num_elements() // self.width for variable in self.variables]
        pairs = zip(self.variables, tf.split(matrix, heights), strict=True)
        return {id(variable): tf.reshape(part, variable.shape) for variable, part in pairs}

    def is_trained(self, objective: Objective) -> bool:
        trained = {id(variable) for variable in objective.network.variables}
        return any(id(variable) in trained for variable in self.variables)


def partition(model: keras.Model, whole_heads: bool = False) -> list[Block]:
    """With `whole_heads`, an attention kernel's columns are all of its outputs, not one head's."""
    layers = all_layers(model)
    blocks = [
        Block(layer.trainable_variables, layer, layer.kernel.shape[-1])
        for layer in layers
        if is_plain(layer, keras.layers.Dense) or _is_plain_convolution(layer)
    ]
    taken = {id(variable) for block in blocks for variable in block.variables}
    einsums = [it for it in layers if whole_heads and isinstance(it, keras.layers.EinsumDense)]
    widths = {id(it.kernel): _output_width(it) for it in einsums if it.built}
    for variable in model.trainable_variables:
        if id(variable) not in taken:
            last_axis = variable.shape[-1] if variable.shape.rank else 1
            blocks.append(Block([variable], None, widths.get(id(variable), last_axis)))
    return blocks


def by_variable(objective: Objective, v: list[tf.Tensor]) -> ByVariable:
    return {id(variable): part for variable, part in objective.network.named(v)}


def _is_plain_convolution(layer: keras.Layer) -> bool:
    return (
        is_plain(layer, keras.layers.Conv2D)
        and layer.groups == 1
        and layer.data_format == "channels_last"
    )


def _output_width(layer: keras.layers.EinsumDense) -> int:
    """Multiply the sizes of the kernel's last axes, as far back as they appear in the output."""
    operands, output = layer.equation.split("->")
    width = 1
    for axis, size in reversed([*zip(operands.split(",")[1], layer.kernel.shape, strict=True)]):
        if axis not in output:
            break
        width *= size
    return width
