"""An optimizer's entry in a study: a method, and settings that are values or search ranges."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from adaptive_hf.study.spec.base import FunctionName, Strict, explain
from adaptive_hf.study.spec.methods import CUSTOM, METHODS, OPTIONS, setting_types

Scale = Literal["log", "logit", "linear", "integer"]
# A budget is not tuned, and the other names are columns of the table of trials.
NOT_SEARCHABLE = (
    *("steps", "evaluate_every", "variant", "dataset", "optimizer"),
    *("round", "score", "winner", "arrival", "tuned_for"),
)


class Range(Strict):
    """A setting whose value comes from tuning."""

    search: Annotated[list[float], Field(min_length=2, max_length=2)]
    scale: Scale | None = None  # None picks one that suits the setting

    @model_validator(mode="after")
    def _suits_its_scale(self) -> Self:
        low, high = self.search
        if low >= high:
            raise ValueError("search must be [low, high] with low < high")
        if self.scale in ("log", "logit") and low <= 0:
            raise ValueError(f"a search on a {self.scale} scale must start above 0")
        if self.scale == "logit" and high >= 1:
            raise ValueError("a search on a logit scale must stay below 1")
        return self


class Optimizer(BaseModel):
    """The settings are the extra fields, since which ones exist depends on the method."""

    model_config = ConfigDict(extra="allow", strict=True, frozen=True)

    method: str
    function: FunctionName | None = None

    @property
    def direction(self) -> str:
        return CUSTOM if self.function else METHODS[self.method].direction

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def ranges(self) -> dict[str, Range]:
        return {key: value for key, value in self.settings.items() if isinstance(value, Range)}

    def get(self, key: str, default: Any = None) -> Any:
        return self.settings.get(key, default)

    def with_settings(self, changes: dict[str, Any]) -> Self:
        """Return a copy, checked again. A tuned value is a float even if its setting is a count."""
        tuned = [key for key in self.ranges if isinstance(changes.get(key), float)]
        counts = [key for key in tuned if self.scale(key) == "integer"]
        changes = changes | {key: _as_integer(changes[key]) for key in counts}
        return self.model_validate(self.model_dump() | changes)

    def scale(self, key: str) -> Scale:
        return _scale(self.ranges[key], setting_types(self.method).get(key, JsonValue))

    @model_validator(mode="before")
    @classmethod
    def _check_settings(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        settings = {key: value for key, value in given.items() if value is not None}
        function, named = settings.pop("function", None), str(settings.pop("method", None))
        method = CUSTOM if function else named.lower()
        if not function and method not in METHODS:
            raise ValueError(
                f"unknown optimizer {named!r}; allowed: {', '.join(METHODS)}, "
                "or any name with a `function`"
            )
        types = setting_types(method)
        if function:
            types = types | {str(key): JsonValue for key in settings if key not in types}
        settings = checked_settings(settings, types, owner=method)
        _check_together(method, settings)
        return {"method": method, "function": function} | settings


def checked_settings(given: dict[str, Any], types: dict[str, Any], owner: str) -> dict[str, Any]:
    """Return the settings in the order of `types`, each as a value of its type or as a range."""
    if unknown := [key for key in given if key not in types]:
        raise ValueError(f"{owner} has no {unknown[0]!r}; allowed: {', '.join(types)}")
    checked = {}
    for key in filter(given.__contains__, types):
        try:
            checked[key] = _checked(key, given[key], types[key])
        except ValidationError as error:
            raise ValueError(f"{key}: {explain(error)[0]}") from None
    return checked


def _checked(key: str, value: Any, kind: Any) -> Any:
    adapter = TypeAdapter(kind)
    plain_mapping = kind is JsonValue and isinstance(value, dict) and "search" not in value
    if plain_mapping or not isinstance(value, dict | Range):
        return adapter.validate_python(value, strict=True)
    if key in NOT_SEARCHABLE:
        raise ValueError(f"{key} cannot be searched")
    searched = Range.model_validate(value)
    for end in searched.search:
        adapter.validate_python(_as_integer(end), strict=True)
    return searched


def _check_together(method: str, settings: dict[str, Any]) -> None:
    """Apply the rules that span several settings, with every range at each of its ends."""
    if "warmup" in settings and settings.get("schedule") != "cosine":
        raise ValueError("warmup needs `schedule: cosine`")
    if method == CUSTOM or not (options := OPTIONS.get(METHODS[method].direction)):
        return
    own = {key: value for key, value in settings.items() if key in options.model_fields}
    for end in (0, 1):
        options.checked({k: v.search[end] if isinstance(v, Range) else v for k, v in own.items()})


def _scale(searched: Range, kind: Any) -> Scale:
    schema = TypeAdapter(kind).json_schema()
    limits = schema.get("anyOf", [schema])[0]  # the other branch is None
    if limits.get("type") == "integer":
        return "integer"
    if searched.scale:
        return searched.scale
    low, high = searched.search
    if limits.get("maximum", limits.get("exclusiveMaximum")) == 1:
        return "logit" if low > 0 and high < 1 else "linear"
    return "log" if low > 0 else "linear"


def _as_integer(number: float) -> float:
    return int(number) if float(number).is_integer() else number
