"""What the rules that train run: `python -m adaptive_hf.study.jobs COMMAND ARGUMENTS...`."""

from pathlib import Path

from adaptive_hf.command import run_command
from adaptive_hf.study import data, devices, training
from adaptive_hf.study.files import write_json
from adaptive_hf.study.plan import Job


def prepare(source: str, arrays: str) -> None:
    with devices.claim("cpu"):
        data.prepare(source, Path(arrays))


def train(description: str, arrays: str, store: str, device: str, output: str) -> None:
    job = Job.model_validate_json(description)
    with devices.claim(device):
        records = [training.train(run, Path(arrays), Path(store)) for run in job.runs]
    content = {"job": job.model_dump(exclude_none=True), "data": data.summary(Path(arrays))}
    write_json(Path(output), content | {"labels": job.labels, "records": records})


def tune(description: str, arrays: str, store: str, device: str, output: str) -> None:
    from adaptive_hf.study import tuning  # SciPy is slow to import

    job = Job.model_validate_json(description)
    assert job.tuning is not None
    with devices.claim(device):
        trials = tuning.tune(job.run, job.tuning, Path(arrays), Path(store))
    write_json(Path(output), [job.labels | trial for trial in trials])


if __name__ == "__main__":
    run_command(prepare, train, tune)
