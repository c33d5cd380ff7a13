"""Numbers and lists as the report prints them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from adaptive_hf.analysis.statistics import Interval

Table = list[list[str]]  # the first row is the header
NOTHING = "–"


def table(rows: Iterable[dict[str, str]], unless_alike: Iterable[str] = ()) -> Table:
    """Each row maps headers to cells. A column in `unless_alike` is dropped if it never varies."""
    rows = list(rows)
    headers = dict.fromkeys(header for row in rows for header in row)
    dropped = [header for header in unless_alike if len({row[header] for row in rows}) == 1]
    kept = [header for header in headers if header not in dropped]
    return [kept, *([row.get(header, NOTHING) for header in kept] for row in rows)]


def number(value: float) -> str:
    if np.isnan(value):
        return NOTHING
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")


def share(value: float) -> str:
    return NOTHING if np.isnan(value) else f"{value:.1%}"


def times(ratio: float) -> str:
    return NOTHING if np.isnan(ratio) else f"{ratio:.2f}×"


def measure(metric: str, value: float) -> str:
    return share(value) if metric == "accuracy" else number(value)


def span(values: pd.Series, form: str | None = None) -> str:
    ends = [format(end, form) if form else number(end) for end in (values.min(), values.max())]
    return " to ".join(dict.fromkeys(ends))


def interval(low: float, high: float) -> str:
    return "none" if np.isnan(low) else f"{number(low)} to {number(high)}"


def estimate(values: Interval, unit: str = "", sign: str = "") -> str:
    """A mean with its interval, if it has one: 1.25× (1.10 to 1.42)."""
    if np.isnan(values.mean):
        return NOTHING
    mean = (sign if values.mean > 0 else "") + number(values.mean) + unit
    return mean if np.isnan(values.low) else f"{mean} ({interval(values.low, values.high)})"


def series(items: Iterable[Any]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last
