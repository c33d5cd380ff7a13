"""The lecture's figures and the paper's Figures 1 and 2, drawn from their tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptive_hf.analysis import style, tables
from adaptive_hf.classical.problems import BOWL, RAVINE, SADDLE, Function

METHODS = {
    "steepest descent": style.GREY,
    "coordinate descent": style.ORANGE,
    "Newton": style.RED,
    "damped Newton": style.BLUE,
    "BFGS": style.GREEN,
    "CG": style.BLUE,
}


def draw_ravine(table: Path, folder: Path) -> None:
    style.use()
    paths = tables.read(table)
    palette = style.lines(list(paths.method.unique()))["palette"]
    for name in ("momentum", "adam"):
        chosen = paths[paths.method.isin(["sgd", name])]
        figure = _paths(RAVINE, chosen, palette, (-10, 3), (-3.8, 1.2))
        figure.axes[0].plot(*RAVINE.minimizer, "k+", label="minimum")
        style.save(figure, folder, f"ravine_{name}")


def draw_lecture(source: Path, folder: Path) -> None:
    def read(name: str) -> pd.DataFrame:
        return tables.read(source / f"{name}.csv")

    style.use()
    figures = {
        "zigzag": _paths(BOWL, read("zigzag"), METHODS, (-1, 11), (-1.7, 1.7)),
        "saddle": _paths(SADDLE, read("saddle"), METHODS, (-2.4, 2.4), (-0.5, 1.8)),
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


def _paths(
    function: Function,
    paths: pd.DataFrame,
    palette: dict[str, str],
    xs: tuple[float, float],
    ys: tuple[float, float],
) -> Figure:
    figure, (ax,) = style.grid(1, height=2.1)
    _contours(ax, function, np.linspace(*xs, 90), np.linspace(*ys, 60))
    for name, path in paths.groupby("method", sort=False):
        ax.plot(path.x, path.y, "o-", color=palette[str(name)], markersize=2.5, label=name)
    ax.set(xlim=xs, ylim=ys, aspect="equal")
    ax.grid(False)
    return figure


def _contours(ax: Axes, function: Function, xs: np.ndarray, ys: np.ndarray) -> None:
    heights = np.array([[function.value(np.array([x, y])) for x in xs] for y in ys])
    ax.contour(xs, ys, np.sqrt(heights - heights.min()), 16, colors="0.85", linewidths=0.6)


def _columns(table: pd.DataFrame, panel: str, x: str, ylabel: str) -> Figure:
    figure, axes = style.grid(table[panel].nunique())
    for ax, (title, rows) in zip(axes, table.groupby(panel, sort=False), strict=True):
        sns.lineplot(rows.drop(columns=panel).set_index(x), errorbar=None, ax=ax)
        ax.set(title=title, ylabel=ylabel)
    return figure
