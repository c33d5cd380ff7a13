"""A study's results, as panels: the runs that share a variant and a data set, and so compare."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from adaptive_hf.analysis import tables
from adaptive_hf.analysis.records import Data, Job, Role, Study
from adaptive_hf.study.run.store import check_format


class Metric(NamedTuple):
    split: str
    name: str
    direction: str  # "min" or "max"

    @property
    def column(self) -> str:
        return f"{self.split}_{self.name}"


@dataclass(frozen=True)
class Panel:
    variant: str
    dataset: str
    data: Data
    jobs: dict[str, Job]  # by the optimizer's name, in the study's order
    curves: pd.DataFrame
    baseline: str

    @property
    def labels(self) -> dict[str, str]:
        return {"variant": self.variant, "dataset": self.dataset}

    @property
    def target(self) -> float | None:
        """What ends a run, in a race."""
        return self.jobs[self.baseline].run.target

    @cached_property
    def metrics(self) -> dict[str, Metric]:
        """What the curves measure, by column."""
        directions = {"loss": "min"} | self.jobs[self.baseline].metrics
        possible = [Metric(split, *it) for split in self.data.examples for it in directions.items()]
        measured = self.curves.dropna(axis="columns", how="all")
        return {metric.column: metric for metric in possible if metric.column in measured}

    @property
    def deciding(self) -> Metric:
        """The metric that tuning, a race and the ranking go by."""
        return self.metrics[self.jobs[self.baseline].run.metric]

    @cached_property
    def runs(self) -> dict[str, dict[int, pd.DataFrame]]:
        """Each optimizer's curve on each seed."""
        grouped = dict(list(self.curves.groupby(["optimizer", "seed"])))
        return {
            name: {seed: grouped[name, seed] for seed in job.seeds}
            for name, job in self.jobs.items()
        }

    def scores(self, score: Callable[[pd.DataFrame], float]) -> pd.DataFrame:
        """One score per run: a row for each seed, a column for each optimizer."""
        return pd.DataFrame(
            {
                name: {seed: score(curve) for seed, curve in curves.items()}
                for name, curves in self.runs.items()
            }
        )

    def playing(self, *roles: Role) -> list[str]:
        return [
            name for role in roles for name, job in self.jobs.items() if job.optimizer.role == role
        ]


@dataclass(frozen=True)
class Results:
    study: Study
    curves: pd.DataFrame

    @cached_property
    def panels(self) -> list[Panel]:
        groups: dict[tuple[str, str], dict[str, Job]] = {}
        for job in self.study.jobs:
            groups.setdefault(job.labels[:2], {})[job.name] = job
        curves = dict(list(self.curves.groupby(tables.PANEL)))
        return [self._panel(*key, jobs, curves[key]) for key, jobs in groups.items()]

    def panel(self, variant: str, dataset: str) -> Panel:
        return next(it for it in self.panels if (it.variant, it.dataset) == (variant, dataset))

    def _panel(
        self, variant: str, dataset: str, jobs: dict[str, Job], curves: pd.DataFrame
    ) -> Panel:
        named = self.study.baseline
        baseline = named if named in jobs else usual_baseline(list(jobs.values()))
        data = jobs[baseline].data or self.study.data[dataset]
        return Panel(variant, dataset, data, jobs, curves, baseline)


def usual_baseline(jobs: list[Job]) -> str:
    """The first Adam, or else the first optimizer."""
    return next((job for job in jobs if job.optimizer.method == "adam"), jobs[0]).name


def load(folder: Path) -> Results:
    content = json.loads((folder / "study.json").read_text())
    check_format(content, folder / "study.json")
    return Results(Study.model_validate(content), tables.read(folder / "curves.csv"))
