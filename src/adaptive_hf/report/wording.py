"""Numbers and settings as the report prints them."""

from typing import Any

import numpy as np
import pandas as pd

Table = list[list[str]]  # the first row is the header


def span(values: pd.Series, form: str | None = None) -> str:
    ends = [format(end, form) if form else number(end) for end in (values.min(), values.max())]
    return " to ".join(dict.fromkeys(ends))


def number(value: float) -> str:
    return f"{value:,.0f}" if 999.5 <= value < 1e6 else f"{value:#.3g}".rstrip(".")


def words(key: str) -> str:
    return key.replace("_", " ")


def pairs(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in settings.items())


def interval(low: float, high: float) -> str:
    return "none" if np.isnan(low) else f"{number(low)} to {number(high)}"
