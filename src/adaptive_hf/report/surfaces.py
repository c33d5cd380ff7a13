"""Paths over the contours of a function of two variables, as in the paper's Figures 1 and 2."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptive_hf.classical.problems import RAVINE, Function
from adaptive_hf.report import names, style


def ravine_figures(paths: pd.DataFrame) -> dict[str, Figure]:
    """Each update rule beside plain SGD."""
    figures = {}
    for rule in ("momentum", "adam"):
        palette = {names.method(method): style.LINES[method][0] for method in ("sgd", rule)}
        chosen = paths[paths.method.isin(["sgd", rule])]
        chosen = chosen.assign(method=chosen.method.map(names.method))
        figure = figures[f"ravine_{rule}"] = paths_over(
            RAVINE, chosen, palette, (-10, 3), (-3.8, 1.2)
        )
        figure.axes[0].plot(*RAVINE.minimizer, "k+", label="minimum")
    return figures


def ravine_facts(paths: pd.DataFrame) -> dict[str, dict[str, str]]:
    ends = paths.groupby("method").tail(1).itertuples()
    return {end.method: {"rate": f"{end.learning_rate:g}", "steps": str(end.step)} for end in ends}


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
