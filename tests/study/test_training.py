import errno
import os

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax
from studies import losses, new_run, prepared, save_examples
from tensorflow.python.framework import kernels

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data
from adaptive_hf.study.run import models, sessions, store
from adaptive_hf.study.run.batches import Batches, Rows
from adaptive_hf.study.run.optimizers import STATE_SETTINGS
from adaptive_hf.study.run.training import train
from adaptive_hf.study.spec.methods import setting_types
from adaptive_hf.study.spec.models import CNN, MLP, RNN, Custom

MODEL = """
import keras
def build(shape, classes):
    hidden = keras.layers.Dense(5, "tanh", kernel_regularizer=keras.regularizers.L2(0.1))
    layers = [hidden, keras.layers.Dropout(0.3), keras.layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *layers])
"""


def make_run(method="hf_adam", seed=0, model=None, keep=("best", "last"), **settings):
    model = model or Custom(kind="custom", function="with_dropout:build")
    return new_run({"method": method, **settings}, seed=seed, model=model, keep=list(keep))


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "with_dropout.py").write_text(MODEL)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        save_examples("mine.npz")
        yield prepared(folder, make_run())


@pytest.fixture(scope="module")
def uninterrupted(
    arrays,
):
    return train(make_run(), arrays, arrays.parent / "store")


def test_a_seed_gives_every_optimizer_the_same_weights_and_batches(arrays, tmp_path):
    def still(method, seed):  # with a step too small to move, losses show weights and batches alone
        curve = train(
            make_run(method, seed, MLP(hidden=[5]), learning_rate=1e-30), arrays, tmp_path
        )["curve"]
        return [curve[0]["train_loss"], *(row["batch_loss"] for row in curve[1:])]

    assert still("sgd", 0) == pytest.approx(still("hf_adam", 0), rel=1e-6)
    assert still("sgd", 0) != pytest.approx(still("sgd", 1), rel=1e-3)


