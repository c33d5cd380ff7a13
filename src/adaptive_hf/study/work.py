"""Carry out a plan's jobs. Each refuses to file a result under a name that no longer fits it."""

import fcntl
import json
import os
import shutil
from pathlib import Path
from typing import Any

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data
from adaptive_hf.study.files import atomic_path
from adaptive_hf.study.plan.jobs import Job, arrays_name
from adaptive_hf.study.run import training
from adaptive_hf.study.run.identity import CHANGED
from adaptive_hf.study.run.store import Record, Slot
from adaptive_hf.study.spec.schema import Run
from adaptive_hf.study.tuning import purpose


def prepare(recipe: data.Recipe, shared: Path, link: Path) -> None:
    """Prepare a data set once for all studies, and give this one a link to it."""
    arrays = shared / link.name
    shared.mkdir(parents=True, exist_ok=True)
    with (shared / f".{link.stem}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not arrays.exists():
            with atomic_path(arrays) as partial:
                _confirm(arrays_name(recipe) == link.stem)
                data.prepare(recipe, partial)
                _confirm(arrays_name(recipe) == link.stem)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(os.path.relpath(arrays.resolve(), link.parent.resolve()))


def train(job: Job, arrays: Path, store: Path) -> dict[str, Any]:
    records = [_train(job, run, arrays, store) for run in job.runs]
    return {
        "job": job.model_dump(exclude_none=True),
        "labels": job.labels,
        "data": data.summary(arrays),
        "metrics": records[0]["metrics"],
        "records": records,
    }


def tune(job: Job, arrays: Path, store: Path) -> list[dict[str, Any]]:
    """Return the job's rows of the table of trials."""
    from adaptive_hf.study.tuning import trials  # SciPy is slow to import

    assert job.tuning is not None
    tuned_for = purpose.of(job.run, data.summary(arrays)["fingerprints"])
    slots = set()

    def train_trial(run: Run, steps: int) -> Record:
        record = _train(job, run, arrays, store, until=steps)
        slots.add(Slot(store, record["identity"]))
        return record

    rows = trials.tune(job.run, job.tuning, train_trial, job.first_trial)
    for slot in slots:
        slot.path.unlink(missing_ok=True)
    return [job.labels | row | ({"tuned_for": tuned_for} if row["winner"] else {}) for row in rows]


def copy_models(results: list[Path], store: Path, folder: Path) -> None:
    """Give the kept models of these jobs names that say what they are."""
    folder.mkdir(parents=True, exist_ok=True)
    for result in results:
        content = json.loads(result.read_text())
        job = Job.model_validate(content["job"])
        for seed, record in zip(job.seeds, content["records"], strict=True):
            for which in job.run.keep:
                kept = Slot(store, record["identity"]).model(which)
                if not kept.exists():
                    raise StudyError(f"{kept} is gone. Delete {result} to train it again.")
                shutil.copyfile(kept, folder / f"{job.title}-seed{seed}-{which}.keras")


def _train(job: Job, run: Run, arrays: Path, store: Path, until: int | None = None) -> Record:
    record = training.train(run, arrays, store, until)
    _confirm(record["code"] == job.code)
    return record


def _confirm(unchanged: bool) -> None:
    if not unchanged:
        raise StudyError(CHANGED)
