"""The lecture's figures, drawn from their tables."""

from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from adaptive_hf.analysis import tables
from adaptive_hf.classical.problems import BOWL, SADDLE
from adaptive_hf.report import style
from adaptive_hf.report.surfaces import paths_over

METHODS = {
    "steepest descent": style.GREY,
    "coordinate descent": style.ORANGE,
    "Newton": style.RED,
    "damped Newton": style.BLUE,
    "BFGS": style.GREEN,
    "CG": style.BLUE,
}


def draw(source: Path, folder: Path) -> None:
    def read(name: str) -> pd.DataFrame:
        return tables.read(source / f"{name}.csv")

    style.use()
    figures = {
        "zigzag": paths_over(BOWL, read("zigzag"), METHODS, (-1, 11), (-1.7, 1.7)),
        "saddle": paths_over(SADDLE, read("saddle"), METHODS, (-2.4, 2.4), (-0.5, 1.8)),
        "ratios": _columns(read("ratios"), "problem", "step", "f(xₖ₊₁) / f(xₖ)"),
        "boosting": _columns(read("boosting"), "data", "round", "error"),
    }
    figures["conditioning"], (ax,) = style.grid(1)
    ax.set(xscale="log", yscale="log", xlabel="condition number κ")
    sns.lineplot(
        read("conditioning"),
        x="condition",
        y="iterations",
        hue="method",
        style="method",
        markers=True,
        dashes=False,
        palette=METHODS,
        ax=ax,
    )
    figures["regression"], (ax,) = style.grid(1)
    ax.set(yscale="log", xlabel="passes over the data")
    sns.lineplot(
        read("regression"), x="passes", y="loss", hue="method", style="method", errorbar=None, ax=ax
    )
    for ax in figures["boosting"].axes:
        ax.set_ylim(0, 0.25)
    for name, figure in figures.items():
        style.save(figure, folder, name)


def _columns(table: pd.DataFrame, panel: str, x: str, ylabel: str) -> Figure:
    figure, axes = style.grid(table[panel].nunique())
    for ax, (title, rows) in zip(axes, table.groupby(panel, sort=False), strict=True):
        sns.lineplot(rows.drop(columns=panel).set_index(x), errorbar=None, ax=ax)
        ax.set(title=title, ylabel=ylabel)
    return figure
