"""The studies that can be targets, and their files. A study is read only when it is needed."""

import os
import re
import sys
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any

from adaptive_hf.errors import StudyError
from adaptive_hf.pipeline.layout import RESULTS, STUDY_VARIABLE, Project
from adaptive_hf.study import data, digests
from adaptive_hf.study.files import write_json
from adaptive_hf.study.plan import jobs as plan
from adaptive_hf.study.run.identity import CHANGED
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.spec.base import NAME
from adaptive_hf.study.spec.study_file import Study
from adaptive_hf.study.tuning import table

RESERVED = (
    *("all", "data", "store", "logs", "opening"),
    *("figures", "reference", "verify", "lecture"),
)
STAGES = {"runs": plan.training_jobs, "trials": plan.tuning_jobs}
NAMING = "has only letters, digits, _ and -, and is not taken by the workflow"


class Catalog:
    """The file given to `adaptive-hf`, then config/ in this folder, then the bundled studies."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._given = Path(file) if (file := os.environ.get(STUDY_VARIABLE)) else None
        self._own_folder = self._given.parent if self._given else Path("config")
        self._own = [self._given] if self._given else sorted(self._own_folder.glob("[!.]*.yaml"))
        candidates = [*sorted(project.studies.glob("*.yaml")), *self._own]
        self._files = {path.stem: path for path in candidates if _is_usable(path.stem)}
        self.study, self.jobs = cache(self._study), cache(self._jobs)
        self.manifest = cache(self._manifest)

    def targets(self, rules: Collection[str]) -> list[str]:
        """Return the studies that can be targets beside these rules, and say which files cannot."""
        usable = [name for name in self._files if name not in rules]
        if self._given and self._given.stem not in usable:
            sys.exit(f"error: {self._given}: rename the file; a study's name {NAMING}.")
        for path in [] if self._given else sorted(self._own_folder.glob("[!.]*.y*ml")):
            if path.suffix != ".yaml" or path.stem not in usable:
                advice = f"a study's file is NAME.yaml, where NAME {NAMING}"
                print(f"Ignoring {path}: {advice}.", file=sys.stderr)
        return usable

    def is_bundled(self, name: str) -> bool:
        return self._files[name].parent.resolve() == self.project.studies.resolve()

    def job(self, wildcards: Any) -> plan.Job:
        planned = self.jobs(wildcards.study, wildcards.stage)
        if wildcards.job not in planned:
            raise StudyError(CHANGED)
        return planned[wildcards.job]

    def outputs(self, name: str, stage: str) -> list[str]:
        return [f"{RESULTS}/{name}/{stage}/{job}.json" for job in self.jobs(name, stage)]

    def products(self, name: str) -> list[str]:
        keeps_models = any(job.run.keep for job in self.jobs(name, "runs").values())
        return [f"{RESULTS}/{name}/{it}" for it in ["report.html"] + ["weights"] * keeps_models]

    @property
    def tuned_tables(self) -> str:
        """A pattern with the wildcard `study`."""
        return str(table.path_for(Path(os.path.relpath(self._own_folder), "{study}.yaml")))

    def tuned_table_digest(self, name: str) -> str:
        kept = Path(self.tuned_tables.format(study=name))
        return digests.of_files([kept] if kept.exists() else [])

    def recipe(self, name: str, arrays: str) -> data.Recipe:
        experiments = self.study(name).variants.values()
        for recipe in (it.recipe_for(dataset) for it in experiments for dataset in it.datasets):
            if plan.arrays_name(recipe) == arrays:
                return recipe
        raise StudyError(CHANGED)

    def manifest_path(self, name: str) -> str:
        return f"{RESULTS}/{name}/plan/{digests.digest(self.manifest(name))}.json"

    def write_manifest(self, name: str, path: Path, log: Path) -> None:
        """Keep only the current one, so that going back to an earlier plan renews the tables."""
        for old in path.parent.glob("*.json"):
            old.unlink()
        write_json(path, self.manifest(name))
        log.write_text("".join(f"{job}\n" for job in self.jobs(name, "runs")))

    def _study(self, name: str) -> Study:
        if name not in self._files:
            raise StudyError(f"There is no study {name!r}; allowed: {', '.join(self._files)}")
        return study_file.load(self._files[name], self.project.studies)

    def _jobs(self, name: str, stage: str) -> dict[str, plan.Job]:
        if stage == "trials" and self._files[name] not in self._own:
            raise StudyError(
                f"{name} comes with the package, already tuned. To tune it yourself, write a "
                f"study file that says `extends: {name}`."
            )
        return {job.name: job for job in STAGES[stage](self.study(name))}

    def _manifest(self, name: str) -> dict[str, Any]:
        return plan.manifest(self.study(name), list(self.jobs(name, "runs").values()))


def plainly(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Let a user's mistake end Snakemake with its message alone."""

    def checked(wildcards: Any) -> Any:
        try:
            return function(wildcards)
        except StudyError as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(1) from None

    return checked


def _is_usable(name: str) -> bool:
    return bool(re.fullmatch(NAME, name)) and name not in RESERVED and not name.startswith("tune_")
