"""What the Snakemake rules ask about the studies in a folder. A study is read only when needed."""

import re
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from adaptive_hf.errors import StudyError
from adaptive_hf.study import digests
from adaptive_hf.study.data.sources import tfds_directory
from adaptive_hf.study.files import read_rows, write_json
from adaptive_hf.study.plan import jobs as plan
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.spec.schema import NAME

CONFIG, RESULTS, REFERENCE = Path("config"), Path("results"), Path("report/reference")
LECTURE_TABLES = ("zigzag", "ratios", "conditioning", "saddle", "boosting", "regression")
RESERVED = ("all", "data", "store", "opening", "figures", "reference", "verify", "lecture")
CHANGED = "A study or the code has changed since this command began; run it again."


def names() -> list[str]:
    return sorted(path.stem for path in CONFIG.glob("*.yaml") if _is_study(path))


def targets(rules: Collection[str]) -> list[str]:
    """Return the studies that can be targets beside these rules, and say which files cannot."""
    usable = [name for name in names() if name not in rules]
    for path in sorted(CONFIG.glob("[!.]*.y*ml")):
        if path.suffix != ".yaml" or path.stem not in usable:
            print(
                f"Ignoring {path}: a study's file is NAME.yaml, where NAME has only letters, "
                "digits, _ and -, and is not taken by the workflow.",
                file=sys.stderr,
            )
    return usable


def _is_study(path: Path) -> bool:
    taken = path.stem in RESERVED or path.stem.startswith("tune_")
    return bool(re.fullmatch(NAME, path.stem)) and not taken


@cache
def study(name: str) -> study_file.Study:
    return study_file.load(CONFIG / f"{name}.yaml")


@cache
def jobs(name: str, stage: str) -> dict[str, plan.Job]:
    """`stage` is "runs" or "trials"."""
    listed = {"runs": plan.training_jobs, "trials": plan.tuning_jobs}[stage](study(name))
    return {job.name: job for job in listed}


def job(name: str, stage: str, job_name: str) -> plan.Job:
    if job_name not in jobs(name, stage):
        raise StudyError(CHANGED)
    return jobs(name, stage)[job_name]


def outputs(name: str, stage: str) -> list[str]:
    return [f"{RESULTS}/{name}/{stage}/{job_name}.json" for job_name in jobs(name, stage)]


def arrays(source: str) -> str:
    return f"{RESULTS}/data/{plan.data_name(source)}.npz"


def source(data_name: str) -> str:
    """Find the data set behind a file's name, which is all that a cluster job knows."""
    for name in names():
        with suppress(StudyError):  # that study's own target reports it
            for experiment in study(name).variants.values():
                for dataset in experiment.datasets:
                    if plan.data_name(dataset) == data_name:
                        return dataset
    raise StudyError(CHANGED)


def verifiable() -> dict[str, str]:
    """Map to its study each data set that is at hand: the demo's, and the prepared real ones."""
    tfds = tfds_directory()
    return {
        job.run.dataset: name
        for name in ("demo", "paper")
        for job in jobs(name, "runs").values()
        if name == "demo"
        or Path(arrays(job.run.dataset)).exists()
        or any(tfds.glob(f"{job.run.dataset}/*/dataset_info.json"))
    }


def unverifiable() -> list[str]:
    datasets = {job.run.dataset for job in jobs("paper", "runs").values()}
    return sorted(datasets - set(verifiable())) or ["none"]


def manifest(name: str) -> dict[str, Any]:
    return {
        "name": name,
        "title": study(name).title,
        "jobs": list(jobs(name, "runs")),
        "trials": read_rows(plan.tuned_table(study(name).lineage[0])),
    }


def manifest_path(name: str) -> str:
    return f"{RESULTS}/{name}/plan/{digests.digest(manifest(name))}.json"


def write_manifest(name: str, path: Path) -> None:
    """Keep only the current one, so that going back to an earlier plan also renews the tables."""
    for old in path.parent.glob("*.json"):
        old.unlink()
    write_json(path, manifest(name))


def report_tables(folder: str) -> list[str]:
    if folder == "reference":
        return sorted(
            str(path) for path in REFERENCE.rglob("*") if path.suffix in (".csv", ".json")
        )
    if folder == "lecture":
        return [f"{RESULTS}/lecture/{name}.csv" for name in LECTURE_TABLES]
    own = [f"{RESULTS}/{folder}/{name}" for name in ("curves.csv", "claims.csv", "study.json")]
    return (
        [*own, f"{RESULTS}/paper/ravine.csv", *report_tables("reference")]
        if folder == "paper"
        else own
    )


def plainly(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Let a user's mistake end Snakemake with its message alone."""

    def checked(wildcards: Any) -> Any:
        try:
            return function(wildcards)
        except StudyError as error:
            print(f"error: {error}", file=sys.stderr)
            raise SystemExit(1) from None

    return checked
