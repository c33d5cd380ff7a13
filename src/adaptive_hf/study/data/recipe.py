"""What a study says about a data set: everything that decides its arrays."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, model_validator

FORMATS = {".npz": "npz", ".csv": "csv", ".tsv": "csv", ".parquet": "parquet", ".txt": "text"}
OPTIONS = {
    "npz": ("ignore",),
    "csv": ("target", "ignore", "categorical", "decimal", "thousands", "encoding"),
    "parquet": ("target", "ignore", "categorical"),
    "text": ("context", "encoding"),
}

Targets = Literal["classes", "numbers", "none", "tokens"]


class File(BaseModel):
    """A user's file, and how to read it."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)

    file: str
    target: str | list[str] | None = None
    ignore: list[str] | None = None
    categorical: list[str] | None = None
    decimal: Literal[".", ","] | None = None
    thousands: Literal[".", ",", " ", "'"] | None = None
    encoding: str | None = None
    context: Annotated[int, Field(ge=1, le=10_000)] | None = None

    @property
    def format(self) -> str:
        return FORMATS[Path(self.file).suffix.lower()]

    @property
    def target_columns(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target or []

    @model_validator(mode="before")
    @classmethod
    def _options_suit_the_format(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("file"), str):
            return given
        suffix = Path(given["file"]).suffix.lower()
        if suffix not in FORMATS:
            raise ValueError(f"cannot read {given['file']!r}; allowed: {', '.join(FORMATS)}")
        allowed = ("file", *OPTIONS[FORMATS[suffix]])
        for key, value in given.items():
            if key not in allowed and value is not None:
                raise ValueError(f"a {suffix} file has no {key!r}; allowed: {', '.join(allowed)}")
        return given

    @model_validator(mode="after")
    def _marks_differ(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("decimal and thousands must differ")
        return self


def _form(entry: Any) -> str:
    return "(file)" if isinstance(entry, dict | File) else "(name)"


# An item of a study's `datasets`. A name is that of a public data set, or a file's path.
Entry = Annotated[
    Annotated[str, Field(min_length=1), Tag("(name)")] | Annotated[File, Tag("(file)")],
    Discriminator(_form),
]


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    source: Entry
    targets: Targets = "classes"
    validation: Annotated[float, Field(ge=0, lt=1)] = 0.0  # a share of the training examples

    @property
    def origin(self) -> File | str:
        """The user's file, or the name of a public data set."""
        if isinstance(self.source, str) and Path(self.source).suffix.lower() in FORMATS:
            return File(file=self.source)
        return self.source

    @property
    def file(self) -> Path | None:
        return Path(self.origin.file) if isinstance(self.origin, File) else None

    @property
    def name(self) -> str:
        """The data set's label in every table."""
        name = self.file.stem if self.file else str(self.source)
        is_formula = name.lstrip().startswith(("=", "+", "-", "@"))  # to a spreadsheet
        return f"./{name}" if is_formula else name
