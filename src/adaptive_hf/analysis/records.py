"""What study.json says, as typed records.

They are more lenient than a study file's schema, since the results of any release must open.
"""

import enum
import math
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from adaptive_hf.study.spec import METHODS

# By the fingerprints of their training and test splits, since a name proves nothing.
PUBLIC_DATA = {
    (
        "3655811c0e1223700a4714a92a51f55bd215ed7dc1fa2baa4326a2b58042d82d",
        "634538fb34c5277fce98470b8b285d1e8419eb87f328da42ef1faf690d2c3911",
    ): "mnist",
    (
        "d59acf989e068e709ce686cda292672c7b212c08d29d3d3e6d8c3aa99eba6a85",
        "899683d46c3a8c66fd56e1af12202e69fe5a4517be10b0f68e04c78fe585c57c",
    ): "cifar10",
    (
        "36ce7a701fbea47796e570c34382aad50f2539687cfcbc6ae96e2f56530d29b6",
        "d3cd5d87a1b9317a0982c8ef5535fe3b86da8da90b13ce5e9b23ea06400dd5eb",
    ): "cifar100",
    (
        "32dcdffcc6f12c8e041ac67548f0be90e3fbb7c0387b02e8ec13383cc642fa06",
        "c606e8ea51a38f57fde030a4bb0af3b672c894af30bf80687ef71b93f38c8dc4",
    ): "mnist_demo",
}


class Role(enum.StrEnum):
    """The part that an optimizer plays in the paper's claims."""

    FIRST_ORDER = enum.auto()
    LINE_SEARCH = enum.auto()  # plain HF
    CONSTANT_STEP = enum.auto()  # its control
    ADAPTIVE = enum.auto()


class Optimizer(BaseModel):
    """A method, with its settings as the extra fields."""

    model_config = ConfigDict(extra="allow")

    method: str
    function: str | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def is_first_order(self) -> bool:
        return self.method in METHODS and METHODS[self.method][0] == "gradient"

    @property
    def is_whitened(self) -> bool:
        return bool(self.settings.get("whiten"))

    @property
    def averages_curvature(self) -> bool:
        return self.settings.get("curvature_memory", 1) > 1

    @property
    def role(self) -> Role | None:
        if self.is_whitened:  # it trains on other inputs
            return None
        if self.method in ("hf", "hf_tuned"):
            searches = self.settings.get("line_search", self.method == "hf")
            return Role.LINE_SEARCH if searches else Role.CONSTANT_STEP
        if self.method in ("hf_momentum", "hf_adam"):
            return Role.ADAPTIVE
        return Role.FIRST_ORDER if self.method in ("sgd", "momentum", "adam") else None


class Data(BaseModel):
    """A data set's summary; the rest of it is in the extra fields."""

    model_config = ConfigDict(extra="allow")

    examples: dict[str, int]
    fingerprints: dict[str, str]
    train_and_validation: str | None = None

    @property
    def known_as(self) -> str | None:
        train = self.train_and_validation or self.fingerprints["train"]
        return PUBLIC_DATA.get((train, self.fingerprints["test"]))


class Run(BaseModel):
    task: str | dict[str, Any] = "classification"
    model: dict[str, Any]
    optimizer: Optimizer
    dtype: str = "float32"
    batch_size: int
    steps: int
    evaluate_every: int
    train_examples: int | None = None
    metric: str = "train_loss"
    target: float | None = None


class Labels(NamedTuple):
    variant: str
    dataset: str
    optimizer: str


class Job(BaseModel):
    """One optimizer on one data set, for every seed."""

    labels: Labels
    run: Run
    seeds: list[int]
    metrics: dict[str, str] = {"accuracy": "max"}  # besides the loss; each is "min" or "max"
    data: Data | None = None  # where a variant prepares the data set in its own way

    @property
    def name(self) -> str:
        return self.labels.optimizer

    @property
    def optimizer(self) -> Optimizer:
        return self.run.optimizer


class Row(BaseModel):
    variant: str
    dataset: str
    optimizer: str

    @property
    def labels(self) -> Labels:
        return Labels(self.variant, self.dataset, self.optimizer)


class Trial(Row):
    """A row of a tuned table; the settings that it tried are among the extra fields."""

    model_config = ConfigDict(extra="allow")

    steps: float = math.nan  # a row that was written by hand may have neither
    score: float = math.nan
    winner: bool = False


class Borrowing(Row):
    """Winners that were not tuned for this very job, or not provably."""

    settings: list[str]
    study: str
    differs: list[str] = []  # empty if their table does not say what they were tuned for


class Study(BaseModel):
    name: str
    title: str
    baseline: str | None = None  # format 1 has none
    data: dict[str, Data]
    machines: list[dict[str, Any]]
    jobs: list[Job]
    trials: list[Trial] = []
    borrowed: list[Borrowing] = []
    curves_digest: str = ""
