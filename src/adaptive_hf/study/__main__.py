"""What the rules that train run: `python -m adaptive_hf.study COMMAND ARGUMENTS...`."""

from pathlib import Path
from typing import Any

from adaptive_hf.command import run_command
from adaptive_hf.study import data, verification
from adaptive_hf.study.files import write_json
from adaptive_hf.study.plan import workflow
from adaptive_hf.study.plan.jobs import Job
from adaptive_hf.study.run import devices, training


def prepare(source: str, arrays: str) -> None:
    with devices.claim("cpu"):
        data.prepare(source, Path(arrays))


def train(description: str, arrays: str, store: str, device: str, output: str) -> None:
    job = Job.model_validate_json(description)
    with devices.claim(device, job.run.exclusive):
        work = _tune if job.tuning else _train
        write_json(Path(output), work(job, Path(arrays), Path(store)))


def _train(job: Job, arrays: Path, store: Path) -> dict[str, Any]:
    return {
        "job": job.model_dump(exclude_none=True),
        "labels": job.labels,
        "data": data.summary(arrays),
        "records": [training.train(run, arrays, store) for run in job.runs],
    }


def _tune(job: Job, arrays: Path, store: Path) -> list[dict[str, Any]]:
    from adaptive_hf.study.tuning import search as tuning  # SciPy is slow to import

    return [job.labels | trial for trial in tuning.tune(job, arrays, store)]


def write_plan(study: str, output: str) -> None:
    workflow.write_manifest(study, Path(output))


def verify(study: str, dataset: str, arrays: str, reference: str) -> None:
    print(verification.compare(_opening(study, dataset, arrays), dataset, Path(reference)))


def record_opening(study: str, dataset: str, arrays: str, output: str) -> None:
    verification.record(_opening(study, dataset, arrays), Path(output))


def _opening(study: str, dataset: str, arrays: str) -> list[verification.Row]:
    jobs = [job for job in workflow.jobs(study, "runs").values() if job.run.dataset == dataset]
    with devices.claim("cpu"):
        return list(verification.opening(jobs, Path(arrays)))


if __name__ == "__main__":
    run_command(prepare, train, write_plan, verify, record_opening)
