"""What a study file may say, and its limits."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

RULES = ("sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adam")
METHODS = {  # name → (direction, update rule)
    **{rule: ("gradient", rule) for rule in RULES},
    "hf": ("hf", "sgd"),
    "hf_tuned": ("hf", "sgd"),
    **{f"hf_{rule}": ("hf", rule) for rule in RULES if rule != "sgd"},
    "kfac": ("kfac", "momentum"),
    **{f"kfac_{rule}": ("kfac", rule) for rule in RULES if rule != "momentum"},
}
RULE_SETTINGS = {
    "sgd": (),
    "momentum": ("momentum",),
    "nesterov": ("momentum",),
    "adagrad": ("epsilon",),
    "rmsprop": ("rho", "epsilon"),
    "adam": ("beta_1", "beta_2", "epsilon"),
}
RUN_SETTINGS = ("decay_steps", "whiten", "steps", "evaluate_every")  # any method may have these
KFAC_SETTINGS = ("damping", "step_bound", "factor_decay", "refresh_every", "rank", "guard")
FRACTIONS = ("momentum", "rho", "beta_1", "beta_2", "warm_start", "curvature_decay", "factor_decay")
NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"
MAX_RUNS, MAX_EVALUATIONS = 10_000, 100_000

Name = Annotated[str, Field(pattern=f"^{NAME}$")]
Count = Annotated[int, Field(ge=1, le=10**8)]
Width = Annotated[int, Field(ge=1, le=10**5)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]
Activation = Literal[
    "relu", "sigmoid", "tanh", "elu", "selu", "gelu", "silu", "softplus", "leaky_relu", "linear"
]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_allowed_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [k for k in given if k not in cls.model_fields]):
            raise ValueError(f"unknown key {unknown[0]!r}; allowed: {', '.join(cls.model_fields)}")
        return given


class Range(Strict):
    """A setting whose value comes from tuning."""

    search: Annotated[list[Positive], Field(min_length=2, max_length=2)]

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.search[0] >= self.search[1]:
            raise ValueError("search must be [low, high] with low < high")
        return self


def _form(value: Any) -> str:
    return "(range)" if isinstance(value, dict | Range) else "(number)"


TunablePositive = Annotated[
    Annotated[Positive, Tag("(number)")] | Annotated[Range, Tag("(range)")], Discriminator(_form)
]
TunableFraction = Annotated[
    Annotated[Fraction, Tag("(number)")] | Annotated[Range, Tag("(range)")], Discriminator(_form)
]


class HessianFreeSettings(Strict):
    """The options of `adaptive_hf.HessianFree`. None leaves the library's default."""

    damping: TunablePositive | None = None
    min_damping: TunablePositive | None = None
    max_damping: Positive | None = None
    warm_start: TunableFraction | None = None
    adapt_damping: bool | None = None
    cg_iterations: Annotated[int, Field(ge=1, le=10_000)] | None = None
    cg_tolerance: Fraction | None = None
    cg_progress: Fraction | None = None
    line_search: bool | None = None
    guard: bool | None = None
    curvature: Literal["gauss_newton", "hessian"] | None = None
    curvature_batch_size: Count | None = None
    curvature_memory: Annotated[int, Field(ge=1, le=32)] | None = None
    curvature_decay: TunableFraction | None = None
    preconditioner: Literal["martens"] | None = None
    space: Literal["auto", "parameter", "sample"] | None = None
    chunk_size: Count | None = None


