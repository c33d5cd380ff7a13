"""Train one run, going on from its checkpoint if it has one."""

import logging
import math
import os
import time
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from adaptive_hf.study import data, identity, machine
from adaptive_hf.study.schema import Run
from adaptive_hf.study.store import Record, Slot

if TYPE_CHECKING:
    from adaptive_hf.study.session import Session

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
    if record["diverged"] or (curve and curve[-1]["step"] >= until):
        return record

    from adaptive_hf.study.session import device_name, session_for  # stored runs need no TensorFlow

    record["machine"] = machine.describe(device_name())
    session = session_for(run, arrays)
    session.state = state or session.initial_state(run)
    record["compile_seconds"] = session.compile_seconds
    if curve:
        log.info("%s: resuming at step %d", label, curve[-1]["step"])
    else:
        log.info("%s: starting", label)
        curve.append(
            {"step": 0, "train_seconds": 0.0} | (session.evaluate() if run.measured else {})
        )

    saved = time.monotonic()
    while not record["diverged"] and curve[-1]["step"] < until:
        row, interventions = _advance(session, run, curve[-1])
        loss = row.get("train_loss", row["batch_loss"])
        record["diverged"] = not loss < BLOW_UP * curve[0].get("train_loss", math.inf)
        record["guard"] += interventions
        curve.append(row)
        for step in interventions:
            log.info("%s: the guard shortened or undid step %d", label, step)
        if time.monotonic() - saved >= float(os.environ.get("ADAPTIVE_HF_CHECKPOINT_SECONDS", 20)):
            slot.save(record, session.state)
            saved = time.monotonic()
            log.info("%s: step %d of %d, loss %.4g", label, row["step"], run.steps, loss)

    finished = record["diverged"] or curve[-1]["step"] == run.steps
    slot.save(record, [] if finished else session.state)
    outcome = "diverged" if record["diverged"] else f"loss {loss:.4g}"
    log.info("%s: %s at step %d", label, outcome, curve[-1]["step"])
    return record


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
    if run.optimizer.second_order:
        row["guard_interventions"] = int(counts[-1])
    if len(logs) < len(steps):
        return row | {"batch_loss": math.nan}, interventions
    row["batch_loss"] = fmean(it["loss"] for it in logs)
    if run.optimizer.second_order:
        row["damping"] = logs[-1]["damping"]
        row |= {name: fmean(it[name] for it in logs) for name in AVERAGED}
    return row | (session.evaluate() if run.measured else {}), interventions
