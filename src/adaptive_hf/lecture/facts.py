"""The numbers that the lecture's chapter states."""

from pathlib import Path
from typing import Any

import pandas as pd

from adaptive_hf.analysis import tables
from adaptive_hf.report import wording


def lecture(source: Path) -> dict[str, Any]:
    def read(name: str) -> pd.DataFrame:
        return tables.read(source / f"{name}.csv")

    ratios, conditioning = read("ratios"), read("conditioning")
    hardest = conditioning[conditioning.condition == conditioning.condition.max()]
    boosting = read("boosting").groupby("data", sort=False).tail(1)
    ends = read("saddle").groupby("method").tail(1).set_index("method")[["x", "y"]].round(3) + 0.0
    regression = read("regression").groupby("method", sort=False).tail(1)
    return {
        "ratio": f"{ratios.measured[0]:.4f}",
        "kantorovich": format(ratios["Kantorovich's bound"][0], ".4f"),
        "bound": format(ratios["the lecture's bound"][0], "g"),
        "condition": f"{hardest.condition.max():,}",
        "iterations": {row.method: f"{row.iterations:,}" for row in hardest.itertuples()},
        "ends": {name: f"({row.x:g}, {row.y:g})" for name, row in ends.iterrows()},
        "boosting": wording.table(
            {"data": row.pop("data"), "round": str(row.pop("round"))}
            | {error: wording.share(value) for error, value in row.items()}
            for row in boosting.to_dict("records")
        ),
        "regression": wording.table(
            {"method": row.method, "passes": str(row.passes), "loss": f"{row.loss:.1e}"}
            for row in regression.itertuples()
        ),
    }
