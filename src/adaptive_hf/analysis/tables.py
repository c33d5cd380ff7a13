"""The tables on disk: their columns, and one way to write and read them."""

from pathlib import Path

import pandas as pd

from adaptive_hf.study.files import write_text

PANEL = ["variant", "dataset"]
LABELS = [*PANEL, "optimizer"]
# A data set or a variant may be called "NA", or "2024".
TYPES = dict.fromkeys([*LABELS, "baseline"], "str") | {"claim": "Int64"}


def write(table: pd.DataFrame, path: Path) -> None:
    write_text(path, table.to_csv(index=False, float_format="%.9g", lineterminator="\n"))


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=TYPES, keep_default_na=False, na_values=[""])
