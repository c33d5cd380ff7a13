"""A study's table of trials, tuned/NAME.csv. It lies beside the study, where people may edit it."""

import csv
import io
import json
import math
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Json, ValidationError, model_validator

from adaptive_hf.errors import StudyError
from adaptive_hf.study.files import write_text
from adaptive_hf.study.spec.base import Number, explain
from adaptive_hf.study.spec.methods import METHODS, setting_types

LABELS = ("variant", "dataset", "optimizer")
REQUIRED = (*LABELS, "winner")


class Row(BaseModel):
    """One trial. Its other cells are its settings."""

    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, Number]

    variant: str
    dataset: str
    optimizer: str
    round: int | None = None
    steps: int | None = None
    score: float | None = None
    winner: bool
    arrival: float | None = None
    tuned_for: Json[dict[str, Any]] | None = None  # a winner's; release 0.1 wrote none

    @model_validator(mode="before")
    @classmethod
    def _without_remarks(cls, cells: dict[str, str]) -> dict[str, str]:
        """A cell of words is a remark, unless its column is known to hold something else."""
        known = {*cls.model_fields, *(key for method in METHODS for key in setting_types(method))}
        return {key: cell for key, cell in cells.items() if key in known or _is_number(cell)}

    @property
    def labels(self) -> tuple[str, str, str]:
        return self.variant, self.dataset, self.optimizer

    @property
    def settings(self) -> dict[str, float]:
        return dict(self.model_extra or {})


def path_for(study_file: Path) -> Path:
    return study_file.parent / "tuned" / f"{study_file.stem}.csv"


def write(trials: list[dict[str, Any]], path: Path) -> None:
    columns = dict.fromkeys(key for trial in trials for key in trial)
    text = io.StringIO()
    # The long column comes last, where it does not hide the others.
    ordered = sorted(columns, key=lambda column: column == "tuned_for")
    writer = csv.DictWriter(text, ordered, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _cell(value) for key, value in trial.items()} for trial in trials)
    write_text(path, text.getvalue())


def read(path: Path) -> list[Row]:
    """Return the trials, of which each search has exactly one winner. A missing file has none."""
    if not path.exists():
        return []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(file)
        rows = _rows(csv.DictReader(lines, delimiter=_delimiter(lines), skipinitialspace=True))
        _check_winners(rows)
    except (OSError, ValueError, csv.Error) as error:
        raise StudyError(f"{path}: {error}. Mend the table, or delete it and tune again.") from None
    return rows


def _is_number(cell: str) -> bool:
    try:
        return math.isfinite(float(cell))
    except ValueError:
        return False


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return f"{value:.9g}" if isinstance(value, float) else str(value)


def _delimiter(lines: list[str]) -> str:
    header = "".join(lines[:1])
    return max(",;\t", key=header.count)


def _rows(reader: csv.DictReader) -> list[Row]:
    reader.fieldnames = columns = [name.strip() for name in reader.fieldnames or []]
    named = [name for name in columns if name]
    if not set(REQUIRED) <= set(named) or len(set(named)) < len(named):
        raise ValueError(
            f"line 1 must name each column once, including "
            f"{', '.join(REQUIRED)}; it reads {','.join(columns)[:80]!r}"
        )
    rows = []
    for cells in reader:
        filled = {key: cell.strip() for key, cell in cells.items() if key and cell and cell.strip()}
        if not filled:
            continue
        if None in cells or None in cells.values():
            first = next(iter(filled.values()))
            raise ValueError(f"line {reader.line_num} ({first}) must have {len(columns)} cells")
        try:
            rows.append(Row.model_validate(filled))
        except ValidationError as error:
            raise ValueError(f"line {reader.line_num}: {explain(error)[0]}") from None
    return rows


def _check_winners(rows: list[Row]) -> None:
    winners = Counter(row.labels for row in rows if row.winner)
    for row in rows:
        if winners[row.labels] != 1:
            raise ValueError(f"{', '.join(row.labels)} has {winners[row.labels]} winners, not 1")
        searched = (row.tuned_for or {}).get("ranges", ())
        if missing := [key for key in searched if key not in row.settings]:
            raise ValueError(f"the winner for {', '.join(row.labels)} lacks {missing[0]}")
