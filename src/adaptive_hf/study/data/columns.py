"""Take one column of a table as numbers or as categories, or say which cell prevents that."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from adaptive_hf.errors import StudyError

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "?")
IS_MISSING = "is a missing value. Fill it in, drop the row, or list the column under `ignore`"
ISO_DATE = r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d.*)?"
# A number with a unit, a currency or another notation, or a date: never a category by accident.
NEARLY_A_NUMBER = r"[^\pL\d]{0,3}\d[\d\pZ.,'/:-]*(?:[eE][-+]?\d+)?[^\d]{0,4}"


def parsed(
    column: pd.Series, is_category: bool, decimal: str = ".", thousands: str | None = None
) -> pd.Series:
    """Return floats, or strings for categories. A date counts as its seconds."""
    refuse(column, column.isna(), IS_MISSING)
    if types.is_numeric_dtype(column) and not types.is_bool_dtype(column) and not is_category:
        return _finite(column, column.astype(np.float64))
    if isinstance(column.iloc[0], bytes):
        raise StudyError(
            f"column {column.name!r} holds bytes. Decode it, or list it under `ignore`."
        )
    cells = column.astype(str).astype("string[pyarrow]").str.strip()
    is_missing = cells == "" if is_category else cells.str.lower().isin(MISSING)
    refuse(cells, is_missing, IS_MISSING)
    if is_category:
        return cells
    if cells.str.fullmatch(ISO_DATE).all():
        moments = pd.to_datetime(
            cells.str.replace("/", "-"), format="ISO8601", utc=True, errors="coerce"
        )
        refuse(cells, moments.isna(), "is not a date")
        return (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    signed = cells.str.replace("−", "-").str.replace(r"\pZ", " ", regex=True)  # any kind of space
    is_number = signed.str.fullmatch(_number_pattern(decimal, thousands))
    if is_number.all():
        digits = signed.str.replace(thousands, "") if thousands else signed
        return _finite(cells, digits.str.replace(decimal, ".").astype(np.float64))
    is_numeric = is_number | cells.str.fullmatch(NEARLY_A_NUMBER)
    if max(is_numeric.mean(), is_numeric[~cells.duplicated()].mean()) >= 0.5:
        refuse(
            cells,
            ~is_number,
            "is neither a plain number nor a date such as 2024-01-31. Correct it, give the file's "
            "`decimal` or `thousands` mark, or list the column under `categorical` or `ignore`",
        )
    spellings = cells.drop_duplicates()
    refuse(
        spellings,
        spellings.str.lower().duplicated(),
        "differs from an earlier value only in case. "
        "Spell them alike, or list the column under `categorical` to keep them apart",
    )
    return cells


def refuse(column: pd.Series, is_wrong: pd.Series, problem: str) -> None:
    if is_wrong.any():
        row, count = is_wrong.idxmax(), int(is_wrong.sum())
        others = f" ({count:,} rows in all)" if count > 1 else ""
        raise StudyError(
            f"row {row}, column {column.name!r}{others}: {str(column[row])!r:.60} {problem}."
        )


def _number_pattern(decimal: str, thousands: str | None) -> str:
    point = re.escape(decimal)
    whole = rf"(?:\d{{1,3}}(?:[{thousands}]\d{{3}})+|\d+)" if thousands else r"\d+"
    return rf"[-+]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"


def _finite(cells: pd.Series, numbers: pd.Series) -> pd.Series:
    refuse(cells, ~np.isfinite(numbers), "is not finite")
    return numbers + 0.0  # −0 and 0 are one number, and must get one digest
