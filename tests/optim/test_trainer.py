"""Trainer behaves as Keras users expect."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import callbacks, layers
from numpy.testing import assert_allclose, assert_array_equal
from reference import flat
from small import batches, cross_entropy, mlp, trainer_for

import adaptive_hf as ahf

((X, Y),) = batches(1, size=20, dtype="float32")


def test_fit_logs_and_saves_a_model_that_plain_keras_loads(tmp_path):
    model, path = mlp(), tmp_path / "best.keras"
    initial = float(cross_entropy()(Y, model(X)))
    trainer = trainer_for(model, metrics=["accuracy"])
    checkpoint = callbacks.ModelCheckpoint(path)
    logs = trainer.fit(
        X, Y, epochs=4, validation_data=(X, Y), callbacks=[checkpoint], verbose=0
    ).history
    assert_allclose(logs["loss"], [initial, *logs["val_loss"][:-1]], rtol=1e-5)
    assert logs["accuracy"][1:] == logs["val_accuracy"][:-1]
    assert logs["damping"][0] == 1
    assert min(logs["rho"]) > 0
    assert min(logs["cg_iterations"]) >= 1
    loaded = keras.saving.load_model(path)
    assert type(loaded) is keras.Sequential
    assert_allclose(loaded(X), trainer.predict(X, verbose=0), atol=1e-6)


def test_several_inputs_and_outputs_from_tf_data_log_what_keras_logs():
    a, b = keras.Input((12,), name="a"), keras.Input((2,), name="b")
    hidden = layers.Concatenate()([layers.Dense(4, "tanh", activity_regularizer="l2")(a), b])
    heads = [layers.Dense(3, "softmax", name="kind")(hidden), layers.Dense(1, name="size")(hidden)]
    model = keras.Model({"a": a, "b": b}, heads)
    options = {
        "loss": {"kind": "sparse_categorical_crossentropy", "size": "mse"},
        "loss_weights": {"kind": 1.0, "size": 0.25},
        "metrics": {"kind": ["accuracy"]},
    }
    data = tf.data.Dataset.from_tensor_slices(({"a": X, "b": X[:, :2]}, (Y, X[:, 0]))).batch(20)
    model.compile(**options)
    expected = model.evaluate(data, return_dict=True, verbose=0)
    logs = trainer_for(model, **options).fit(data, epochs=5, verbose=0).history
    assert {name: logs[name][0] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert logs["loss"][-1] < 0.9 * logs["loss"][0]


def test_class_weights_act_as_sample_weights():
    weighted = {0: 0.0, 1: 1.0, 2: 3.0}
    model, start = mlp(), mlp().get_weights()
    trainer = trainer_for(model, ahf.HessianFree(adapt_damping=False, warm_start=0))

    def weights_after(x, y, **weights):
        model.set_weights(start)
        trainer.fit(x, y, shuffle=False, verbose=0, **weights)
        return flat(model.get_weights())

    by_class = weights_after(X, Y, class_weight=weighted)
    by_example = weights_after(X, Y, sample_weight=np.array([0.0, 1.0, 3.0])[Y])
    assert_allclose(by_class, by_example, atol=1e-6)
    # Class 0 counts for nothing, so its inputs cannot matter; without weights they do.
    altered = np.where(Y[:, None] == 0, -X, X)
    assert_allclose(weights_after(altered, Y, class_weight=weighted), by_class, atol=1e-6)
    assert np.abs(weights_after(X, Y) - by_class).max() > 1e-3


def test_callbacks_reach_the_update_rule():
    trainer = trainer_for(model := mlp(), ahf.HessianFree(keras.optimizers.SGD(0.5)))
    seen = []
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(flat(model.get_weights())))
    plateau = callbacks.ReduceLROnPlateau("loss", factor=0.5, patience=1, min_delta=100)
    stop = callbacks.EarlyStopping("loss", min_delta=100, patience=3, restore_best_weights=True)
    logs = trainer.fit(X, Y, epochs=9, callbacks=[watch, plateau, stop], verbose=0).history
    assert logs["step_size"] == [0.5, 0.5, 0.25, 0.125]
    assert_array_equal(flat(model.get_weights()), seen[0])


def test_a_schedule_advances_with_the_steps():
    schedule = keras.optimizers.schedules.ExponentialDecay(0.5, 1, 0.5)
    trainer = trainer_for(mlp(), ahf.HessianFree(learning_rate=schedule))
    assert trainer.fit(X, Y, epochs=3, verbose=0).history["step_size"] == [0.5, 0.25, 0.125]


class Unbuilt(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = layers.Dense(3, kernel_initializer="ones")

    def call(self, x):
        return self.dense(x)


@pytest.mark.parametrize("method", ["HessianFree", "KFAC"])
def test_backup_and_restore_resumes_with_the_optimizers_state(tmp_path, method):
    def fit(*extra):
        trainer = trainer_for(model := Unbuilt(), getattr(ahf, method)("adam", 0.01))
        trainer.fit(X, Y, epochs=4, shuffle=False, callbacks=list(extra), verbose=0)
        return flat(model.get_weights())

    def crash(epoch, _):
        if epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(callbacks.BackupAndRestore(tmp_path), callbacks.LambdaCallback(on_epoch_begin=crash))
    assert_array_equal(fit(callbacks.BackupAndRestore(tmp_path)), fit())


def test_a_weights_checkpoint_also_loads_into_the_plain_model(tmp_path):
    trainer, other = trainer_for(model := mlp()), mlp()
    model.set_weights([w + 1 for w in model.get_weights()])
    trainer.save_weights(tmp_path / "a.weights.h5")
    other.load_weights(tmp_path / "a.weights.h5")
    assert_array_equal(flat(other.get_weights()), flat(model.get_weights()))


def test_the_optimizer_survives_serialization():
    optimizer = ahf.HessianFree("momentum", 0.125, cg_iterations=7)
    twin = keras.optimizers.deserialize(keras.optimizers.serialize(optimizer))
    assert (twin.options, twin.rule.momentum, float(twin.learning_rate)) == (
        optimizer.options,
        0.9,
        0.125,
    )


def test_plain_fit_raises():
    model = mlp()
    model.compile(ahf.HessianFree(), cross_entropy())
    with pytest.raises(RuntimeError, match=r"only adaptive_hf\.Trainer"):
        model.fit(X, Y, verbose=0)


def test_tensor_float_is_off_during_a_step_and_only_then():
    enabled, seen = tf.config.experimental.tensor_float_32_execution_enabled, []

    def loss(y, f):
        seen.append(enabled())
        return cross_entropy()(y, f)

    trainer_for(mlp(), keras.optimizers.SGD(), loss).train_on_batch(X, Y)
    assert seen
    assert not any(seen)
    assert enabled()


def test_importing_changes_no_setting_and_loads_no_pipeline():
    program = """
import os, sys, keras, tensorflow as tf
def settings():
    return (
        dict(os.environ), keras.config.floatx(), tf.config.optimizer.get_jit(),
        tf.config.experimental.tensor_float_32_execution_enabled(), tf.get_logger().level,
        tf.config.threading.get_intra_op_parallelism_threads(), tf.config.functions_run_eagerly(),
    )
before = settings()
from adaptive_hf import *
assert settings() == before
assert not {"snakemake", "seaborn", "tensorflow_datasets", "typst"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("chosen", [None, True])
def test_fit_turns_off_the_autotuner_unless_the_user_has_chosen(chosen, monkeypatch):
    options, iterated = tf.data.Options(), []
    kind = type(iter(tf.data.Dataset.range(1)))
    begin = kind.__init__
    if chosen:
        options.autotune.enabled = chosen

    def spy(iterator, dataset):
        iterated.append(dataset.options().autotune.enabled)
        begin(iterator, dataset)

    monkeypatch.setattr(kind, "__init__", spy)
    data = tf.data.Dataset.from_tensors((X, Y)).with_options(options)
    trainer_for(mlp(), keras.optimizers.SGD()).fit(data, shuffle=False, verbose=0)
    assert set(iterated) == {bool(chosen)}
