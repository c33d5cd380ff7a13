"""The lecture's figures, drawn from their tables."""

from itertools import cycle
from pathlib import Path

import pandas as pd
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
LINES: list[style.Line] = [
    {"color": style.BLACK, "linestyle": style.SOLID},
    {"color": style.ORANGE, "linestyle": style.DASHED},
    {"color": style.SKY, "linestyle": style.DOTTED},
    {"color": style.GREEN, "linestyle": style.MIXED},
]


def draw(source: Path, folder: Path) -> None:
    def read(name: str) -> pd.DataFrame:
        return tables.read(source / f"{name}.csv")

    style.use()
    figures = {
        "zigzag": paths_over(BOWL, read("zigzag"), METHODS, (-1, 11), (-1.7, 1.7)),
        "saddle": paths_over(SADDLE, read("saddle"), METHODS, (-2.4, 2.4), (-0.5, 1.8)),
        "ratios": _columns(read("ratios"), "problem", "step", "f(xₖ₊₁) / f(xₖ)"),
        "boosting": _columns(read("boosting"), "data", "round", "error"),
        "conditioning": _conditioning(read("conditioning")),
        "regression": _regression(read("regression")),
    }
    for ax in figures["boosting"].axes:
        ax.set_ylim(0, 0.25)
    for name, figure in figures.items():
        style.save(figure, folder, name)


def _conditioning(table: pd.DataFrame) -> Figure:
    figure, (ax,) = style.grid(1)
    for (name, rows), marker in zip(table.groupby("method", sort=False), cycle("oXsPD")):
        look = {"color": METHODS[name], "marker": marker, "markersize": 4, "label": name}
        ax.plot(rows.condition, rows.iterations, **look)
    ax.set(xscale="log", yscale="log", xlabel="condition number κ", ylabel="iterations")
    return figure


def _regression(table: pd.DataFrame) -> Figure:
    figure, (ax,) = style.grid(1)
    for (name, rows), line in zip(table.groupby("method", sort=False), cycle(LINES)):
        ax.plot(rows.passes, rows.loss, label=name, **line)
    ax.set(yscale="log", xlabel="passes over the data", ylabel="loss")
    return figure


def _columns(table: pd.DataFrame, panel: str, x: str, ylabel: str) -> Figure:
    """A line for each of the other columns."""
    figure, axes = style.grid(table[panel].nunique())
    for ax, (title, rows) in zip(axes, table.groupby(panel, sort=False), strict=True):
        for column, line in zip(rows.columns.drop([panel, x]), cycle(LINES)):
            ax.plot(rows[x], rows[column], label=column, **line)
        ax.set(title=title, xlabel=x, ylabel=ylabel)
    return figure
