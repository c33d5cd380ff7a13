"""What the rules run: `python -m adaptive_hf.pipeline COMMAND ARGUMENTS...`.

A command imports pandas only if it needs it, since that is much of a small job's time.
"""

import json
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from adaptive_hf.command import run_command
from adaptive_hf.pipeline import reference
from adaptive_hf.pipeline.layout import RESULTS, SHARED_DATA, STORE, Project
from adaptive_hf.study import data, spectrum, work
from adaptive_hf.study.files import write_json
from adaptive_hf.study.plan.jobs import Job
from adaptive_hf.study.run import devices
from adaptive_hf.study.tuning import table


def prepare(recipe: str, link: Path) -> None:
    with devices.claim("cpu"):
        work.prepare(data.Recipe.model_validate_json(recipe), SHARED_DATA, link)


def train(description: str, arrays: Path, device: str, output: Path) -> None:
    job = Job.model_validate_json(description)
    with devices.claim(device, job.run.exclusive):
        carry_out = work.tune if job.tuning else work.train
        write_json(output, carry_out(job, arrays, STORE))


def gather_trials(output: Path, kept: Path, *results: Path) -> None:
    trials = [trial for result in results for trial in json.loads(result.read_text())]
    for path in (output, kept):
        table.write(trials, path)
    print(f"{len(trials)} trials are in {kept}")


def measure_spectrum(description: str, arrays: Path, output: Path) -> None:
    with devices.claim("cpu"):
        write_json(
            output, list(spectrum.along_training(Job.model_validate_json(description), arrays))
        )


def gather_spectra(output: Path, *results: Path) -> None:
    import pandas as pd

    from adaptive_hf.analysis import tables

    rows = [row for result in results for row in json.loads(result.read_text())]
    tables.write(pd.DataFrame(rows, columns=spectrum.COLUMNS), output)


def copy_models(folder: Path, *results: Path) -> None:
    work.copy_models(list(results), STORE, folder)


def verify(root: Path, cores: int, *arrays: Path) -> None:
    """Retrain the opening steps on these prepared data sets."""
    from adaptive_hf.study import verification

    project = Project(root)
    print(reference.provenance(project.reference), flush=True)
    openings = reference.openings(project)
    chosen = {name: opening for name, opening in openings.items() if opening.arrays in arrays}
    with devices.claim("cpu"), ProcessPoolExecutor(min(cores, len(chosen))) as pool:
        retrained = {
            name: pool.submit(verification.opening, opening.jobs, opening.arrays)
            for name, opening in chosen.items()
        }
        for name, steps in retrained.items():
            print(verification.compare(steps.result(), name, project.reference), flush=True)
    if skipped := [name for name in openings if name not in chosen]:
        print(f"Not retrained, because they are not prepared here: {', '.join(skipped)}")


def record_opening(root: Path, dataset: str, output: Path) -> None:
    from adaptive_hf.study import verification

    opening = reference.openings(Project(root))[dataset]
    with devices.claim("cpu"):
        verification.record(verification.opening(opening.jobs, opening.arrays), output)


def renew_reference(root: Path) -> None:
    reference.renew(RESULTS, Project(root).reference)


if __name__ == "__main__":
    for_studies = (prepare, train, gather_trials, measure_spectrum, gather_spectra, copy_models)
    run_command(*for_studies, verify, record_opening, renew_reference)