class Optimizer(HessianFreeSettings):
    method: str
    learning_rate: TunablePositive | None = None
    momentum: TunableFraction | None = None
    rho: TunableFraction | None = None
    beta_1: TunableFraction | None = None
    beta_2: TunableFraction | None = None
    epsilon: TunablePositive | None = None
    step_bound: TunablePositive | None = None
    factor_decay: TunableFraction | None = None
    refresh_every: Count | None = None
    rank: Width | None = None
    decay_steps: TunablePositive | None = None
    whiten: TunablePositive | None = None
    steps: Count | None = None
    evaluate_every: Count | None = None

    @property
    def direction(self) -> str:
        return METHODS[self.method][0]

    @property
    def rule(self) -> str:
        return METHODS[self.method][1]

    @property
    def settings(self) -> dict[str, Any]:
        """What was set, the step size first."""
        given = {key: value for key, value in self if value is not None and key != "method"}
        return dict(sorted(given.items(), key=lambda item: item[0] != "learning_rate"))

    @property
    def ranges(self) -> dict[str, Range]:
        return {key: value for key, value in self.settings.items() if isinstance(value, Range)}

    @model_validator(mode="after")
    def _settings_suit_method(self) -> Self:
        if self.method not in METHODS:
            raise ValueError(f"unknown optimizer {self.method!r}; allowed: {', '.join(METHODS)}")
        allowed = ["learning_rate", *RULE_SETTINGS[self.rule], *RUN_SETTINGS]
        allowed += {"hf": HessianFreeSettings.model_fields, "kfac": KFAC_SETTINGS}.get(
            self.direction, ()
        )
        if self.decay_steps and not self.learning_rate:
            raise ValueError("decay_steps needs a learning_rate")
        for key, value in self.settings.items():
            if key not in allowed:
                raise ValueError(f"{self.method} has no {key!r}; allowed: {', '.join(allowed)}")
            if key in FRACTIONS and isinstance(value, Range) and value.search[1] >= 1:
                raise ValueError(f"the search for {key} must stay below 1")
        return self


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
    function: Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+$")]
    arguments: dict[str, Any] = {}


Model = Annotated[MLP | CNN | RNN | Custom, Field(discriminator="kind")]


class Tuning(Strict):
    trials: Annotated[int, Field(ge=2, le=1000)] = 12
    extra_trials: Annotated[int, Field(ge=0, le=1000)] = 4
    seed: Seed = 1000
    dimensions: Count | None = None
    whole_runs: bool = False


class Experiment(Strict):
    """A study without its variants: every optimizer on every data set, for every seed."""

    title: Annotated[str, Field(max_length=300)] = ""
    datasets: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]
    train_examples: Count | None = None
    model: Model = MLP()
    batch_size: Count = 500
    steps: Count = 1000
    evaluate_every: Count = 25
    seeds: Annotated[list[Seed], Field(min_length=1)] = [0]
    hessian_free: HessianFreeSettings = HessianFreeSettings()
    optimizers: Annotated[dict[Name, Optimizer], Field(min_length=1)]
    tuning: Tuning = Tuning()
    targets: dict[str, Positive] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for key in ("seeds", "datasets"):
            if len(set(items := getattr(self, key))) < len(items):
                raise ValueError(f"{key} must not repeat")
        if self.tuning.seed in self.seeds:
            raise ValueError(f"seeds must not include tuning.seed, {self.tuning.seed}")
        for own in self.optimizers.values():
            steps, every = own.steps or self.steps, own.evaluate_every or self.evaluate_every
            if steps // every > MAX_EVALUATIONS:
                raise ValueError(f"steps / evaluate_every may be at most {MAX_EVALUATIONS:,}")
        if self.targets is not None:
            if missing := [name for name in self.datasets if name not in self.targets]:
                raise ValueError(f"targets needs a training loss for {', '.join(missing)}")
            if not self.tuning.whole_runs and any(it.ranges for it in self.optimizers.values()):
                raise ValueError("tuning for targets needs tuning.whole_runs: true")
        return self


class Run(Strict):
    """Everything about one training run that a study file decides."""

    dataset: str
    train_examples: int | None = None
    model: Model
    optimizer: Optimizer
    batch_size: int
    steps: int
    evaluate_every: int
    seed: int
    measured: bool = True  # trials that are stopped early go by their batch losses alone
    target: float | None = None  # the run ends at this training loss
    exclusive: bool = False  # it has the machine to itself, and uses every core

    def with_settings(self, settings: dict[str, Any]) -> Self:
        return self.model_copy(update={"optimizer": self.optimizer.model_copy(update=settings)})
