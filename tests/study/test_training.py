import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.special import log_softmax

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data
from adaptive_hf.study.run import models, optimizers, store
from adaptive_hf.study.run.batches import Inputs
from adaptive_hf.study.run.session import session_for
from adaptive_hf.study.run.training import slot_for, train
from adaptive_hf.study.spec.schema import CNN, METHODS, MLP, RNN, Custom, Optimizer, Run


def with_dropout(shape, classes):
    import keras

    layers = [keras.layers.Dense(5, "tanh"), keras.layers.Dropout(0.3), keras.layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *layers])


def make_run(method="hf_adam", seed=0, model=None, **settings):
    return Run(
        dataset="mine.npz",
        model=model or Custom(kind="custom", function=f"{__name__}:with_dropout"),
        optimizer=Optimizer(method=method, **settings),
        batch_size=8,
        steps=10,
        evaluate_every=3,
        seed=seed,
    )


def losses(record):
    return [row | {"train_seconds": 0} for row in record["curve"]]


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    np.savez(folder / "mine.npz", x=rng.normal(5, 100, size=(40, 6)), y=rng.integers(3, size=40))
    data.prepare(str(folder / "mine.npz"), folder / "arrays.npz")
    return folder / "arrays.npz"


@pytest.fixture(scope="module")
def uninterrupted(arrays, tmp_path_factory):
    return train(make_run(), arrays, tmp_path_factory.mktemp("store"))


def test_a_seed_gives_every_optimizer_the_same_weights_and_batches(arrays, tmp_path):
    def still(method, seed):  # with a step too small to move, losses show weights and batches alone
        curve = train(make_run(method, seed, learning_rate=1e-30), arrays, tmp_path)["curve"]
        return [curve[0]["train_loss"], *(row["batch_loss"] for row in curve[1:])]

    assert still("sgd", 0) == pytest.approx(still("hf_adam", 0), rel=1e-6)
    assert still("sgd", 0) != pytest.approx(still("sgd", 1), rel=1e-3)


def test_evaluation_covers_the_whole_standardised_set(arrays, uninterrupted):
    run, (x, y) = make_run(), data.load(arrays, "train")
    w1, b1, w2, b2 = (
        w for w in session_for(run, arrays).initial_state(run)[:5] if w.dtype.kind == "f"
    )
    logits = np.tanh((x - x.mean(0)) / x.std(0) @ w1 + b1) @ w2 + b2
    expected = -log_softmax(logits, axis=1)[np.arange(len(y)), y].mean()
    assert uninterrupted["curve"][0]["train_loss"] == pytest.approx(expected, rel=1e-5)
    assert [row["step"] for row in uninterrupted["curve"]] == [0, 3, 6, 9, 10]


def test_a_resumed_run_is_bit_identical(arrays, tmp_path, uninterrupted):
    part = train(make_run(), arrays, tmp_path, until=6)
    train(make_run(seed=1, learning_rate=0.1), arrays, tmp_path)  # dirties the shared trainer
    whole = train(make_run(), arrays, tmp_path)
    assert whole["curve"][:3] == part["curve"]  # the same seconds, so not trained again
    assert losses(whole) == losses(uninterrupted)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("hf_momentum", {"curvature_memory": 3}), ("kfac", {"learning_rate": 0.01, "decay_steps": 8})],
)
def test_remembered_batches_factors_and_schedules_resume_too(arrays, tmp_path, method, settings):
    run = make_run(method, **settings)
    train(run, arrays, tmp_path / "cut", until=3)
    whole = train(run, arrays, tmp_path / "whole")
    assert losses(train(run, arrays, tmp_path / "cut")) == losses(whole)


def test_the_schedule_warms_up_holds_and_falls_to_a_floor():
    spec = Optimizer(method="sgd", learning_rate=2, decay_steps=100)
    rates = [optimizers.scheduled_rate(spec, step) for step in (0, 2, 50, 75, 100, 999)]
    assert rates == pytest.approx([0.1, 2, 2, 1.05, 0.1, 0.1])


