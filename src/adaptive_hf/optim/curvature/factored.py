"""A model's blocks with their Kronecker factors, as an approximation of G that can be inverted."""

from functools import partial
from typing import NamedTuple

import keras

from adaptive_hf.optim.curvature.blocks import Block, ByVariable, by_variable, partition
from adaptive_hf.optim.curvature.factors import Factor, new_factor
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.vectors import NewVariable, Tensors


class Factored(NamedTuple):
    block: Block
    inputs: Factor  # A
    outputs: Factor  # S


def factor_blocks(model: keras.Model, rank: int, new_variable: NewVariable) -> list[Factored]:
    factor = partial(new_factor, rank=rank, new_variable=new_variable)
    return [Factored(it, factor(it.height), factor(it.width)) for it in partition(model)]


def in_training(blocks: list[Factored], objective: Objective) -> list[Factored]:
    return [factored for factored in blocks if factored.block.is_trained(objective)]


def divide(blocks: list[Factored], objective: Objective, v: Tensors) -> Tensors:
    """Return (A + γ_A I)⁻¹ V (S + γ_S I)⁻¹ for each block's part V of the vector."""
    parts = by_variable(objective, v)
    solved: ByVariable = {}
    for block, inputs, outputs in in_training(blocks, objective):
        solved |= block.parts(outputs.solve_right(inputs.solve_left(block.matrix(parts))))
    return [solved[key] for key in parts]
