"""Find the table in a CSV file, and the notation of its numbers, as people really save them."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import pandas as pd

from adaptive_hf.errors import StudyError
from adaptive_hf.study.data import text
from adaptive_hf.study.data.recipe import File

DELIMITERS = ",;\t|"
OPENING_LINES, OPENING_CHARACTERS = 50, 2**22
NOTATION_CELLS = 100_000  # a later cell in another notation is refused as no number


def cells(file: File) -> tuple[pd.DataFrame, str]:
    """Return the cells as text, indexed by their row in a spreadsheet, and the decimal mark."""
    content = text.contents(file)
    try:
        delimiter, opening = max(
            ((delimiter, _opening(content, delimiter)) for delimiter in DELIMITERS),
            key=lambda candidate: _regularity(candidate[1]),
        )
        header = _header(opening)
        table = pd.read_csv(
            io.BytesIO(content.encode()),
            sep=delimiter,
            header=None,
            names=range(max(map(len, opening))),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        raise StudyError(f"cannot be read as a table: {str(error).strip()}") from None
    table = table.apply(lambda column: column.str.strip()).set_axis(table.index + 1)
    body = table.iloc[header + 1 :].set_axis(list(table.iloc[header]), axis="columns")
    body = body[(body != "").any(axis="columns")]
    return body, file.decimal or _decimal_mark(body, delimiter, file.thousands)


def _opening(content: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(content[:OPENING_CHARACTERS])
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return list(islice(rows, OPENING_LINES))
    except csv.Error:  # with the wrong delimiter, a whole line may be one overlong cell
        return []


def _regularity(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows agree on a width of several cells, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header(rows: list[list[str]]) -> int:
    """The first row that is about as full as the fullest, which a title or a note is not."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if max(filled, default=0) < 2:
        raise StudyError("has no columns between commas, semicolons, tabs or bars.")
    usual = Counter(count for count in filled if count > 1).most_common(1)[0][0]
    least = max(2, usual - 1)  # a column of row labels has no name
    return next(i for i, row in enumerate(rows) if len(row) >= usual and filled[i] >= least)


def _decimal_mark(table: pd.DataFrame, delimiter: str, thousands: str | None) -> str:
    if thousands in (".", ","):
        return "," if thousands == "." else "."
    marks, unclear = set(), None
    sample = table.head(1 + NOTATION_CELLS // table.shape[1])
    for row, cell in zip(sample.index.repeat(table.shape[1]), sample.to_numpy().flat, strict=True):
        if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", cell):
            unclear = unclear or (row, cell)
        elif number := re.fullmatch(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?", cell):
            marks.add(number[1])
    if not marks and unclear and delimiter == ";":
        raise StudyError(
            f"row {unclear[0]}: {unclear[1]!r} may have a decimal mark or a mark for thousands. "
            'Say which, as in `decimal: ","` or `thousands: "."`.'
        )
    return "," if marks == {","} else "."
