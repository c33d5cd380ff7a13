"""Every option of the optimizers, with its default and its limits. Needs no TensorFlow.

The library and the study files both check their settings against these classes.
docs/library.md explains each option.
"""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

# Each update rule with the learning rate that suits it on a second-order direction.
DEFAULT_RATES = {
    "plain": 0.1,
    "momentum": 0.01,
    "nesterov": 0.01,
    "adagrad": 0.05,
    "rmsprop": 1e-3,
    "adam": 3e-3,
}
USUAL_MIN_DAMPING = 1e-3

CurvatureKind = Literal["gauss_newton", "hessian"]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Limit = Annotated[float, Field(gt=0)]  # infinity lifts it


class Options(BaseModel):
    """What all second-order optimizers take besides their update rule."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    DEFAULT_UPDATE: ClassVar[str]

    guard: bool = True
    average_weights: bool = False

    def default_rate(self, update: str) -> float:
        return DEFAULT_RATES[update]

    @classmethod
    def checked(cls, given: dict[str, Any]) -> Self:
        """Return the options, or raise a ValueError that names each bad one."""
        try:
            return cls(**given)
        except ValidationError as error:
            raise ValueError(" ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        if not problem["loc"]:
            return f"{problem['ctx']['error']}."
        name = problem["loc"][0]
        if problem["type"] == "extra_forbidden":
            return f"There is no option `{name}`; allowed: {', '.join(cls.model_fields)}."
        demand = problem["msg"].removeprefix("Input should be ")
        return f"`{name}` must be {demand}, but is {problem['input']!r}."


class HessianFreeOptions(Options):
    DEFAULT_UPDATE = "plain"

    damping: NonNegative = 1.0
    adapt_damping: bool = True
    cross_damping: bool = True
    scale_damping: bool = False
    min_damping: NonNegative | None = None
    max_damping: Limit = 1e10
    cg_iterations: Annotated[int, Field(ge=1, le=100_000)] = 20
    cg_tolerance: Annotated[float, Field(ge=0, lt=1)] = 1e-2
    cg_progress: NonNegative = 5e-4
    warm_start: Share = 0.95
    line_search: bool = False
    curvature: CurvatureKind = "gauss_newton"
    curvature_batch_size: Count | None = None
    # Each remembered batch adds its own passes to the compiled step.
    curvature_memory: Annotated[int, Field(ge=1, le=32)] = 1
    curvature_decay: Annotated[float, Field(gt=0, le=1)] = 0.7
    preconditioner: Literal["martens", "kronecker"] | None = None
    space: Literal["auto", "parameter", "sample"] = "auto"
    chunk_size: Count | None = None

    @property
    def least_damping(self) -> float:
        if self.min_damping is None:
            return min(USUAL_MIN_DAMPING, self.damping)
        return self.min_damping

    @property
    def crosses_batches(self) -> bool:
        return self.cross_damping and self.adapt_damping

    def default_rate(self, update: str) -> float:
        """A line search finds the length by itself."""
        return 1.0 if update == "plain" and self.line_search else super().default_rate(update)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.least_damping > self.max_damping:
            raise ValueError(f"`min_damping` must be at most max_damping, {self.max_damping:g}")
        if self.chunk_size and self.curvature != "gauss_newton":
            raise ValueError('`curvature` must be "gauss_newton" with chunk_size')
        if self.chunk_size and self.preconditioner:
            raise ValueError("`preconditioner` must be None with chunk_size")
        if self.scale_damping and self.preconditioner:
            raise ValueError("`preconditioner` must be None with scale_damping, whose D is one")
        if self.space == "sample" and (
            self.chunk_size or self.preconditioner or self.scale_damping
        ):
            raise ValueError(
                '`space` cannot be "sample" with chunk_size, a preconditioner or scale_damping'
            )
        return self


class KFACOptions(Options):
    DEFAULT_UPDATE = "momentum"
    # Where the defaults of the solver "eigen_adam" differ from those below.
    EIGEN_ADAM: ClassVar = {
        "guard": False,
        "average_weights": True,
        "damping": 3e-3,
        "factor_decay": 0.9,
        "rank": 32,
    }

    solver: Literal["inverse", "eigen_adam"] = "inverse"
    factors: Literal["sampled", "kfra"] = "sampled"
    damping: Positive = 1e-2
    step_bound: Limit = 20.0
    factor_decay: Share = 0.8
    refresh_every: Count = 16
    rank: Count = 256

    def default_rate(self, update: str) -> float:
        if self.solver == "eigen_adam":
            return 0.02 if update == "plain" else super().default_rate(update) / 20
        return 0.03 if update == "plain" else super().default_rate(update)

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_solver(cls, given: dict[str, Any]) -> dict[str, Any]:
        return cls.EIGEN_ADAM | given if given.get("solver") == "eigen_adam" else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.solver == "eigen_adam" and self.step_bound != KFACOptions().step_bound:
            raise ValueError('`step_bound` needs solver="inverse", as in KFAC("momentum")')
        return self


class LevenbergMarquardtOptions(Options):
    DEFAULT_UPDATE = "plain"

    guard: bool = False  # no plain step raises the loss
    damping: Positive = 1.0
    scale_damping: bool = True
    acceleration: bool = True
    solver: Literal["auto", "parameter", "residual", "columns", "cg"] = "auto"
    max_memory: Limit = 4e9  # bytes
    cg_iterations: Annotated[int, Field(ge=1, le=100_000)] = 250
    cg_tolerance: Annotated[float, Field(ge=0, lt=1)] = 1e-4
    chunk_size: Count | None = None

    def default_rate(self, update: str) -> float:
        return 1.0 if update == "plain" else super().default_rate(update)
