"""What the Snakemake rules ask about the studies in a folder. A study is read only when needed."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from adaptive_hf.study import StudyError, config, identity, plan
from adaptive_hf.study.files import write_json
from adaptive_hf.study.schema import NAME

CONFIG, RESULTS = Path("config"), Path("results")
RESERVED = ("all", "data", "store", "figures", "reference", "verify", "lecture")


def names() -> list[str]:
    found = sorted(path.stem for path in CONFIG.glob("*.yaml") if not path.name.startswith("."))
    return [name for name in found if re.fullmatch(NAME, name) and name not in RESERVED]


@cache
def study(name: str) -> config.Study:
    return config.load(CONFIG / f"{name}.yaml")


@cache
def jobs(name: str, stage: str) -> dict[str, plan.Job]:
    """`stage` is "runs" or "trials"."""
    listed = {"runs": plan.training_jobs, "trials": plan.tuning_jobs}[stage](study(name))
    _sources.update({plan.data_name(job.run.dataset): job.run.dataset for job in listed})
    return {job.name: job for job in listed}


def job(name: str, stage: str, job_name: str) -> plan.Job:
    if job_name not in jobs(name, stage):
        raise StudyError(
            f"The study {name} or the code has changed since this command began; run it again."
        )
    return jobs(name, stage)[job_name]


def outputs(name: str, stage: str) -> list[str]:
    return [f"{RESULTS}/{name}/{stage}/{job_name}.json" for job_name in jobs(name, stage)]


def arrays(job: plan.Job) -> str:
    return f"{RESULTS}/data/{plan.data_name(job.run.dataset)}.npz"


_sources: dict[str, str] = {}


def source(data_name: str) -> str:
    """Return the source whose arrays have this name."""
    for name in names():  # a cluster job starts afresh, knowing only its output's name
        if data_name in _sources:
            break
        try:
            for experiment in study(name).variants.values():
                _sources.update({plan.data_name(it): it for it in experiment.datasets})
        except StudyError:
            continue  # that study's own target reports it
    return _sources[data_name]


def manifest(name: str) -> dict[str, Any]:
    return {
        "name": name,
        "title": study(name).title,
        "jobs": list(jobs(name, "runs")),
        "trials": plan.trials(plan.tuned_table(study(name).lineage[0])),
    }


def manifest_path(name: str) -> str:
    return f"{RESULTS}/{name}/plan/{identity.digest(manifest(name))}.json"


def write_manifest(name: str, path: Path) -> None:
    """Keep only the current one, so that going back to an earlier plan also renews the tables."""
    for old in path.parent.glob("*.json"):
        old.unlink()
    write_json(path, manifest(name))
