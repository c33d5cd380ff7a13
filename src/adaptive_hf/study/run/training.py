"""Train one run, going on from its checkpoint if it has one."""

import logging
import math
import os
import time
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from adaptive_hf.study import data
from adaptive_hf.study.curves import as_loss, direction
from adaptive_hf.study.run import identity, machine, user_code
from adaptive_hf.study.run.store import Record, Slot
from adaptive_hf.study.spec.methods import OPTIONS
from adaptive_hf.study.spec.schema import Run

if TYPE_CHECKING:
    from adaptive_hf.study.run.session import Session

BLOW_UP = 100  # a loss this many times the initial one has diverged
AVERAGED = ("rho", "step_size", "cg_iterations")

Row = dict[str, Any]
log = logging.getLogger(__name__)


def train(run: Run, arrays: Path, store: Path, until: int | None = None) -> Record:
    """Return the run's record, trained at least up to step `until`, by default to its end."""
    until = run.steps if until is None else until
    users = user_code.read(run.functions)
    code = identity.of_code(users)
    slot = Slot(store, identity.of_run(run, data.summary(arrays), code))
    record, state = _stored(run, slot) or (_new_record(slot, code), [])
    if record["curve"] and (_finished(run, record) or record["curve"][-1]["step"] >= until):
        return record

    from adaptive_hf.study.run import sessions  # stored runs need no TensorFlow

    identity.confirm_training_code()
    record["machine"] = machine.describe(sessions.device_name())
    with sessions.session_for(run, arrays, users) as session:
        training = _Training(run, session, slot, record)
        if state:
            training.resume(state)
        else:
            training.begin()
        training.go_on(until)
    return record


def _new_record(slot: Slot, code: str) -> Record:
    return {"identity": slot.identity, "code": code, "curve": [], "guard": [], "diverged": False}


def _stored(run: Run, slot: Slot) -> tuple[Record, list[np.ndarray]] | None:
    """A finished run whose kept models are gone must be trained again."""
    stored = slot.load()
    if stored and _finished(run, stored[0]):
        return stored if all(slot.model(which).exists() for which in run.keep) else None
    return stored


def _finished(run: Run, record: Record) -> bool:
    last = record["curve"][-1]
    if record["diverged"] or last["step"] == run.steps:
        return True
    goal = direction(run.metric, record["metrics"])
    return run.target is not None and as_loss(last[run.metric], goal) <= as_loss(run.target, goal)


class _Training:
    """Extends a record. A checkpoint holds the session's state, and then the best weights."""

    def __init__(self, run: Run, session: Session, slot: Slot, record: Record) -> None:
        self._run, self._session, self._slot, self._record = run, session, slot, record
        self._curve: list[Row] = record["curve"]
        self._best_weights: list[np.ndarray] = []
        record["compile_seconds"] = session.setup_seconds
        record["metrics"] = session.task.directions
        record["route"] = session.route

    def begin(self) -> None:
        self._say("starting")
        self._session.start(self._run)
        seconds = 0.0 if self._run.target is None else self._session.setup_seconds
        self._append({"step": 0, "train_seconds": seconds} | self._evaluation())

    def resume(self, state: list[np.ndarray]) -> None:
        step, size = self._curve[-1]["step"], len(self._session.state)
        self._say(f"resuming at step {step}")
        self._session.start(self._run, state[:size], step)
        self._best_weights = state[size:]

    def go_on(self, until: int) -> None:
        run, record = self._run, self._record
        interval = float(os.environ.get("ADAPTIVE_HF_CHECKPOINT_SECONDS", 20))
        saved = time.monotonic()
        while not _finished(run, record) and self._curve[-1]["step"] < until:
            if len(self._curve) > 1 and time.monotonic() - saved >= interval:
                self._checkpoint()
                saved = time.monotonic()
            row = self._advance()
            ceiling = BLOW_UP * max(abs(self._curve[0].get("train_loss", math.inf)), 1)
            record["diverged"] = not -math.inf < _loss(row) < ceiling
            self._append(row)
        if _finished(run, record):
            self._finish()
        else:
            self._checkpoint()

    def _advance(self) -> Row:
        """Train up to the next evaluation, and return its row."""
        run, last = self._run, self._curve[-1]
        steps = range(last["step"], min(last["step"] + run.evaluate_every, run.steps))
        started, logs = time.perf_counter(), []
        try:
            for step in steps:
                logs.append(self._session.step(run, step))
        except FloatingPointError:
            pass  # recorded below as a loss of NaN
        row: Row = {
            "step": last["step"] + min(len(logs) + 1, len(steps)),
            "train_seconds": last["train_seconds"] + time.perf_counter() - started,
        }
        if run.optimizer.direction in OPTIONS or any("guard_interventions" in it for it in logs):
            self._note_interventions(steps, logs)
            row["guard_interventions"] = len(self._record["guard"])
        if len(logs) < len(steps):
            return row | {"batch_loss": math.nan}
        row["batch_loss"] = fmean(it["loss"] for it in logs)
        if "damping" in logs[-1]:
            row["damping"] = logs[-1]["damping"]
        row |= {name: fmean(it[name] for it in logs) for name in AVERAGED if name in logs[-1]}
        return row | self._evaluation()

    def _note_interventions(self, steps: range, logs: list[Row]) -> None:
        noted = self._record["guard"]
        for step, logged in zip(steps, logs, strict=False):
            if logged.get("guard_interventions", 0) > len(noted):
                noted.append(step + 1)
                self._say(f"the guard shortened or undid step {step + 1}")

    def _evaluation(self) -> Row:
        return self._session.evaluate() if self._run.measured else {}

    def _append(self, row: Row) -> None:
        if "best" in self._run.keep and self._is_best(row):
            self._best_weights = self._session.weights()
        self._curve.append(row)

    def _is_best(self, row: Row) -> bool:
        metric, goal = self._run.metric, direction(self._run.metric, self._record["metrics"])
        score = as_loss(row.get(metric, math.nan), goal)
        return all(score < as_loss(earlier[metric], goal) for earlier in self._curve)

    def _checkpoint(self) -> None:
        self._slot.save(self._record, self._session.state + self._best_weights)
        self._say(f"{self._progress()} of {self._run.steps}")

    def _finish(self) -> None:
        if self._run.keep:
            weights = {"best": self._best_weights, "last": self._session.weights()}
            for which in self._run.keep:
                self._session.save_model(weights[which], self._slot.model(which))
        self._slot.save(self._record, [])
        self._say(self._progress())

    def _progress(self) -> str:
        last = self._curve[-1]
        outcome = "diverged" if self._record["diverged"] else f"loss {_loss(last):.4g}"
        return f"{outcome} at step {last['step']}"

    def _say(self, news: str) -> None:
        run = self._run
        log.info("%s %s seed %d: %s", run.recipe.name, run.optimizer.method, run.seed, news)


def _loss(row: Row) -> float:
    return row["train_loss"] if "train_loss" in row else row["batch_loss"]
