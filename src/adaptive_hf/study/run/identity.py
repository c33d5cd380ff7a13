"""Digests that change exactly when a run's result could."""

from functools import cache
from importlib import metadata
from typing import Any

from adaptive_hf.errors import StudyError
from adaptive_hf.study import digests
from adaptive_hf.study.run.user_code import UserCode
from adaptive_hf.study.spec.schema import Run

TRAINING_CODE = (
    *("optim", "options", "study/curves"),
    *("study/spec", "study/data", "study/tasks", "study/run", "study/suite"),
)
LIBRARIES = ("tensorflow", "keras", "numpy")
CHANGED = "A study, its data or the code has changed since this command began; run it again."


def of_code(user_code: UserCode) -> str:
    """Cover the training code, the user's own and the libraries."""
    return digests.digest(of_training_code(), user_code.digests, versions())


def of_run(run: Run, data_summary: dict[str, Any], code: str) -> str:
    """The data count by their content, whatever their file is called."""
    settings = run.model_dump(exclude={"dataset"}, exclude_none=True)
    return digests.digest(settings, data_summary, code)


@cache
def of_training_code() -> str:
    """As it was when this process first asked."""
    return digests.of_code(*TRAINING_CODE)


def confirm_training_code() -> None:
    """Call after importing it, to know that what was imported is what was hashed."""
    if digests.of_code(*TRAINING_CODE) != of_training_code():
        raise StudyError(CHANGED)


@cache
def versions() -> dict[str, str]:
    return {library: metadata.version(library) for library in LIBRARIES}
