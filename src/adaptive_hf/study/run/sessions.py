"""Hand each run a session, compiling and loading data only when the last one will not do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data, digests
from adaptive_hf.study.run.batches import Batches
from adaptive_hf.study.run.optimizers import STATE_SETTINGS
from adaptive_hf.study.run.session import Session
from adaptive_hf.study.run.user_code import UserCode
from adaptive_hf.study.spec.schema import Run

KEPT_SESSIONS = 16  # a search returns to its earlier trials


@contextmanager
def session_for(run: Run, arrays: Path, code: UserCode) -> Iterator[Session]:
    content = digests.digest(data.summary(arrays))
    source = (arrays, run.train_examples, run.dtype, run.optimizer.get("whiten"), content)
    with _precision(run.dtype):
        batches, sessions = _batches_and_sessions(*source)
        key = digests.digest(_compiled_into_a_step(run), code.digests)
        session = sessions.pop(key) if key in sessions else Session(run, batches, code)
        sessions[key] = session  # the latest comes last
        if len(sessions) > KEPT_SESSIONS:
            del sessions[next(iter(sessions))]
        with session.importer:
            yield session


def device_name() -> str:
    if gpus := tf.config.get_visible_devices("GPU"):
        return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
    if os.environ.get("ADAPTIVE_HF_DEVICE") == "gpu":
        raise StudyError("A GPU was asked for, and TensorFlow sees none. See docs/scaling.md.")
    return "CPU"


def _compiled_into_a_step(run: Run) -> dict[str, Any]:
    """The user's code may turn the seed, or any argument that it gets, into a constant."""
    variable: dict[str, Any] = {}
    if not run.functions:
        variable["seed"] = True
    if not run.optimizer.function:
        variable["optimizer"] = STATE_SETTINGS
    return run.model_dump(exclude=variable)


@lru_cache(maxsize=1)
def _batches_and_sessions(
    arrays: Path, train_examples: int | None, dtype: str, whiten: float | None, _content: str
) -> tuple[Batches, dict[str, Session]]:
    """Sessions hold on to their batches, so both leave memory together."""
    return Batches(data.standardised(arrays, train_examples, dtype), dtype, whiten), {}


@contextmanager
def _precision(dtype: str) -> Iterator[None]:
    floatx, policy = keras.config.floatx(), keras.config.dtype_policy()
    keras.config.set_floatx(dtype)
    keras.config.set_dtype_policy(dtype)
    try:
        yield
    finally:
        keras.config.set_floatx(floatx)
        keras.config.set_dtype_policy(policy)
