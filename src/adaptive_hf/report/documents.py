"""What goes into each kind of report.

`source` holds the tables, and `folder` receives `figures/`, `report.html` and `report.pdf`.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from adaptive_hf.analysis import results, tables
from adaptive_hf.analysis.results import Panel, Results
from adaptive_hf.analysis.searches import searches
from adaptive_hf.report import facts, figures, overview, spectrum, style, surfaces, verdicts
from adaptive_hf.report.typeset import typeset

Figures = dict[str, Figure | None]  # None where a study has nothing to show


def study(source: Path, folder: Path) -> None:
    style.use()
    own = results.load(source)
    content = _illustrated(own, _overview(own) | _details(own), folder / "figures")
    typeset("study", {"study": content}, folder)


def rerun(source: Path, folder: Path, reference: Path) -> None:
    """The paper's study, beside the committed one."""
    content = _replication(source, folder)
    both = [
        replace(panel, variant=label)
        for label, origin in {"this run": source, "reference": reference}.items()
        for panel in results.load(origin).panels
    ]
    style.save(figures.progress(both, "step", "train_loss"), folder / "figures", "beside_reference")
    typeset("paper", content | {"reference": verdicts.table(reference)}, folder)


def reference(source: Path, folder: Path, lecture: dict[str, Any]) -> None:
    """The committed replication, with a chapter for each other committed study."""
    content = _replication(source, folder) | {"lecture": lecture}
    for name in ("sensitivity", "architectures"):
        own = results.load(source / name)
        content[name] = _illustrated(own, _overview(own), folder / "figures" / name)
    typeset("paper", content | _suite(source / "suite", folder / "figures" / "suite"), folder)


def _suite(source: Path, folder: Path) -> dict[str, Any]:
    own = results.load(source)
    return {
        "suite": _illustrated(own, {"steps": figures.progress(own.panels, "step")}, folder),
        "overview": {"steps": overview.steps(own.panels), "test": overview.test_losses(own.panels)},
    }


def _replication(source: Path, folder: Path) -> dict[str, Any]:
    style.use()
    own, ravine = results.load(source), tables.read(source / "ravine.csv")
    losses = {_file_name(it): figures.progress([it], "step", "train_loss") for it in own.panels}
    spectra = tables.read(source / "spectrum.csv")
    drawn = _overview(own) | _details(own) | losses | surfaces.ravine_figures(ravine)
    drawn["spectrum"] = spectrum.figure(spectra)
    return {
        "study": _illustrated(own, drawn, folder / "figures") | {"loss_figures": list(losses)},
        "ravine": surfaces.ravine_facts(ravine),
        "spectrum": spectrum.table(spectra),
    }


def _overview(own: Results) -> Figures:
    return {
        "loss": figures.progress(own.panels, "step", "train_loss"),
        "seconds": figures.progress(own.panels, "train_seconds"),
    }


def _details(own: Results) -> Figures:
    return {
        "validation": figures.held_out(own.panels, "validation"),
        "test": figures.held_out(own.panels, "test"),
        "traces": figures.traces(own.panels),
        "tuning": figures.tuning(own.panels, searches(own)),
    }


def _illustrated(own: Results, drawn: Figures, folder: Path) -> dict[str, Any]:
    """Save a study's figures, and return its facts with their names."""
    saved = {name: figure for name, figure in drawn.items() if figure}
    for name, figure in saved.items():
        style.save(figure, folder, name)
    return facts.of_study(own) | {"figures": list(saved)}


def _file_name(panel: Panel) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", lambda match: f"+{ord(match[0]):x}", panel.dataset)
    return f"loss_{plain}" + ("" if panel.variant == "default" else f".{panel.variant}")
