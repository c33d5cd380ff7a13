"""Check the committed results against this machine, or replace them."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from adaptive_hf.errors import StudyError
from adaptive_hf.pipeline import layout
from adaptive_hf.study import data
from adaptive_hf.study.plan.jobs import Job, training_jobs
from adaptive_hf.study.run import identity, user_code
from adaptive_hf.study.spec import study_file

MAIN_STUDY, CHAPTERS = "paper", ("sensitivity", "architectures", "suite")
STUDIES = (MAIN_STUDY, *CHAPTERS)


@dataclass(frozen=True)
class Opening:
    """The jobs of one bundled study on one data set, whose first steps are committed."""

    study: str
    jobs: list[Job]

    @property
    def arrays(self) -> Path:
        return layout.arrays(self.study, self.jobs[0].arrays)

    @property
    def is_at_hand(self) -> bool:
        prepared = layout.SHARED_DATA / self.arrays.name
        return prepared.exists() or data.at_hand(self.jobs[0].run.recipe)


def openings(project: layout.Project) -> dict[str, Opening]:
    """Return them by data set."""
    found: dict[str, Opening] = {}
    for name in ("demo", MAIN_STUDY):
        for job in training_jobs(study_file.load(project.studies / f"{name}.yaml")):
            found.setdefault(job.labels["dataset"], Opening(name, [])).jobs.append(job)
    return found


def provenance(reference: Path) -> str:
    """Say which committed studies today's training code and libraries did not train."""
    today = identity.of_code(user_code.read([]))

    def is_current(name: str) -> bool:
        folder = reference if name == MAIN_STUDY else reference / name
        jobs = json.loads((folder / "study.json").read_text())["jobs"]
        return all(job.get("code") == today for job in jobs)

    if older := [name for name in STUDIES if not is_current(name)]:
        return f"Trained by other code or library versions than today's: {', '.join(older)}"
    return "Every committed study was trained by today's code and library versions."


def renew(results: Path, reference: Path) -> None:
    """Replace the committed tables and report, but only once the new report has been built."""
    with tempfile.TemporaryDirectory() as scratch:
        tables, document = Path(scratch, "tables"), Path(scratch, "document")
        _copy_tables(results / MAIN_STUDY, tables)
        for part in (*CHAPTERS, "lecture", "opening"):
            _copy_tables(results / part, tables / part)
        command = [sys.executable, "-m", "adaptive_hf.lecture", "reference", tables, document]
        if subprocess.call(list(map(str, command))):
            raise StudyError(f"The new report could not be built; {reference} is unchanged.")
        for product in ("report.pdf", "figures/loss.png"):
            shutil.copy(document / product, tables)
        shutil.copytree(tables, reference, dirs_exist_ok=True)


def _copy_tables(source: Path, target: Path) -> None:
    tables = [*source.glob("*.csv"), *source.glob("study.json")]
    if not tables:
        raise StudyError(f"{source} holds no tables, so the reference is unchanged.")
    target.mkdir(parents=True)
    for table in tables:
        shutil.copy(table, target)
