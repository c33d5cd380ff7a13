"""An experiment, as a study file describes it, and one of its runs."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, JsonValue, Tag, model_validator

from adaptive_hf.study import data
from adaptive_hf.study.spec.base import Count, Fraction, FunctionName, Name, Seed, Strict
from adaptive_hf.study.spec.methods import option_types
from adaptive_hf.study.spec.models import MLP, Custom, Model
from adaptive_hf.study.spec.optimizer import Optimizer, checked_settings
from adaptive_hf.study.tasks import TARGETS

MAX_RUNS, MAX_EVALUATIONS = 10_000, 100_000
TRAINING_LOSS = "train_loss"


class CustomTask(Strict):
    function: FunctionName
    targets: data.Targets = "numbers"
    arguments: dict[str, JsonValue] = {}


def _known_task(name: str) -> str:
    if name not in TARGETS:
        raise ValueError(
            f"unknown task {name!r}; allowed: {', '.join(TARGETS)}, or module:function"
        )
    return name


def _chooses_fairly(metric: str) -> str:
    if metric != TRAINING_LOSS and not metric.startswith("validation_"):
        raise ValueError(
            f"must be {TRAINING_LOSS} or validation_ and a metric's name, not {metric!r}. "
            "The test split chooses nothing"
        )
    return metric


def _hessian_free_settings(given: dict[str, Any]) -> dict[str, Any]:
    stated = {key: value for key, value in given.items() if value is not None}
    return checked_settings(stated, option_types("hf"), owner="HF")


Task = Annotated[
    Annotated[str, AfterValidator(_known_task), Tag("(name)")]
    | Annotated[CustomTask, Tag("(own)")],
    Discriminator(lambda task: "(name)" if isinstance(task, str) else "(own)"),
]


class Tuning(Strict):
    trials: Annotated[int, Field(ge=2, le=1000)] = 12
    extra_trials: Annotated[int, Field(ge=0, le=1000)] = 4
    seed: Seed = 1000
    dimensions: Count | None = None
    whole_runs: bool = False
    borrow: bool = False


class Training(Strict):
    """What all runs of an experiment share."""

    task: Task = "classification"
    train_examples: Count | None = None
    validation: Fraction = 0.0
    model: Model = MLP()
    dtype: Literal["float32", "float64"] = "float32"
    batch_size: Count = 500
    steps: Count = 1000
    evaluate_every: Count = 25
    evaluate_on: Count | None = None  # examples of each split
    metric: Annotated[str, AfterValidator(_chooses_fairly)] = TRAINING_LOSS
    keep: list[Literal["best", "last"]] = []

    @property
    def targets_kind(self) -> data.Targets:
        return TARGETS[self.task] if isinstance(self.task, str) else self.task.targets

    def recipe_for(self, dataset: data.Entry) -> data.Recipe:
        return data.Recipe(source=dataset, targets=self.targets_kind, validation=self.validation)


class Experiment(Training):
    """A study without its variants: every optimizer on every data set, for every seed."""

    title: Annotated[str, Field(max_length=300)] = ""
    datasets: Annotated[list[data.Entry], Field(min_length=1)]
    seeds: Annotated[list[Seed], Field(min_length=1)] = [0]
    hessian_free: Annotated[dict[str, Any], AfterValidator(_hessian_free_settings)] = {}
    optimizers: Annotated[dict[Name, Optimizer], Field(min_length=1)]
    baseline: Name | None = None
    tuning: Tuning = Tuning()
    targets: dict[str, float] | None = None

    def optimizer(self, name: str) -> Optimizer:
        """Return an optimizer with the shared settings that it does not state itself."""
        own = self.optimizers[name]
        return own.with_settings(self.hessian_free | own.settings) if own.direction == "hf" else own

    def target(self, dataset: data.Entry) -> float | None:
        """A file's target may stand under its path or its name."""
        recipe, targets = self.recipe_for(dataset), self.targets or {}
        path = dataset if isinstance(dataset, str) else dataset.file
        return targets.get(path, targets.get(recipe.name))

    @model_validator(mode="after")
    def _nothing_repeats(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must not repeat")
        if self.tuning.seed in self.seeds:
            raise ValueError(f"seeds must not include tuning.seed, {self.tuning.seed}")
        if len({self.recipe_for(dataset).name for dataset in self.datasets}) < len(self.datasets):
            raise ValueError("datasets: two have the same name; rename one")
        return self

    @model_validator(mode="after")
    def _optimizers_fit(self) -> Self:
        for own in map(self.optimizer, self.optimizers):
            steps, every = own.get("steps", self.steps), own.get("evaluate_every")
            if steps // (every or self.evaluate_every) > MAX_EVALUATIONS:
                raise ValueError(f"steps / evaluate_every may be at most {MAX_EVALUATIONS:,}")
            if own.get("whiten") and self.targets_kind == "tokens":
                raise ValueError("whiten needs numbers as inputs, and text has none")
            if own.ranges and self.targets is not None and not self.tuning.whole_runs:
                raise ValueError("tuning for targets needs tuning.whole_runs: true")
        return self

    @model_validator(mode="after")
    def _model_and_targets_fit(self) -> Self:
        if self.targets_kind == "tokens" and self.model.kind not in ("rnn", "custom"):
            raise ValueError(f"model: text needs the kind rnn or custom, not {self.model.kind}")
        for dataset in self.datasets if self.targets is not None else []:
            if self.target(dataset) is None:
                name = self.recipe_for(dataset).name
                raise ValueError(f"targets needs a value of {self.metric} for {name}")
        return self


class Run(Training):
    """Everything about one training run that a study file decides."""

    dataset: data.Entry
    optimizer: Optimizer
    seed: int
    measured: bool = True  # trials that are stopped early may go by their batch losses alone
    target: float | None = None  # the run ends when `metric` reaches this
    exclusive: bool = False  # it has the machine to itself, and uses every core

    @property
    def recipe(self) -> data.Recipe:
        return self.recipe_for(self.dataset)

    @property
    def functions(self) -> tuple[str, ...]:
        """The user's own, each as `module:function`."""
        parts = [
            it.function for it in (self.task, self.model) if isinstance(it, CustomTask | Custom)
        ]
        return tuple(filter(None, [*parts, self.optimizer.function]))

    def with_settings(self, settings: dict[str, Any]) -> Self:
        return self.model_copy(update={"optimizer": self.optimizer.with_settings(settings)})
