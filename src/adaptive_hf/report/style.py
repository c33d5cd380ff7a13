"""One look for every figure, and one colour-blind-safe style for each optimizer."""

import math
from itertools import cycle, product
from pathlib import Path

import seaborn as sns
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

# Okabe and Ito's palette. A colour follows the update rule; dashed lines are first-order.
BLACK, ORANGE, SKY, GREEN, BLUE, RED, PURPLE, GREY = PALETTE = (
    *("#000000", "#E69F00", "#56B4E9", "#009E73", "#0072B2", "#D55E00", "#CC79A7", "#888888"),
)
SOLID, DASHED, DOTTED, MIXED = "", (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2)
OPTIMIZERS = {
    "sgd": ("SGD", GREY, DASHED),
    "momentum": ("Momentum SGD", SKY, DASHED),
    "adam": ("Adam", ORANGE, DASHED),
    "nesterov": ("Nesterov", PURPLE, DASHED),
    "adagrad": ("AdaGrad", GREEN, DASHED),
    "rmsprop": ("RMSProp", BLACK, DASHED),
    "hf": ("HF", BLACK, SOLID),
    "hf_tuned": ("HF, tuned α", GREEN, SOLID),
    "hf_momentum": ("HF+Momentum", BLUE, SOLID),
    "hf_adam": ("HF+Adam", RED, SOLID),
    "hf_nesterov": ("HF+Nesterov", PURPLE, SOLID),
    "hf_adagrad": ("HF+AdaGrad", SKY, SOLID),
    "hf_rmsprop": ("HF+RMSProp", ORANGE, SOLID),
    "hf_averaged": ("HF+Momentum, averaged", BLUE, DOTTED),
    "adam_whitened": ("Adam, whitened", ORANGE, DOTTED),
    "kfac": ("K-FAC", PURPLE, MIXED),
    "kfac_default": ("K-FAC, defaults", BLACK, MIXED),
}
DATASETS = {
    "mnist": "MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "mnist_demo": "Demo: 5,000 MNIST images",
}
WIDTH = 7.0


def use() -> None:
    settings = {
        "svg.hashsalt": "adaptive-hf",
        "text.parse_math": False,
        "grid.color": "0.92",
        "lines.linewidth": 1.2,
    }
    sns.set_theme(
        "paper", "whitegrid", list(PALETTE), font="DejaVu Sans", font_scale=0.85, rc=settings
    )


def label(optimizer: str) -> str:
    return OPTIMIZERS[optimizer][0] if optimizer in OPTIMIZERS else optimizer


def panel_title(variant: str, dataset: str) -> str:
    return DATASETS.get(dataset, dataset) + ("" if variant == "default" else f", {variant}")


def lines(optimizers: list[str]) -> dict[str, dict]:
    """Return seaborn's `palette` and `dashes`."""
    spare = cycle(product((DOTTED, MIXED), PALETTE))
    styles = {
        name: OPTIMIZERS[name][1:] if name in OPTIMIZERS else next(spare)[::-1]
        for name in optimizers
    }
    return {
        "palette": {name: colour for name, (colour, _) in styles.items()},
        "dashes": {name: dashes for name, (_, dashes) in styles.items()},
    }


def grid(count: int, columns: int = 3, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    columns = min(count, columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(WIDTH, rows * height + 0.5), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(count)]


def plain_log_ticks(axis: Axis) -> None:
    """Write 0.2, not 2×10⁻¹, and label enough ticks however few decades the axis spans."""
    low, high = axis.get_view_interval()
    decades = math.log10(high / low)
    subs = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.9 else (1, 1.5, 2, 3, 4, 5, 7)
    locator = ticker.LogLocator(subs=subs, numticks=9) if decades > 0.4 else ticker.MaxNLocator(5)
    axis.set_major_locator(locator)
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())


def save(figure: Figure, folder: Path, name: str) -> None:
    """Gather the panels' legends below them, and write SVG and PNG without dates."""
    entries: dict[str, Artist] = {}
    for ax in figure.axes:
        handles, names = ax.get_legend_handles_labels()
        entries.update(zip(map(label, names), handles, strict=True))
        if legend := ax.get_legend():
            legend.remove()
        for axis in (ax.xaxis, ax.yaxis):
            if axis.get_scale() == "log":
                plain_log_ticks(axis)
    if entries:
        figure.legend(
            entries.values(),
            list(entries),
            loc="outside lower center",
            ncols=4,
            frameon=False,
            handlelength=3,
        )
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
    figure.set_layout_engine("none")  # the layout is settled
    figure.savefig(folder / f"{name}.png", dpi=150)
