"""What a search's winner is for: everything that it depends on, apart from code and seeds."""

from functools import lru_cache
from typing import Any

from adaptive_hf.study import data, digests
from adaptive_hf.study.spec.schema import Run

Purpose = dict[str, Any]
STATED = {
    *("task", "train_examples", "validation", "model", "dtype"),
    *("batch_size", "steps", "evaluate_on", "metric", "target"),
}


def of(run: Run, fingerprints: dict[str, str] | None = None) -> Purpose:
    """Describe a search over the run's ranges.

    A file counts by its examples, however it was saved. Without `fingerprints`, it is read.
    """
    source = run.recipe.name
    if file := run.recipe.file:
        recipe = run.recipe.model_dump_json()
        source = digests.digest(fingerprints or _fingerprints(recipe, digests.of_files([file])))
    optimizer = run.optimizer.model_dump(exclude_none=True, exclude={"steps", "evaluate_every"})
    ranges = {key: optimizer.pop(key) for key in run.optimizer.ranges}
    stated = run.model_dump(include=STATED, exclude_none=True)
    return {"data": source, **stated, "method": optimizer, "ranges": ranges}


def differences(tuned_for: Purpose, wanted: Purpose) -> list[str]:
    return [key for key in tuned_for | wanted if tuned_for.get(key) != wanted.get(key)]


@lru_cache
def _fingerprints(recipe: str, _file_digest: str) -> dict[str, str]:
    return data.fingerprints(data.Recipe.model_validate_json(recipe))
