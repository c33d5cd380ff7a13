"""After any sequence of edits, what was kept from earlier runs changes no result."""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from studies import carry_out, load, losses, save_examples

from adaptive_hf.study.plan import jobs
from adaptive_hf.study.run import sessions
from adaptive_hf.study.tuning import purpose, table

MODEL = """\
import keras, sizes
def build(shape, classes):
    scale = keras.layers.Rescaling({factor} * sizes.FACTOR)
    return keras.Sequential([keras.Input(shape), scale, keras.layers.Dense(classes)])
"""
CHOICES = {
    "momentum": [0.0, 0.5],
    "steps": [2, 3],
    "seeds": [(0,), (1,), (1, 0)],
    "data": [0, 1],
    "model": [1, 2],
    "imported": [1, 3],
    "winner": [0.1, 0.2],
}
START = {key: values[0] for key, values in CHOICES.items()}
EDITS = st.sampled_from([(key, value) for key, values in CHOICES.items() for value in values[::-1]])


def write(state):
    save_examples("mine.npz", state["data"])
    Path("my_model.py").write_text(MODEL.format(factor=state["model"]))
    Path("sizes.py").write_text(f"FACTOR = {state['imported']}")
    sgd = {"learning_rate": {"search": [0.01, 1]}, "momentum": state["momentum"]}
    content = {
        "datasets": ["mine.npz"],
        "model": {"kind": "custom", "function": "my_model:build"},
        "batch_size": 8,
        "optimizers": {"sgd": sgd},
    }
    study = load(json.dumps(content | {key: state[key] for key in ("steps", "seeds")}))
    (search,) = jobs.tuning_jobs(study)
    winner = {"winner": True, "learning_rate": state["winner"], "tuned_for": purpose.of(search.run)}
    table.write([search.labels | winner], table.path_for(study.path))
    return study


def curves(study, results):
    (job,) = jobs.training_jobs(study)
    return [losses(record) for record in carry_out(job, Path(results))["records"]]


@settings(max_examples=4, phases=[Phase.explicit, Phase.generate])
@given(st.lists(EDITS, min_size=2, max_size=4, unique=True))
@example([(key, values[1]) for key, values in CHOICES.items()])
def test_the_incremental_result_equals_a_run_from_nothing(edits):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        state = dict(START)
        seen = {repr(state): curves(write(state), "results")}
        for key, value in edits:
            state[key] = value
            seen[repr(state)] = latest = curves(write(state), "results")
        # Every edit matters, so a stale result along the way shows as a repeat.
        assert len(set(map(repr, seen.values()))) == len(seen)
        sessions._batches_and_sessions.cache_clear()
        assert latest == curves(write(state), "from nothing")
