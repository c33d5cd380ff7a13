"""How a study builds on another or a variant on its study, and what goes without saying."""

from typing import Any

from adaptive_hf.study.tasks import TARGETS

Section = dict[str, Any]


def merge(base: Section, changes: Section, kind: str | None = None) -> Section:
    """Merge key by key; `false` drops a mapping.

    A list of optimizers selects among them, and a new kind of model starts afresh. `kind` is that
    of the base's model, where the base is a variant that does not say.
    """
    kind = _section(base.get("model")).get("kind", kind or _usual_kind(base))
    merged = dict(base)
    for key, new in changes.items():
        old = _section(base.get(key))
        if key == "optimizers" and isinstance(new, list):
            merged[key] = {str(name): old.get(str(name)) for name in new}
        elif new is False and old:
            del merged[key]
        elif isinstance(new, dict):
            afresh = key == "model" and new.get("kind", kind) != kind
            merged[key] = merge({} if afresh else old, new, kind)
        else:
            merged[key] = old if new is None and old else new
    return merged


def with_implied_keys(settings: Section) -> Section:
    """Fill in the defaults that depend on other keys."""
    implied = dict(settings)
    implied["model"] = _with_defaults(settings.get("model"), kind=_usual_kind(settings))
    if isinstance(task := settings.get("task"), str) and ":" in task:
        implied["task"] = {"function": task}
    if settings.get("validation"):
        implied.setdefault("metric", "validation_loss")
    if optimizers := _section(settings.get("optimizers")):
        implied["optimizers"] = {
            name: _with_defaults(section, method=name) for name, section in optimizers.items()
        }
    # A trial that is stopped early would be judged before its rate has decayed.
    if any(_section(section).get("schedule") for section in optimizers.values()):
        implied["tuning"] = _with_defaults(settings.get("tuning"), whole_runs=True)
    return implied


def _usual_kind(settings: Section) -> str:
    task = settings.get("task")
    targets = task.get("targets") if isinstance(task, dict) else TARGETS.get(str(task))
    return "rnn" if targets == "tokens" else "mlp"


def _with_defaults(section: Any, **defaults: Any) -> Any:
    """Anything but a mapping is left for the schema to refuse."""
    return defaults | (section or {}) if isinstance(section, dict | None) else section


def _section(value: Any) -> Section:
    return value if isinstance(value, dict) else {}
