"""Where each optimizer's runs ended."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from adaptive_hf.analysis.results import Panel
from adaptive_hf.analysis.statistics import final_log_loss, log_spread


class Outcome(NamedTuple):
    """Means over seeds. NaN stands for what does not apply."""

    optimizer: str
    seeds: int
    diverged: int
    final_loss: float
    final_losses: pd.Series  # by seed
    spread: float
    last: pd.Series  # every metric, as last measured
    seconds: float
    guard_interventions: float  # over all seeds


def outcomes(panel: Panel) -> list[Outcome]:
    log_losses, log_spreads = panel.scores(final_log_loss), panel.scores(log_spread)
    if (panel.curves.train_loss < 0).any():  # both scores need a logarithm
        log_losses = log_spreads = log_losses * np.nan
    found = []
    for name, runs in panel.curves.groupby("optimizer", sort=False):
        ends = runs.groupby("seed").tail(1)
        outcome = Outcome(
            optimizer=name,
            seeds=len(ends),
            diverged=int(ends.diverged.sum()),
            final_loss=np.exp(log_losses[name].mean()),
            final_losses=np.exp(log_losses[name]),
            spread=np.exp(log_spreads[name].mean()),
            last=runs.groupby("seed")[list(panel.metrics)].last().mean(),
            seconds=ends.train_seconds.mean(),
            guard_interventions=ends.guard_interventions.sum(min_count=1),
        )
        found.append(outcome)
    return found
