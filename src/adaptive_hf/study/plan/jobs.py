"""Turn a study into jobs, each named by a digest of all that its result depends on."""

import re
from collections.abc import Iterator
from pathlib import Path

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data, digests
from adaptive_hf.study.files import read_rows
from adaptive_hf.study.run import identity
from adaptive_hf.study.spec.schema import Experiment, Run, Strict, Tuning
from adaptive_hf.study.spec.study_file import DEFAULT_VARIANT, Study


class Job(Strict):
    """One optimizer on one data set. Its seeds share a process, which imports and compiles once."""

    variant: str
    optimizer: str
    run: Run
    seeds: list[int]
    tuning: Tuning | None = None
    first_trial: dict[str, float] | None = None

    @property
    def labels(self) -> dict[str, str]:
        return {
            "variant": self.variant,
            "dataset": data.Recipe(source=self.run.dataset).name,
            "optimizer": self.optimizer,
        }

    @property
    def runs(self) -> list[Run]:
        return [self.run.model_copy(update={"seed": seed}) for seed in self.seeds]

    @property
    def name(self) -> str:
        search = self.tuning and [
            self.tuning.model_dump(),
            self.first_trial,
            digests.of_files(TUNING_CODE),
        ]
        run = identity.of_run(self.run, data_name(self.run.dataset))
        labels = "-".join(map(_slug, self.labels.values())).removeprefix(f"{DEFAULT_VARIANT}-")
        return f"{labels}-{digests.digest(run, self.seeds, search, self.labels)}"


ROWS_PER_TRIAL = 40
TUNING_CODE = digests.code("study/tuning", "study/curves")
DATA_CODE = digests.code("study/data")


def data_name(source: str) -> str:
    recipe = data.Recipe(source=source)
    files = DATA_CODE + ([recipe.file] if recipe.file else [])
    origin = None if recipe.file else source
    return f"{_slug(recipe.name)}-{digests.digest(origin, digests.of_files(files))}"


def training_jobs(study: Study) -> list[Job]:
    return [
        _tuned(job, list(job.run.optimizer.ranges), study, study.lineage) for job, _ in _jobs(study)
    ]


def tuning_jobs(study: Study) -> list[Job]:
    jobs = []
    for job, experiment in _jobs(study):
        tuning, keys = experiment.tuning, list(job.run.optimizer.ranges)
        if keys:
            inherited = keys[tuning.dimensions or len(keys) :]
            run = _tuned(job, inherited, study, study.lineage[1:]).run
            trial = {"seed": tuning.seed, "exclusive": False}
            if not tuning.whole_runs:
                trial |= {"measured": False, "evaluate_every": max(1, run.steps // ROWS_PER_TRIAL)}
            search = {"run": run.model_copy(update=trial), "seeds": [tuning.seed], "tuning": tuning}
            if run.target:
                search["first_trial"] = _winners(job, keys, study.lineage[1:]) or None
            jobs.append(job.model_copy(update=search))
    if not jobs:
        raise StudyError(f"{study.lineage[0]}: nothing reads {{search: [low, high]}}.")
    return jobs


def tuned_table(study_file: Path) -> Path:
    return study_file.parent / "tuned" / f"{study_file.stem}.csv"


def _jobs(study: Study) -> Iterator[tuple[Job, Experiment]]:
    for variant, experiment in study.variants.items():
        shared = experiment.model_dump(include=set(Run.model_fields))
        for dataset in experiment.datasets:
            for name, optimizer in experiment.optimizers.items():
                if optimizer.direction == "hf":
                    common = {
                        key: v
                        for key, v in experiment.hessian_free
                        if key not in optimizer.settings
                    }
                    optimizer = optimizer.model_copy(update=common)
                own = optimizer.model_dump(include=set(shared), exclude_none=True)
                target = experiment.targets[dataset] if experiment.targets else None
                run = Run(
                    **shared | own,
                    dataset=dataset,
                    optimizer=optimizer,
                    seed=0,
                    target=target,
                    exclusive=target is not None,
                )
                yield (
                    Job(variant=variant, optimizer=name, run=run, seeds=experiment.seeds),
                    experiment,
                )


def _tuned(job: Job, keys: list[str], study: Study, lineage: list[Path]) -> Job:
    """Replace the ranges of `keys` by their winners."""
    values = _winners(job, keys, lineage)
    if untuned := [key for key in keys if key not in values]:
        raise StudyError(
            f"{study.lineage[0]}: optimizers.{job.optimizer}.{untuned[0]} has not been tuned on "
            f"{job.run.dataset}. Run `snakemake --cores all tune_{study.name}`, or give a number."
        )
    return job.model_copy(update={"run": job.run.with_settings(values)})


def _winners(job: Job, keys: list[str], lineage: list[Path]) -> dict[str, float]:
    """Take each setting from the nearest study in the lineage that tuned it."""
    winners = [
        row
        for file in lineage
        for variant in (job.variant, DEFAULT_VARIANT)
        for row in read_rows(tuned_table(file))
        if row.get("winner", "").lower() == "true"
        and (job.labels | {"variant": variant}).items() <= row.items()
    ]
    return {key: float(row[key]) for row in reversed(winners) for key in keys if key in row}


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", text)[:64]
