"""What one trial pass shows about a model and its loss."""

from dataclasses import dataclass, field

import keras

from adaptive_hf.optim.backend import graphs

RANDOM = ("Random", "TruncatedNormal", "ParameterizedTruncatedNormal", "Multinomial")
WRITES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "RngReadAndSkip")


@dataclass(frozen=True)
class Traits:
    assigned: list[keras.Variable] = field(default_factory=list)  # by a layer or by the loss
    adds_losses: bool = False
    loss_reads_weights: bool = False
    convexified: bool = False  # a stand-in takes the place of an indefinite H_L
    nodes: list[graphs.Node] = field(default_factory=list)  # none when it runs eagerly

    @property
    def assigns_weights(self) -> bool:
        return any(variable.trainable for variable in self.assigned)

    @property
    def has_loop(self) -> bool:
        return any(node.kind in graphs.LOOPS for node in self.nodes)

    @property
    def lookups(self) -> list[graphs.Node]:
        return [node for node in self.nodes if node.kind in graphs.LOOKUPS]

    @property
    def unrepeatable(self) -> list[graphs.Node]:
        """Operations that make a second pass differ from the first, outside Keras's variables."""
        return [node for node in self.nodes if node.kind.startswith(RANDOM + WRITES)]
