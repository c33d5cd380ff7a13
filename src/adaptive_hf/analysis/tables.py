"""Gather the jobs' records into tidy tables."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from adaptive_hf.analysis import claims
from adaptive_hf.study import StudyError, digests
from adaptive_hf.study.files import write_json, write_text
from adaptive_hf.study.run.store import FORMAT_VERSION, check_format

PANEL = ["variant", "dataset"]
LABELS = [*PANEL, "optimizer"]
TRIAL_OUTCOMES = ["round", "steps", "score", "winner", "arrival"]
CURVE_COLUMNS = [
    *("dataset", "optimizer", "seed", "step", "train_seconds", "train_loss", "test_loss"),
    *("test_accuracy", "batch_loss", "damping", "rho", "step_size", "cg_iterations"),
    *("guard_interventions", "diverged", "variant", "device", "target"),
]


def gather(plan: dict[str, Any], results: list[Path], folder: Path) -> None:
    """Write curves.csv, claims.csv and study.json."""
    jobs = [json.loads(path.read_text()) for path in results]
    runs = [
        (job, *run) for job in jobs for run in zip(job["job"]["seeds"], job["records"], strict=True)
    ]
    rows = [
        job["labels"]
        | {"seed": seed, "diverged": record["diverged"], "device": record["machine"]["device"]}
        | {"target": job["job"]["run"].get("target")}
        | row
        for job, seed, record in runs
        for row in record["curve"]
    ]
    write(pd.DataFrame(rows, columns=CURVE_COLUMNS), folder / "curves.csv")
    # Verdicts come from the rounded table, so that its readers get the very same ones.
    write(claims.judge(read(folder / "curves.csv")), folder / "claims.csv")
    machines = {json.dumps(record["machine"]): record["machine"] for _, _, record in runs}
    study = {
        "format_version": FORMAT_VERSION,
        "name": plan["name"],
        "title": plan["title"],
        "data": {job["labels"]["dataset"]: job["data"] for job in jobs},
        "machines": list(machines.values()),
        "jobs": [job["job"] | {"labels": job["labels"]} for job in jobs],
        "trials": plan["trials"],
        "curves_digest": digests.of_files([folder / "curves.csv"]),
    }
    write_json(folder / "study.json", study)


def check(folder: Path) -> None:
    """Raise unless curves.csv is as it was written and gives claims.csv."""
    if digests.of_files([folder / "curves.csv"]) != read_study(folder)["curves_digest"]:
        raise StudyError(f"{folder / 'curves.csv'} has changed since its study wrote it.")
    recomputed = claims.judge(read(folder / "curves.csv"))
    try:
        committed = read(folder / "claims.csv").astype({"claim": "Int64"})
        pd.testing.assert_frame_equal(committed, recomputed, check_dtype=False, rtol=1e-7)
    except AssertionError as error:
        raise StudyError(
            f"{folder / 'claims.csv'} does not follow from the curves: {error}"
        ) from None


def gather_trials(results: list[Path], table: Path) -> None:
    write(pd.DataFrame([row for path in results for row in json.loads(path.read_text())]), table)


def write(table: pd.DataFrame, path: Path) -> None:
    write_text(path, table.to_csv(index=False, float_format="%.9g", lineterminator="\n"))


def read(path: Path) -> pd.DataFrame:
    # A data set or a variant may be called "NA", or "2024".
    return pd.read_csv(
        path, dtype=dict.fromkeys(LABELS, str), keep_default_na=False, na_values=[""]
    )


def trial_settings(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.drop(columns=[*LABELS, *TRIAL_OUTCOMES], errors="ignore").astype(float)


def read_study(folder: Path) -> dict[str, Any]:
    study = json.loads((folder / "study.json").read_text())
    check_format(study, folder / "study.json")
    return study
