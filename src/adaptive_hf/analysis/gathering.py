"""Gather the jobs' records into a study's tables, and check such tables."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from adaptive_hf.analysis import claims, ranking, results, tables
from adaptive_hf.analysis.records import Job
from adaptive_hf.errors import StudyError
from adaptive_hf.study import digests
from adaptive_hf.study.files import write_json
from adaptive_hf.study.run.store import FORMAT_VERSION

# Every curves.csv has these columns, in this order. A task's other metrics follow them.
CURVE_COLUMNS = [
    *("dataset", "optimizer", "seed", "step", "train_seconds", "train_loss", "test_loss"),
    *("test_accuracy", "batch_loss", "damping", "rho", "step_size", "cg_iterations"),
    *("guard_interventions", "diverged", "variant", "device", "target"),
]

Json = dict[str, Any]


def gather(plan: Json, outcomes: list[Json], folder: Path) -> None:
    """Write curves.csv, study.json, ranking.csv and claims.csv."""
    tables.write(_curves(outcomes), folder / "curves.csv")
    digest = digests.of_files([folder / "curves.csv"])
    write_json(folder / "study.json", _study(plan, outcomes) | {"curves_digest": digest})
    # The rest comes from the rounded table, so that its readers get the very same numbers.
    written = results.load(folder)
    tables.write(ranking.rank(written), folder / "ranking.csv")
    tables.write(claims.judge(written), folder / "claims.csv")


def check(folder: Path) -> None:
    """Raise unless curves.csv is as it was written, and gives the other tables."""
    committed = results.load(folder)
    if digests.of_files([folder / "curves.csv"]) != committed.study.curves_digest:
        raise StudyError(f"{folder / 'curves.csv'} has changed since its study wrote it.")
    for path, compute in {
        folder / "claims.csv": claims.judge,
        folder / "ranking.csv": ranking.rank,
    }.items():
        if compute is ranking.rank and not path.exists():  # format 1 had no ranking
            continue
        try:
            pd.testing.assert_frame_equal(
                tables.read(path), compute(committed), check_dtype=False, rtol=1e-7
            )
        except AssertionError as error:
            raise StudyError(f"{path} does not follow from the curves: {error}") from None


def _curves(outcomes: list[Json]) -> pd.DataFrame:
    table = pd.DataFrame(
        outcome["labels"]
        | {"seed": seed, "diverged": record["diverged"], "device": record["machine"]["device"]}
        | {"target": outcome["job"]["run"].get("target")}
        | row
        for outcome in outcomes
        for seed, record in zip(outcome["job"]["seeds"], outcome["records"], strict=True)
        for row in record["curve"]
    )
    columns = list(dict.fromkeys([*CURVE_COLUMNS, *table]))
    if "test_accuracy" not in table:
        columns.remove("test_accuracy")
    return table.reindex(columns=columns)


def _study(plan: Json, outcomes: list[Json]) -> Json:
    data: Json = {}
    jobs = []
    for outcome in outcomes:
        job = outcome["job"] | {
            key: outcome[key] for key in ("labels", "metrics") if key in outcome
        }
        if data.setdefault(outcome["labels"]["dataset"], outcome["data"]) != outcome["data"]:
            job["data"] = outcome["data"]
        if routes := [record["route"] for record in outcome["records"] if "route" in record]:
            job["routes"] = _distinct(routes)
        jobs.append(job)
    return {
        "format_version": FORMAT_VERSION,
        "name": plan["name"],
        "title": plan["title"],
        "baseline": plan.get("baseline") or results.usual_baseline([Job(**job) for job in jobs]),
        "data": data,
        "machines": _distinct([record["machine"] for it in outcomes for record in it["records"]]),
        "jobs": jobs,
        "trials": plan["trials"],
        "borrowed": plan.get("borrowed", []),
    }


def _distinct(records: list[Json]) -> list[Json]:
    return list({json.dumps(record): record for record in records}.values())
