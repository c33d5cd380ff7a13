"""What goes into each kind of report: `python -m adaptive_hf.analysis.publish COMMAND ...`.

`source` holds the tables, and `folder` receives `figures/` or the report.
"""

from pathlib import Path
from typing import Any

from adaptive_hf.analysis import facts, figures, pictures, report, tables
from adaptive_hf.command import run_command
from adaptive_hf.study.workflow import REFERENCE


def draw(kind: str, source: str, folder: str) -> None:
    origin, target = Path(source), Path(folder) / "figures"
    if kind == "lecture":
        return pictures.draw_lecture(origin, target / "lecture")
    figures.draw(origin, target, reference=_reference(kind))
    if kind != "study":
        pictures.draw_ravine(origin / "ravine.csv", target)
    if kind == "reference":
        pictures.draw_lecture(origin / "lecture", target / "lecture")
        for chapter in _chapters(origin):
            figures.draw(chapter, target / chapter.name, brief=True)


def typeset(kind: str, source: str, folder: str) -> None:
    origin, content = Path(source), dict[str, Any]()
    if kind == "lecture":
        content["lecture"] = facts.lecture(origin)
    else:
        content["study"] = facts.study(origin)
    if kind in ("paper", "reference"):
        content["ravine"] = facts.ravine(origin / "ravine.csv")
    if reference := _reference(kind):
        content["reference"] = facts.verdicts(tables.read(reference / "claims.csv"))
    if kind == "reference":
        content["lecture"] = facts.lecture(origin / "lecture")
        content |= {chapter.name: facts.study(chapter) for chapter in _chapters(origin)}
    document = "paper" if kind == "reference" else kind
    report.typeset(REFERENCE.parent / f"{document}.typ", content, Path(folder))


def _reference(kind: str) -> Path | None:
    """A rerun of the paper's study is shown beside the committed one."""
    return REFERENCE if kind == "paper" and (REFERENCE / "curves.csv").exists() else None


def _chapters(reference: Path) -> list[Path]:
    return sorted(path.parent for path in reference.glob("*/study.json"))


if __name__ == "__main__":
    run_command(draw, typeset)
