"""What goes into each kind of report.

`source` holds the tables, and `folder` receives `figures/`, `report.html` and `report.pdf`.
"""

from pathlib import Path
from typing import Any

from adaptive_hf.analysis import tables
from adaptive_hf.report import facts, figures, surfaces
from adaptive_hf.report.typeset import typeset


def study(source: Path, folder: Path) -> None:
    figures.draw(source, folder / "figures")
    typeset("study", {"study": facts.study(source)}, folder)


def rerun(source: Path, folder: Path, reference: Path) -> None:
    """The paper's study, beside the committed one."""
    content = _replication(source, folder, reference)
    content["reference"] = facts.verdicts(tables.read(reference / "claims.csv"))
    typeset("paper", content, folder)


def reference(source: Path, folder: Path, lecture: dict[str, Any]) -> None:
    """The committed replication, with a chapter for each other committed study."""
    content = _replication(source, folder) | {"lecture": lecture}
    for chapter in sorted(path.parent for path in source.glob("*/study.json")):
        figures.draw(chapter, folder / "figures" / chapter.name, brief=True)
        content[chapter.name] = facts.study(chapter)
    typeset("paper", content, folder)


def _replication(source: Path, folder: Path, reference: Path | None = None) -> dict[str, Any]:
    figures.draw(source, folder / "figures", reference)
    surfaces.draw_ravine(source / "ravine.csv", folder / "figures")
    return {"study": facts.study(source), "ravine": facts.ravine(source / "ravine.csv")}
