"""A study's figures, drawn from its tables."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptive_hf.analysis import claims, tables
from adaptive_hf.analysis.tables import PANEL
from adaptive_hf.report import style
from adaptive_hf.study.spec.schema import RULES

AXES = {
    "step": "iteration",
    "train_seconds": "training seconds",
    "train_loss": "training loss",
    "test_accuracy": "test accuracy",
    "damping": "λ",
    "rho": "ρ",
    "cg_iterations": "CG iterations",
    "guard_interventions": "guard, cumulative",
}
TRACES = ("damping", "rho", "cg_iterations", "guard_interventions")
LOGARITHMIC = ("train_loss", "damping")


def draw(source: Path, folder: Path, reference: Path | None = None, brief: bool = False) -> None:
    style.use()
    curves = tables.read(source / "curves.csv")
    if claims.is_race(curves):
        style.save(race(curves, "train_seconds"), folder, "seconds")
        return style.save(race(curves, "step"), folder, "loss")
    style.save(overview(curves, "step", "train_loss"), folder, "loss")
    style.save(overview(curves, "train_seconds", "train_loss"), folder, "seconds")
    if brief:
        return
    for (variant, dataset), runs in curves.groupby(PANEL, sort=False):
        style.save(
            overview(runs, "step", "train_loss"),
            folder,
            loss_figure_name(str(variant), str(dataset)),
        )
    style.save(overview(curves, "step", "test_accuracy"), folder, "accuracy")
    if curves.damping.notna().any():
        style.save(traces(curves), folder, "traces")
    if trials := tables.read_study(source)["trials"]:
        style.save(tuning(pd.DataFrame(trials)), folder, "tuning")
    if reference:
        both = pd.concat(
            [
                curves.assign(variant="this run"),
                tables.read(reference / "curves.csv").assign(variant="reference"),
            ]
        )
        style.save(overview(both, "step", "train_loss"), folder, "beside_reference")


def loss_figure_name(variant: str, dataset: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", lambda match: f"+{ord(match[0]):x}", dataset)
    return f"loss_{plain}" + ("" if variant == "default" else f".{variant}")


def overview(curves: pd.DataFrame, x: str, y: str) -> Figure:
    count = curves.groupby(PANEL).ngroups
    figure, axes = style.grid(
        count, columns=2 if count == 4 else 3, height=2.7 if count == 1 else 2.2
    )
    for ax, (title, runs) in zip(axes, _panels(curves), strict=True):
        _bands(ax, runs, x, y, _styles(curves))
        ax.set_title(title)
    return figure


def race(curves: pd.DataFrame, x: str) -> Figure:
    """A line for each seed, since the runs end at different times."""
    figure, axes = style.grid(curves.groupby(PANEL).ngroups, height=2.4)
    for ax, (title, runs) in zip(axes, _panels(curves), strict=True):
        look = {"hue": "optimizer", "style": "optimizer", "linewidth": 0.8, **_styles(curves)}
        sns.lineplot(runs, x=x, y="train_loss", units="seed", estimator=None, ax=ax, **look)
        ax.axhline(runs.target.max(), color="black", linewidth=0.6)
        ax.set(title=title, xlabel=AXES[x], ylabel=AXES["train_loss"], yscale="log")
    return figure


def traces(curves: pd.DataFrame) -> Figure:
    panels = list(_panels(curves[curves.damping.notna()]))
    figure, axes = style.grid(len(TRACES) * len(panels), columns=len(TRACES), height=1.6)
    for row, (title, runs) in enumerate(panels):
        for ax, column in zip(axes[row * len(TRACES) :], TRACES, strict=False):
            _bands(ax, runs, "step", column, _styles(curves))
            ax.set(title=AXES[column], ylabel=title if column == TRACES[0] else "")
            if column == "guard_interventions":
                ax.set_ylim(-0.05, max(1, ax.get_ylim()[1]))
    return figure


def tuning(trials: pd.DataFrame) -> Figure:
    """Each trial's score against its step size; for the line search, against the floor on λ."""
    numbers, settings = trials[["score", "steps"]].astype(float), tables.trial_settings(trials)
    first = (
        settings[sorted(settings, key=lambda key: key != "learning_rate")].bfill(axis=1).iloc[:, 0]
    )
    trials = trials[[*tables.LABELS, "winner"]].assign(
        x=first, score=numbers.score, steps=numbers.steps
    )
    trials = trials[np.isfinite(trials.score)]
    figure, axes = style.grid(trials.groupby(PANEL).ngroups, height=2.6)
    palette = _styles(trials)["palette"]
    for ax, (title, panel) in zip(axes, _panels(trials), strict=True):
        for name, own in panel.groupby("optimizer", sort=False):
            marker, size = (
                "^" if name in RULES else "o",
                4 + 26 * own.steps / panel.steps.max(),
            )
            ax.scatter(
                own.x,
                own.score,
                size,
                palette[name],
                marker=marker,
                linewidths=0,
                alpha=0.8,
                label=name,
            )
        winners = panel[panel.winner.str.lower() == "true"]
        ax.scatter(winners.x, winners.score, 80, "none", edgecolors="black", linewidths=0.6)
        ax.set(
            title=title,
            xscale="log",
            yscale="log",
            xlabel="learning rate (HF: least λ)",
            ylabel="score",
        )
        ax.set_ylim(
            panel.score.min() / 1.3, min(panel.score.max(), 3 * panel.score.quantile(0.75)) * 1.2
        )
    return figure


def _panels(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for (variant, dataset), panel in table.groupby(PANEL, sort=False):
        yield style.panel_title(str(variant), str(dataset)), panel


def _styles(table: pd.DataFrame) -> dict[str, dict]:
    return style.lines(list(table.optimizer.unique()))


def _bands(ax: Axes, runs: pd.DataFrame, x: str, y: str, styles: dict[str, dict]) -> None:
    """Draw the mean over seeds within their range. A cross marks where a run diverged."""
    runs = runs.assign(
        train_seconds=runs.groupby(["optimizer", "step"]).train_seconds.transform("mean")
    )
    runs = runs[np.isfinite(runs[y]) & ((runs[y] > 0) | (y not in LOGARITHMIC))].reset_index()
    ax.set_yscale("log" if y in LOGARITHMIC else "linear")  # seaborn averages on the axis's scale
    if len(runs):
        sns.lineplot(
            runs, x=x, y=y, hue="optimizer", style="optimizer", errorbar=None, ax=ax, **styles
        )
    # One pandas aggregation gives the range far sooner than seaborn's error bars do.
    for name, own in runs.groupby("optimizer", sort=False):
        band, colour = own.groupby(x)[y].agg(["min", "max"]), styles["palette"][name]
        ax.fill_between(band.index, band["min"], band["max"], color=colour, alpha=0.15, linewidth=0)
        ends = own[own.diverged].groupby("seed").tail(1)
        ax.scatter(ends[x], ends[y], color=colour, marker="x", zorder=3)
    ax.set(xlabel=AXES[x], ylabel=AXES[y])