def test_a_run_with_a_target_counts_its_setup_and_stops_there(arrays, tmp_path, uninterrupted):
    target = uninterrupted["curve"][2]["train_loss"]
    record = train(make_run().model_copy(update={"target": target}), arrays, tmp_path)
    assert losses(record) == losses(uninterrupted)[:3]
    assert record["curve"][0]["train_seconds"] == record["compile_seconds"] > 0


def test_whitened_inputs_have_unit_covariance(arrays):
    inputs = Inputs(arrays, None, whiten=1e-6)
    ((x, _),) = inputs.chunks(inputs.train)
    np.testing.assert_allclose(np.cov(x, rowvar=False, bias=True), np.eye(6), atol=1e-4)


@pytest.mark.parametrize("harm", ["flipped", "cut", "empty", "foreign"])
def test_a_damaged_or_foreign_checkpoint_is_not_used(arrays, tmp_path, uninterrupted, harm):
    part = train(make_run(), arrays, tmp_path, until=6)
    train(make_run(seed=1), arrays, tmp_path, until=6)
    path, other = (slot_for(make_run(seed=seed), arrays, tmp_path).path for seed in (0, 1))
    content = path.read_bytes()
    at = content.index(store.Slot(tmp_path, path.stem).load()[1][0].tobytes())
    flipped = content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]
    path.write_bytes(
        {"flipped": flipped, "cut": content[:-99], "empty": b"", "foreign": other.read_bytes()}[
            harm
        ]
    )
    whole = train(make_run(), arrays, tmp_path)
    assert whole["curve"][1]["train_seconds"] != part["curve"][1]["train_seconds"]
    assert losses(whole) == losses(uninterrupted)


def test_a_full_disk_damages_nothing(arrays, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    train(make_run(), arrays, tmp_path, until=3)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StudyError, match=r"Cannot write .* No space left on device"):
        train(make_run(), arrays, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("rate", [1e4, 1e38])
def test_divergence_is_a_recorded_result(arrays, tmp_path, rate):
    record = train(make_run("sgd", model=MLP(hidden=[5]), learning_rate=rate), arrays, tmp_path)
    assert record["diverged"]
    assert record["curve"][-1]["step"] <= 3


def test_every_intervention_of_the_guard_is_recorded(arrays, tmp_path):
    record = train(make_run(learning_rate=100.0), arrays, tmp_path)
    assert record["guard"][0] == 1
    assert len(record["guard"]) == record["curve"][-1]["guard_interventions"]


def test_format_1_opens_and_a_later_one_is_refused(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("format-1.npz"), tmp_path / "0123456789abcdef.npz")
    slot = store.Slot(tmp_path, "0123456789abcdef")
    record, (weights,) = slot.load()
    assert (record["curve"], weights.tolist()) == ([{"step": 0, "train_loss": 2.5}], [1, 2])
    with monkeypatch.context() as later:
        later.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
        slot.save(record, [])
    with pytest.raises(StudyError, match="Upgrade"):
        slot.load()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_builds_its_rule(method):
    built = optimizers.build(Optimizer(method=method, learning_rate=0.25))
    rule, name = getattr(built, "rule", built), method.split("_")[-1]
    second_order = {"hf": "HessianFree", "kfac": "KFAC"}.get(method.split("_")[0])
    assert type(built).__name__ == second_order if second_order else rule is built
    assert type(rule).__name__.lower() == (
        name if name in ("adam", "adagrad", "rmsprop") else "sgd"
    )
    assert getattr(rule, "nesterov", False) == (name == "nesterov")
    assert float(built.learning_rate) == 0.25


@pytest.mark.parametrize("spec", [MLP(hidden=[3, 3]), CNN(kind="cnn"), RNN(kind="rnn", cell="gru")])
def test_every_kind_of_model_gives_logits(spec):
    assert models.build(spec, (10, 10, 3), 7)(np.zeros((2, 10, 10, 3))).shape == (2, 7)