def test_a_seed_starts_from_kerass_own_weights_whichever_seed_compiled_the_step(arrays, tmp_path):
    for seed in (0, 1):
        record = train(
            make_run("sgd", seed, MLP(hidden=[5]), learning_rate=1e-30), arrays, tmp_path
        )
    kept = keras.models.load_model(store.Slot(tmp_path, record["identity"]).model("best"))
    keras.utils.set_random_seed(1)
    expected = models.build(MLP(hidden=[5]), (6,), 3)
    for ours, theirs in zip(kept.get_weights(), expected.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_evaluation_covers_whole_splits_and_only_training_counts_the_penalty(arrays, uninterrupted):
    kept = store.Slot(arrays.parent / "store", uninterrupted["identity"]).model("last")
    w1, b1, w2, b2 = (it.numpy() for it in keras.models.load_model(kept).trainable_weights)
    train_x = data.load(arrays, "train").x

    def loss_and_accuracy(split):
        x, y = data.load(arrays, split)
        logits = np.tanh((x - train_x.mean(0)) / train_x.std(0) @ w1 + b1) @ w2 + b2
        loss = -log_softmax(logits, axis=1)[np.arange(len(y)), y].mean()
        return loss, np.mean(logits.argmax(axis=1) == y)

    last, penalty = uninterrupted["curve"][-1], 0.1 * np.sum(w1**2)
    assert last["train_loss"] == pytest.approx(loss_and_accuracy("train")[0] + penalty, rel=1e-5)
    assert (last["test_loss"], last["test_accuracy"]) == pytest.approx(
        loss_and_accuracy("test"), 1e-5
    )
    assert [row["step"] for row in uninterrupted["curve"]] == [0, 3, 6, 9, 10]


def test_a_record_says_which_route_its_step_took(uninterrupted):
    assert uninterrupted["route"]["xla"] is True


def test_a_resumed_run_is_bit_identical(arrays, tmp_path, uninterrupted):
    part = train(make_run(), arrays, tmp_path, until=6)
    train(make_run(learning_rate=0.1), arrays, tmp_path)  # dirties the shared trainer
    whole = train(make_run(), arrays, tmp_path)
    assert whole["curve"][:3] == part["curve"]  # the same seconds, so not trained again
    assert losses(whole) == losses(uninterrupted)


@pytest.mark.parametrize(
    ("method", "settings"),
    [("hf_momentum", {"curvature_memory": 2}), ("kfac", {"decay_steps": 8, "average": True})],
)
def test_remembered_batches_factors_schedules_and_averages_resume_too(
    arrays, tmp_path, method, settings
):
    run = make_run(method, keep=[], **settings)
    train(run, arrays, tmp_path / "cut", until=3)
    whole = train(run, arrays, tmp_path / "whole")
    assert losses(train(run, arrays, tmp_path / "cut")) == losses(whole)


@pytest.mark.parametrize("method", ["hf_momentum", "kfac", "levenberg_marquardt"])
def test_settings_that_share_a_compiled_step_are_not_baked_into_it(arrays, tmp_path, method):
    values = {"learning_rate": 0.02, "decay_steps": 8, "damping": 0.3, "min_damping": 0.25}
    values |= {"warm_start": 0.5, "step_bound": 0.1, "schedule": "cosine", "warmup": 0.3}
    assert set(values) == STATE_SETTINGS
    own = {key: value for key, value in values.items() if key in setting_types(method)}
    usual, other = (make_run(method, 0, MLP(hidden=[3]), [], **it) for it in ({}, own))
    train(usual, arrays, tmp_path)
    shared = train(other, arrays, tmp_path / "shared")
    sessions._batches_and_sessions.cache_clear()
    assert losses(shared) == losses(train(other, arrays, tmp_path / "alone"))


def test_a_run_with_a_target_counts_its_setup_and_stops_there(arrays, tmp_path, uninterrupted):
    target = uninterrupted["curve"][2]["train_loss"]
    record = train(make_run().model_copy(update={"target": target}), arrays, tmp_path)
    assert losses(record) == losses(uninterrupted)[:3]
    assert record["curve"][0]["train_seconds"] == record["compile_seconds"] > 0


def test_whitened_inputs_have_unit_covariance(arrays):
    batches = Batches(data.standardised(arrays), "float32", whiten=1e-6)
    x = batches.inputs(batches.splits["train"])
    np.testing.assert_allclose(np.cov(x, rowvar=False, bias=True), np.eye(6), atol=1e-4)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float32", "float64"])
def test_a_gpu_has_kernels_to_gather_a_batch_where_the_data_lie(dtype):
    rows = Rows(np.arange(12).reshape(4, 3).astype(dtype))
    gather = tf.function(rows.__getitem__).get_concrete_function(tf.constant([2], tf.int64))
    assert gather(tf.constant([2], tf.int64)).numpy().tolist() == [[6, 7, 8]]
    (op,) = (op for op in gather.graph.get_operations() if "Gather" in op.type)
    on_gpu = {
        allowed
        for kernel in kernels.get_registered_kernels_for_op(op.type).kernel
        if kernel.device_type == "GPU"
        for constraint in kernel.constraint
        if not constraint.name.startswith("Tind")
        for allowed in constraint.allowed_values.list.type
    }
    if not on_gpu:
        pytest.skip("this build of TensorFlow has no GPU kernels")
    assert op.outputs[0].dtype.as_datatype_enum in on_gpu


@pytest.mark.parametrize("harm", ["flipped", "cut", "empty", "foreign"])
def test_a_damaged_or_foreign_checkpoint_is_not_used(arrays, tmp_path, uninterrupted, harm):
    part = train(make_run(), arrays, tmp_path, until=6)
    foreign = train(make_run(learning_rate=0.1), arrays, tmp_path, until=6)
    path, other = (store.Slot(tmp_path, it["identity"]).path for it in (part, foreign))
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


def test_a_finished_run_whose_kept_model_is_gone_trains_again(arrays, tmp_path):
    kept = store.Slot(tmp_path, train(make_run(), arrays, tmp_path)["identity"]).model("best")
    kept.unlink()
    train(make_run(), arrays, tmp_path)
    assert kept.exists()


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


@pytest.mark.parametrize("spec", [MLP(hidden=[3, 3]), CNN(kind="cnn"), RNN(kind="rnn", cell="gru")])
def test_every_kind_of_model_gives_logits(spec):
    assert models.build(spec, (10, 10, 3), 7)(np.zeros((2, 10, 10, 3))).shape == (2, 7)
