"""A study's figures: its curves, and its tuning."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adaptive_hf.analysis.results import Metric, Panel
from adaptive_hf.analysis.searches import Search
from adaptive_hf.report import names, style
from adaptive_hf.report.style import Line

CLOCKS = {"step": "iteration", "train_seconds": "training seconds"}
TRACES = {
    "damping": "λ",
    "rho": "ρ",
    "cg_iterations": "CG iterations",
    "guard_interventions": "guard, cumulative",
}


def progress(panels: list[Panel], clock: str, column: str | None = None) -> Figure:
    """One metric on every panel; by default, the deciding one."""
    count, lines = len(panels), _lines(panels)
    figure, axes = style.grid(count, 2 if count == 4 else 3, height=2.7 if count == 1 else 2.2)
    for ax, panel in zip(axes, panels, strict=True):
        metric = panel.metrics[column] if column else panel.deciding
        _metric(ax, panel, metric, clock, lines)
        ax.set(title=names.panel(panel), ylabel=names.metric(metric))
    return figure


def held_out(panels: list[Panel], split: str) -> Figure | None:
    """Every metric of a split, with a row for each panel."""
    plots = [(panel, it) for panel in panels for it in panel.metrics.values() if it.split == split]
    if not plots:
        return None
    across = len(plots) // len({(panel.variant, panel.dataset) for panel, _ in plots})
    figure, axes = style.grid(len(plots), across if across < 4 else 2, height=1.9)
    for ax, (panel, metric) in zip(axes, plots, strict=True):
        _metric(ax, panel, metric, "step", _lines(panels))
        ax.set(title=names.panel(panel) if panels[1:] else "", ylabel=names.metric(metric))
    return figure


def traces(panels: list[Panel]) -> Figure | None:
    """What the second-order optimizers did on the way."""
    columns = [it for it in TRACES if any(panel.curves[it].notna().any() for panel in panels)]
    rows = [panel for panel in panels if panel.curves.damping.notna().any()]
    if not rows:
        return None
    figure, axes = style.grid(len(columns) * len(rows), len(columns), height=1.6)
    for ax, (panel, column) in zip(axes, ((p, c) for p in rows for c in columns), strict=True):
        _bands(ax, panel, column, "step", _lines(panels), logarithmic=column == "damping")
        is_first = column == columns[0] and len(panels) > 1
        ax.set(title=TRACES[column], ylabel=names.panel(panel) if is_first else "")
        if column == "guard_interventions":
            ax.set_ylim(-0.05, max(1, ax.get_ylim()[1]))
    return figure


def tuning(panels: list[Panel], searches: list[Search]) -> Figure | None:
    """Each trial's score against its learning rate, or else against its first setting."""
    tuned = [panel for panel in panels if any(search.panel is panel for search in searches)]
    if not tuned:
        return None
    figure, axes = style.grid(len(tuned), height=2.6)
    for ax, panel in zip(axes, tuned, strict=True):
        own = [search for search in searches if search.panel is panel]
        _trials(ax, panel, own, _lines(panels))
    return figure


def _trials(ax: Axes, panel: Panel, searches: list[Search], lines: dict[str, Line]) -> None:
    keys = {
        it.optimizer: min(it.settings, key=lambda key: key != "learning_rate") for it in searches
    }
    trials = pd.concat(
        it.outcomes.assign(x=it.settings[keys[it.optimizer]], optimizer=it.optimizer)
        for it in searches
    )
    trials = trials[np.isfinite(trials.score)]
    for name, own in trials.groupby("optimizer", sort=False):
        job, sizes = panel.jobs[name], 4 + 26 * own.steps / trials.steps.max()
        line, marker = lines[names.optimizer(job)], "^" if job.optimizer.is_first_order else "o"
        look = {"color": line["color"], "label": line["label"], "linewidths": 0, "alpha": 0.8}
        ax.scatter(own.x, own.score, sizes, marker=marker, **look)
    winners = trials[trials.winner]
    ax.scatter(winners.x, winners.score, 80, "none", edgecolors="black", linewidths=0.6)
    axis = " or ".join(dict.fromkeys(map(names.words, keys.values())))
    ax.set(title=names.panel(panel), xlabel=axis, ylabel=names.metric(panel.deciding))
    ax.set_xscale("log" if trials.x.min() > 0 else "linear")
    if panel.deciding.direction == "min" and trials.score.min() > 0:
        highest = min(trials.score.max(), 3 * trials.score.quantile(0.75))
        ax.set(yscale="log", ylim=(trials.score.min() / 1.3, highest * 1.2))


def _lines(panels: list[Panel]) -> dict[str, Line]:
    return style.lines(job for panel in panels for job in panel.jobs.values())


def _metric(ax: Axes, panel: Panel, metric: Metric, clock: str, lines: dict[str, Line]) -> None:
    values = panel.curves[metric.column]
    logarithmic = metric.direction == "min" and values.min() >= 0 and values.max() > 0
    if panel.target is None:
        _bands(ax, panel, metric.column, clock, lines, logarithmic)
    else:
        _each_seed(ax, panel, metric, clock, lines)
        ax.set_yscale("log" if logarithmic else "linear")


def _each_seed(ax: Axes, panel: Panel, metric: Metric, clock: str, lines: dict[str, Line]) -> None:
    """A race's runs end at different times, and have no mean."""
    for name, curves in panel.runs.items():
        for curve in curves.values():
            line = lines[names.optimizer(panel.jobs[name])]
            ax.plot(curve[clock], curve[metric.column], linewidth=0.8, **line)
    if metric == panel.deciding and panel.target is not None:
        ax.axhline(panel.target, color="black", linewidth=0.6)
    ax.set_xlabel(CLOCKS[clock])


def _bands(
    ax: Axes, panel: Panel, column: str, clock: str, lines: dict[str, Line], logarithmic: bool
) -> None:
    """Draw the mean over seeds within their range. A cross marks where a run diverged."""
    ax.set(xlabel=CLOCKS[clock], yscale="log" if logarithmic else "linear")
    for name, runs in panel.curves.groupby("optimizer", sort=False):
        times = runs[clock].groupby(runs.step).mean()
        runs = runs[np.isfinite(runs[column]) & ((runs[column] > 0) | (not logarithmic))]
        if runs.empty:
            continue
        line, values = lines[names.optimizer(panel.jobs[name])], runs[column].groupby(runs.step)
        mean = (
            np.exp(np.log(runs[column]).groupby(runs.step).mean()) if logarithmic else values.mean()
        )
        x = times.loc[mean.index]
        ax.plot(x, mean, **line)
        ax.fill_between(x, values.min(), values.max(), color=line["color"], alpha=0.15, linewidth=0)
        if len(ends := runs[runs.diverged].groupby("seed").tail(1)):
            ax.scatter(
                times.loc[ends.step], ends[column], color=line["color"], marker="x", zorder=3
            )
