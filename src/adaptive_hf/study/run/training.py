"""Train one run, going on from its checkpoint if it has one."""

import logging
import math
import os
import time
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from adaptive_hf.study import data
from adaptive_hf.study.run import identity, machine
from adaptive_hf.study.run.store import Record, Slot
from adaptive_hf.study.spec.schema import Run

if TYPE_CHECKING:
    from adaptive_hf.study.run.session import Session

BLOW_UP = 100  # a loss this many times the initial one has diverged
AVERAGED = ("rho", "step_size", "cg_iterations")

Row = dict[str, Any]
log = logging.getLogger(__name__)


def slot_for(run: Run, arrays: Path, store: Path) -> Slot:
    return Slot(store, identity.of_run(run, data.summary(arrays)))


def train(run: Run, arrays: Path, store: Path, until: int | None = None) -> Record:
    """Return the run's record, trained at least up to step `until`, by default to its end."""
    until = run.steps if until is None else until
    slot, label = (
        slot_for(run, arrays, store),
        f"{run.dataset} {run.optimizer.method} seed {run.seed}",
    )
    record, state = slot.load() or ({"curve": [], "guard": [], "diverged": False}, [])
    curve = record["curve"]
    if curve and (_finished(run, record) or curve[-1]["step"] >= until):
        return record

    from adaptive_hf.study.run.session import (  # stored runs need no TensorFlow
        device_name,
        session_for,
    )

    record["machine"] = machine.describe(device_name())
    session = session_for(run, arrays)
    session.restore(run, state or session.initial_state(run), curve[-1]["step"] if curve else 0)
    record["compile_seconds"] = session.setup_seconds
    if curve:
        log.info("%s: resuming at step %d", label, curve[-1]["step"])
    else:
        log.info("%s: starting", label)
        start = {"step": 0, "train_seconds": session.setup_seconds if run.target else 0.0}
        curve.append(start | (session.evaluate() if run.measured else {}))

    saved, interval = time.monotonic(), float(os.environ.get("ADAPTIVE_HF_CHECKPOINT_SECONDS", 20))
    while not _finished(run, record) and curve[-1]["step"] < until:
        if len(curve) > 1 and time.monotonic() - saved >= interval:
            slot.save(record, session.state)
            saved = time.monotonic()
            log.info("%s: %s of %d", label, _progress(record), run.steps)
        row, interventions = _advance(session, run, curve[-1])
        record["diverged"] = not _loss(row) < BLOW_UP * curve[0].get("train_loss", math.inf)
        record["guard"] += interventions
        curve.append(row)
        for step in interventions:
            log.info("%s: the guard shortened or undid step %d", label, step)

    slot.save(record, [] if _finished(run, record) else session.state)
    log.info("%s: %s", label, _progress(record))
    return record


def _finished(run: Run, record: Record) -> bool:
    last = record["curve"][-1]
    arrived = run.target is not None and _loss(last) <= run.target
    return record["diverged"] or arrived or last["step"] == run.steps


def _loss(row: Row) -> float:
    return row["train_loss"] if "train_loss" in row else row["batch_loss"]


def _progress(record: Record) -> str:
    last = record["curve"][-1]
    outcome = "diverged" if record["diverged"] else f"loss {_loss(last):.4g}"
    return f"{outcome} at step {last['step']}"


def _advance(session: "Session", run: Run, last: Row) -> tuple[Row, list[int]]:
    """Train up to the next evaluation. Return its row, and the steps on which the guard acted."""
    steps = range(last["step"], min(last["step"] + run.evaluate_every, run.steps))
    started, logs = time.perf_counter(), []
    try:
        for step in steps:
            logs.append(session.step(run, step))
    except FloatingPointError:
        pass  # recorded below as a loss of NaN
    row: Row = {
        "step": last["step"] + min(len(logs) + 1, len(steps)),
        "train_seconds": last["train_seconds"] + time.perf_counter() - started,
    }
    counts = [
        last.get("guard_interventions", 0),
        *(it.get("guard_interventions", 0) for it in logs),
    ]
    interventions = [steps[i] + 1 for i in range(len(logs)) if counts[i + 1] > counts[i]]
    if run.optimizer.direction != "gradient":
        row["guard_interventions"] = int(counts[-1])
    if len(logs) < len(steps):
        return row | {"batch_loss": math.nan}, interventions
    row["batch_loss"] = fmean(it["loss"] for it in logs)
    if "damping" in logs[-1]:
        row["damping"] = logs[-1]["damping"]
    row |= {name: fmean(it[name] for it in logs) for name in AVERAGED if name in logs[-1]}
    return row | (session.evaluate() if run.measured else {}), interventions
