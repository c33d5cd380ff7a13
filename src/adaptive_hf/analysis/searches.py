"""The tuning trials behind a study's settings."""

from typing import NamedTuple

import pandas as pd

from adaptive_hf.analysis.results import Panel, Results


class Search(NamedTuple):
    """One optimizer's trials on one panel. Both tables have a row for each trial."""

    panel: Panel
    optimizer: str
    outcomes: pd.DataFrame  # steps, score, winner
    settings: pd.DataFrame

    @property
    def at_edge(self) -> list[str]:
        """The settings whose winner is the least or the greatest value tried."""
        winner = self.settings[self.outcomes.winner].iloc[0]
        return [
            key for key, tried in self.settings.items() if winner[key] in (tried.min(), tried.max())
        ]


def searches(results: Results) -> list[Search]:
    """Leave out trials that have no scores, or whose winner the study does not use."""
    found = []
    for panel in results.panels:
        for name, job in panel.jobs.items():
            trials = [trial for trial in results.study.trials if trial.labels == job.labels]
            outcomes = pd.DataFrame(
                it.model_dump(include={"steps", "score", "winner"}) for it in trials
            )
            tried = pd.DataFrame([trial.model_extra for trial in trials])
            settings = tried[[key for key in tried if key in job.optimizer.settings]].astype(float)
            if settings.empty or not outcomes.winner.any() or outcomes.score.isna().all():
                continue
            winner = settings[outcomes.winner].iloc[0]
            if any(job.optimizer.settings[key] == value for key, value in winner.items()):
                found.append(Search(panel, name, outcomes, settings))
    return found
