"""Small studies, run inside the test's process as the rules would run them."""

import json
from pathlib import Path

import numpy as np

from adaptive_hf.study import data, work
from adaptive_hf.study.files import write_json
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.spec.optimizer import Optimizer
from adaptive_hf.study.spec.schema import Run
from adaptive_hf.study.tuning import table


def save_examples(path, seed=0, count=40):
    """Three classes that depend on six features of an awkward scale."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 6))
    np.savez(path, x=5 + 100 * x, y=x[:, :3].argmax(axis=1))
    return str(path)


def prepared(folder, run):
    data.prepare(run.recipe, folder / "arrays.npz")
    return folder / "arrays.npz"


def new_run(optimizer, **changes):
    usual = {"dataset": "mine.npz", "batch_size": 8, "steps": 10, "evaluate_every": 3, "seed": 0}
    return Run(optimizer=Optimizer(**optimizer), **usual | changes)


def losses(record):
    return [row | {"train_seconds": 0} for row in record["curve"]]


def load(text, name="mine"):
    """Write a study into the current folder, and read it."""
    Path(f"{name}.yaml").write_bytes(text.encode())
    return study_file.load(Path(f"{name}.yaml"))


def carry_out(job, results=Path("results")):
    """Return a job's result. Like Snakemake, trust any file that has the job's name."""
    arrays, output = results / "links" / f"{job.arrays}.npz", results / f"{job.name}.json"
    if not output.exists():
        work.prepare(job.run.recipe, results / "data", arrays)
        write_json(
            output, (work.tune if job.tuning else work.train)(job, arrays, results / "store")
        )
    return json.loads(output.read_text())


def tune(study):
    trials = [trial for job in jobs.tuning_jobs(study) for trial in carry_out(job)]
    table.write(trials, table.path_for(study.path))
    return trials
