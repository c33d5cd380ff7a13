"""The kinds of value that a study file holds."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"

Name = Annotated[str, Field(pattern=f"^{NAME}$")]
FunctionName = Annotated[str, Field(pattern=r"^\w+(\.\w+)*:\w+$")]
Count = Annotated[int, Field(ge=1, le=10**8)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Number = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, lt=1)]


class Strict(BaseModel):
    """A section that takes no unknown key, and converts no value to another type."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_allowed_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and (unknown := [k for k in given if k not in cls.model_fields]):
            raise ValueError(f"unknown key {unknown[0]!r}; allowed: {', '.join(cls.model_fields)}")
        return given


def explain(error: ValidationError) -> list[str]:
    """Word each problem as `path.to.key: what is wrong`."""
    lines = []
    for problem in error.errors():
        # Bracketed parts name the branch of a union, which the user never wrote.
        key = ".".join(str(part) for part in problem["loc"] if not str(part).startswith(("(", "[")))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message += f", not {problem['input']!r:.80}"
        lines.append(f"{key}: {message}" if key else message)
    return lines
