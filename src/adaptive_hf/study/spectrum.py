"""Train the paper's HF runs again, and measure the spectrum of G along the way."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptive_hf.study.plan.jobs import Job
from adaptive_hf.study.run import user_code

if TYPE_CHECKING:
    from adaptive_hf.optim.operator import Curvature

DATASET, OPTIMIZERS = "cifar10", ("hf", "hf_adam")
SHARES_OF_THE_RUN = (0.01, 0.1, 1)
EIGENVALUES, PROBES = 100, 4
COLUMNS = ["dataset", "optimizer", "step", "damping", "left", "left_error", "rank", "eigenvalue"]


def chosen(jobs: list[Job]) -> list[Job]:
    return [job for job in jobs if job.labels["dataset"] == DATASET and job.optimizer in OPTIMIZERS]


def along_training(job: Job, arrays: Path) -> Iterator[dict[str, Any]]:
    """Yield a row for each leading eigenvalue, at a few steps of the job's first seed."""
    from adaptive_hf.study.run import sessions  # planning needs no TensorFlow

    run = job.runs[0]
    measured = {max(1, round(share * run.steps)) for share in SHARES_OF_THE_RUN}
    with sessions.session_for(run, arrays, user_code.read(run.functions)) as session:
        session.start(run)
        for step in range(run.steps):
            g = session.curvature(run, step) if step + 1 in measured else None
            damping = session.step(run, step)["damping"]
            if g:
                left, error = directions_left(g, damping)
                facts = {"step": step + 1, "damping": damping, "left": left, "left_error": error}
                for rank, value in enumerate(g.eigenpairs(min(EIGENVALUES, g.shape[0]))[0], 1):
                    yield job.labels | facts | {"rank": rank, "eigenvalue": float(value)}


def directions_left(g: Curvature, damping: float) -> tuple[float, float]:
    """Estimate the trace of (G + λI)⁻¹G by random signs, and its standard error.

    An eigenvalue e adds e / (e + λ): the share of Newton's step that the damping leaves it.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    damped = LinearOperator(g.shape, lambda v: g @ v + damping * v, dtype=g.dtype)
    signs = np.random.default_rng(0).choice([-1, 1], (PROBES, g.shape[0])).astype(g.dtype)
    forms = [z @ cg(damped, g @ z, rtol=1e-4)[0] for z in signs]
    return float(np.mean(forms)), float(np.std(forms, ddof=1) / np.sqrt(PROBES))
