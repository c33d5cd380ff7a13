"""Turn a study into jobs, each named by a digest of all that its result depends on."""

import re
from functools import cache, cached_property
from typing import Any

from adaptive_hf.errors import StudyError
from adaptive_hf.options import HessianFreeOptions
from adaptive_hf.study import data, digests
from adaptive_hf.study.plan.cases import Case, cases
from adaptive_hf.study.plan.winners import Winners
from adaptive_hf.study.run import identity, user_code
from adaptive_hf.study.spec.base import Strict
from adaptive_hf.study.spec.schema import TRAINING_LOSS, Run, Tuning
from adaptive_hf.study.spec.study_file import DEFAULT_VARIANT, Study
from adaptive_hf.study.tuning import table

ROWS_PER_TRIAL = 40


class Job(Strict):
    """One optimizer on one data set. Its seeds share a process, which imports and compiles once."""

    variant: str
    optimizer: str
    run: Run
    seeds: list[int]
    arrays: str  # the name of the prepared data
    code: str  # the digest of the code that must make the result
    tuning: Tuning | None = None
    first_trial: dict[str, float] | None = None

    @property
    def labels(self) -> dict[str, str]:
        labels = (self.variant, self.run.recipe.name, self.optimizer)
        return dict(zip(table.LABELS, labels, strict=True))

    @property
    def runs(self) -> list[Run]:
        return [self.run.model_copy(update={"seed": seed}) for seed in self.seeds]

    @property
    def title(self) -> str:
        return "-".join(map(_slug, self.labels.values())).removeprefix(f"{DEFAULT_VARIANT}-")

    @cached_property
    def name(self) -> str:
        search = self.tuning and _package_code("study/tuning")
        return f"{self.title}-{digests.digest(self.model_dump(exclude_none=True), search)}"

    @property
    def effort(self) -> int:
        """Roughly how many examples pass through the model."""
        run, passes = self.run, 1
        if run.optimizer.direction == "hf":
            stated = run.optimizer.get("cg_iterations")
            passes += stated if isinstance(stated, int) else HessianFreeOptions().cg_iterations
        return len(self.seeds) * run.steps * run.batch_size * passes


def arrays_name(recipe: data.Recipe) -> str:
    content = digests.of_files([recipe.file] if recipe.file else [])
    digest = digests.digest(recipe.model_dump(), content, _package_code("study/data"))
    return f"{_slug(recipe.name)}-{digest}"


def training_jobs(study: Study) -> list[Job]:
    winners, sources = Winners(study), _Sources()
    return [
        sources.job(case, winners.to_train(case)[0], seeds=case.experiment.seeds)
        for case in cases(study)
    ]


def tuning_jobs(study: Study) -> list[Job]:
    winners, sources, jobs = Winners(study, own_table=False), _Sources(), []
    for case in cases(study):
        if case.searched:
            tuning, is_race = case.experiment.tuning, case.run.target is not None
            trial = _as_trial(winners.to_search(case)[0], tuning)
            start = (is_race and winners.nearest_inherited(case)) or None
            jobs.append(
                sources.job(case, trial, seeds=[tuning.seed], tuning=tuning, first_trial=start)
            )
    if not jobs:
        raise StudyError(f"{study.path}: nothing reads {{search: [low, high]}}.")
    return jobs


def manifest(study: Study, jobs: list[Job]) -> dict[str, Any]:
    """What the tables and the report must know besides the jobs' results."""
    winners = Winners(study)
    tuned = [case for case in cases(study) if case.searched]
    loans = [loan for case in tuned for loan in winners.to_train(case)[1]]
    # Trials of a search that no longer fits would read as if they had chosen today's settings.
    current = {case.labels for case in tuned} - {
        tuple(loan[key] for key in table.LABELS)
        for loan in loans
        if loan["study"] == study.name and loan["differs"]
    }
    trials = [row for row in table.read(table.path_for(study.path)) if row.labels in current]
    return {
        "name": study.name,
        "title": study.title,
        "baseline": study.baseline,
        "jobs": [job.name for job in jobs],
        "borrowed": loans,
        "trials": [_as_text(row) for row in trials],
    }


class _Sources:
    """Reads each data file and each set of the user's modules once for a whole plan."""

    def __init__(self) -> None:
        self._arrays: dict[str, str] = {}
        self._code: dict[tuple[str, ...], str] = {}

    def job(self, case: Case, run: Run, **rest: Any) -> Job:
        recipe = run.recipe.model_dump_json()
        if recipe not in self._arrays:
            self._arrays[recipe] = arrays_name(run.recipe)
        if run.functions not in self._code:
            self._code[run.functions] = identity.of_code(user_code.read(run.functions))
        arrays, code = self._arrays[recipe], self._code[run.functions]
        labels = {"variant": case.variant, "optimizer": case.optimizer}
        return Job.model_validate(labels | {"run": run, "arrays": arrays, "code": code} | rest)


def _as_trial(run: Run, tuning: Tuning) -> Run:
    changes: dict[str, Any] = {"seed": tuning.seed, "exclusive": False, "keep": []}
    if run.metric == TRAINING_LOSS and not tuning.whole_runs:
        changes |= {"measured": False, "evaluate_every": max(1, run.steps // ROWS_PER_TRIAL)}
    return run.model_copy(update=changes)


def _as_text(row: table.Row) -> dict[str, str]:
    """study.json holds the cells as text, since JSON has no infinity."""
    cells = row.model_dump(exclude={"tuned_for"}, exclude_none=True)
    return {column: str(value) for column, value in cells.items()}


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", text)[:64]


_package_code = cache(digests.of_code)
