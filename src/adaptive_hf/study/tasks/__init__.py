"""What a model is trained to do.

To add a task, write its function in standard.py and name it in TARGETS.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from adaptive_hf.study.data import Targets

# Each task, with what its data must supply as y.
TARGETS: dict[str, Targets] = {
    "classification": "classes",
    "regression": "numbers",
    "autoencoder": "none",
    "sequence": "tokens",
}


@dataclass(frozen=True)
class Task:
    """Targets, head, loss and metrics. A task's function takes the data set and returns one.

    Attributes:
        outputs: The width of the model's output.
        loss: A Keras loss, its name, or a function of targets and predictions.
        minimize: Metrics by name for which lower is better, as Keras metrics or functions.
        maximize: Those for which higher is better.
        targets: Makes a batch's targets from its standardised x and its y.
        head: Makes the layer that ends a built-in model, from `outputs`. None is a linear one.
        to_units: A layer that takes targets and predictions to the units of the user's data.
            Metrics are measured after it, and a kept model ends with it.

    Example:
        >>> def robust(data):
        ...     return Task(data.outputs, loss="huber", minimize={"mae": keras.metrics.mae})
    """

    outputs: int
    loss: Any
    minimize: Mapping[str, Any] = field(default_factory=dict)
    maximize: Mapping[str, Any] = field(default_factory=dict)
    targets: Callable[[Any, Any], Any] = lambda x, y: y
    head: Callable[[int], Any] | None = None
    to_units: Any = None

    @property
    def directions(self) -> dict[str, str]:
        return dict.fromkeys(self.minimize, "min") | dict.fromkeys(self.maximize, "max")
