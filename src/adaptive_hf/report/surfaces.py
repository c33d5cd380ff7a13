"""Paths over the contours of a function of two variables, as in the paper's Figures 1 and 2."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptive_hf.analysis import tables
from adaptive_hf.classical.problems import RAVINE, Function
from adaptive_hf.report import style


def draw_ravine(table: Path, folder: Path) -> None:
    style.use()
    paths = tables.read(table)
    palette = style.lines(list(paths.method.unique()))["palette"]
    for name in ("momentum", "adam"):
        chosen = paths[paths.method.isin(["sgd", name])]
        figure = paths_over(RAVINE, chosen, palette, (-10, 3), (-3.8, 1.2))
        figure.axes[0].plot(*RAVINE.minimizer, "k+", label="minimum")
        style.save(figure, folder, f"ravine_{name}")


def paths_over(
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
