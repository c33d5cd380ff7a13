"""One look for every figure, and one colour-blind-safe line for each optimizer."""

import math
from collections.abc import Iterable
from itertools import cycle, product
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from adaptive_hf.analysis.records import Job
from adaptive_hf.report import names

# Okabe and Ito's palette. A colour follows the update rule; dashed lines are first-order.
BLACK, ORANGE, SKY, GREEN, BLUE, RED, PURPLE, GREY = PALETTE = (
    *("#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#888888"),
)
SOLID, DASHED, DOTTED, MIXED = "-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2))
LINES: dict[str, tuple[str, Any]] = {
    "sgd": (GREY, DASHED),
    "momentum": (SKY, DASHED),
    "adam": (ORANGE, DASHED),
    "adamw": (RED, DASHED),
    "nesterov": (PURPLE, DASHED),
    "adagrad": (GREEN, DASHED),
    "rmsprop": (BLACK, DASHED),
    "hf": (BLACK, SOLID),
    "hf_tuned": (GREEN, SOLID),
    "hf_momentum": (BLUE, SOLID),
    "hf_adam": (RED, SOLID),
    "hf_nesterov": (PURPLE, SOLID),
    "hf_adagrad": (SKY, SOLID),
    "hf_rmsprop": (ORANGE, SOLID),
    "hf_averaged": (BLUE, DOTTED),
    "adam_whitened": (ORANGE, DOTTED),
    "kfac": (PURPLE, MIXED),
    "kfac_default": (BLACK, MIXED),
}
SPARE_COLOURS = (BLUE, GREEN, BLACK, RED, SKY, PURPLE, ORANGE, GREY)
WIDTH = 7.0

Line = dict[str, Any]  # matplotlib's color, linestyle and label


def use() -> None:
    matplotlib.style.use(["default", "seaborn-v0_8-whitegrid"])
    settings: dict[Any, Any] = {
        "svg.hashsalt": "adaptive-hf",
        "text.parse_math": False,  # a user's name may hold dollar signs
        "font.family": "DejaVu Sans",
        "font.size": 7.5,
        "axes.titlesize": 8.2,
        "axes.labelsize": 8.2,
        "grid.color": "0.92",
        "lines.linewidth": 1.2,
    }
    matplotlib.rcParams.update(settings)


def lines(jobs: Iterable[Job]) -> dict[str, Line]:
    """A line for each optimizer's label. Those without a line of their own take unused ones."""
    labelled = {names.optimizer(job): job for job in jobs}
    own = {
        label: LINES[job.name]
        for label, job in labelled.items()
        if job.name in LINES and names.is_conventional(job)
    }
    colours = sorted(SPARE_COLOURS, key=[colour for colour, _ in own.values()].count)
    every_line = [(c, dashes) for dashes, c in product((SOLID, MIXED, DOTTED), colours)]
    spare = cycle(line for line in every_line if line not in own.values())
    chosen = {label: own.get(label) or next(spare) for label in labelled}
    return {
        label: {"color": colour, "linestyle": dashes, "label": label}
        for label, (colour, dashes) in chosen.items()
    }


def grid(count: int, columns: int = 3, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH, rows * height + 0.5), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def save(figure: Figure, folder: Path, name: str) -> None:
    """Gather the panels' legends below them, and write SVG and PNG without dates."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
        for axis in (ax.xaxis, ax.yaxis):
            if axis.get_scale() == "log":
                _plain_log_ticks(axis)
    if entries:
        figure.legend(
            entries.values(), list(entries), loc="outside lower center", ncols=4, handlelength=3
        )
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
    figure.set_layout_engine(None)  # the layout is settled
    figure.savefig(folder / f"{name}.png", dpi=150)


def _plain_log_ticks(axis: Axis) -> None:
    """Write 0.2, not 2×10⁻¹, and label enough ticks however few decades the axis spans."""
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    subs = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.9 else (1, 1.5, 2, 3, 4, 5, 7)
    locator = ticker.LogLocator(subs=subs, numticks=9) if decades > 0.4 else ticker.MaxNLocator(5)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())
