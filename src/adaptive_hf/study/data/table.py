"""Read a CSV or Parquet table: numeric columns, then one indicator for each category."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow
from pandas.api.types import is_float_dtype
from pyarrow import parquet

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data import columns, delimited
from adaptive_hf.study.data.examples import (
    Examples,
    Source,
    listing,
    require_within,
    without_targets,
)
from adaptive_hf.study.data.recipe import File, Targets

MAX_CATEGORIES, FEW_CATEGORIES = 1000, 20
MAX_BYTES = 4 * 2**30  # once encoded, at 8 bytes a value


def read(file: File, targets: Targets) -> Source:
    table, decimal = delimited.cells(file) if file.format == "csv" else (_parquet(file), ".")
    table, unused = _named(table)
    target = _find(table, file.target_columns, "target")
    ignored = _find(table, file.ignore or [], "ignore")
    categorical = _find(table, file.categorical or [], "categorical")
    categorical += list(table.select_dtypes("category"))
    if targets == "none":
        target, ignored = [], ignored + target
    elif not target or (targets == "classes" and target[1:]):
        raise StudyError(
            f"name the one column to predict, as in {{file: {file.file}, target: NAME}}. "
            f"The columns are {listing(table)}."
        )

    def parsed(name: str) -> pd.Series:
        return columns.parsed(table[name], name in categorical, decimal, file.thousands)

    # Sorted, so that the order of the columns makes no difference.
    names = sorted(set(table) - {*target, *ignored}, key=str.casefold)
    if not names:
        raise StudyError("has no column left to learn from.")
    features = {name: parsed(name) for name in names}
    numeric = [name for name in names if is_float_dtype(features[name])]
    categories = [name for name in names if name not in numeric]
    x = _matrix([features[name] for name in numeric], [features[name] for name in categories])
    facts = {
        "columns": {"numeric": numeric, "categorical": categories, "target": target},
        "unused": unused + ignored,
    }
    return Source({"train": _with_targets(x, [*map(parsed, target)], targets)}, facts)


def _parquet(file: File) -> pd.DataFrame:
    try:
        layout = parquet.read_metadata(file.file)
        require_within(8 * layout.num_rows * layout.num_columns, "the table", MAX_BYTES)
        table = pd.read_parquet(file.file)
    except (OSError, pyarrow.ArrowException) as error:
        raise StudyError(f"cannot be read as a Parquet file: {error}") from None
    table = table.reset_index(drop=None in table.index.names)
    return table.rename(columns=lambda name: str(name).strip()).set_axis(table.index + 1)


def _named(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Drop empty columns that have no name, and the row labels that pandas and R write first."""
    if table.empty:
        raise StudyError("has no rows below its header.")
    unused = []
    for position, (name, column) in enumerate(table.items()):
        if name or (column == "").all():
            continue
        if position > 0 or not column.is_unique:
            column = column.rename(position + 1)
            columns.refuse(column, column != "", "stands in a column that has no name")
        unused.append("the first column, which has no name")
    table = table.loc[:, table.columns != ""]
    if repeated := [name for name, count in Counter(table.columns).items() if count > 1]:
        raise StudyError(f"has several columns named {listing(repeated)}.")
    if pd.to_numeric(table.columns, errors="coerce").notna().all() and any(
        "." in name for name in table.columns
    ):
        raise StudyError("starts with numbers. Its first row must name the columns.")
    return table, unused


def _find(table: pd.DataFrame, names: list[str], option: str) -> list[str]:
    found = []
    for name in names:
        alike = [it for it in table.columns if it.casefold() == name.strip().casefold()]
        if name not in table and len(alike) != 1:
            raise StudyError(f"{option}: no column {name!r} among {listing(table)}.")
        found.append(name if name in table else alike[0])
    return found


def _matrix(numeric: list[pd.Series], categorical: list[pd.Series]) -> np.ndarray:
    rows, counts = len([*numeric, *categorical][0]), [it.nunique() for it in categorical]
    for column, count in zip(categorical, counts, strict=True):
        if count > min(MAX_CATEGORIES, max(FEW_CATEGORIES, rows // 2)):
            raise StudyError(
                f"column {column.name!r} has {count:,} different values in {rows:,} rows. A "
                f"categorical column may have {MAX_CATEGORIES:,}, and two rows or more for each. "
                "List it under `ignore`."
            )
    require_within(8 * rows * (len(numeric) + sum(counts)), "the encoded table", MAX_BYTES)
    indicators = [pd.get_dummies(column) for column in categorical]
    return np.column_stack([part.to_numpy(np.float64) for part in (*numeric, *indicators)])


def _with_targets(x: np.ndarray, target: list[pd.Series], targets: Targets) -> Examples:
    if targets == "none":
        return without_targets(x)
    if targets == "classes":
        (labels,) = target
        return Examples(x, labels.to_numpy(float if is_float_dtype(labels) else str))
    for column in target:
        if not is_float_dtype(column):
            raise StudyError(
                f"a regression needs numbers, and the target {column.name!r} holds categories "
                f"such as {column.iloc[0]!r:.60}. For classes, say `task: classification`."
            )
    return Examples(x, np.column_stack([column.to_numpy(np.float64) for column in target]))
