"""The second-order optimizers keep, report, save and share their state as Keras's own do."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from keras import callbacks, layers
from numpy.testing import assert_allclose, assert_array_equal
from reference import flat
from small import batches, chain, mlp, normal, trainer_for

import adaptive_hf as ahf

RELEASED = Path(__file__).with_name("released")  # written by version 0.1.0
X, Y = normal(10, 12).astype("float32"), normal(10, 3, seed=4).astype("float32")
both = pytest.mark.parametrize("method", [ahf.HessianFree, ahf.KFAC])


def eager(model, optimizer, loss="mse"):
    """These tests are not about the route, and this one needs no compiling."""
    return trainer_for(model, optimizer, loss, run_eagerly=True)


@pytest.mark.filterwarnings("error:Skipping")
@pytest.mark.parametrize(
    ("name", "optimizer"),
    [
        ("hessian_free", lambda: ahf.HessianFree("momentum", cross_damping=False)),
        ("kfac", lambda: ahf.KFAC("adam", rank=3)),
    ],
)
def test_a_released_checkpoint_goes_on_as_it_did_then(name, optimizer):
    trainer = trainer_for(mlp(), optimizer())
    trainer.load_weights(RELEASED / f"{name}.weights.h5")
    if name == "kfac":
        bound = trainer.optimizer.settings_in_state()["step_bound"]
        bound.assign(bound * 32 / 10)  # the changelog's step for batches of 10
    for batch in batches(5, dtype="float32")[3:]:
        trainer.train_on_batch(*batch)
    expected = np.load(RELEASED / "two_steps_later.npz")[name]
    assert_allclose(flat(trainer.get_weights()), expected, atol=1e-5)


@pytest.mark.filterwarnings("error:Skipping")
def test_a_released_checkpoint_opens_whole_under_todays_hessian_free():
    old, new = (ahf.HessianFree("momentum", cross_damping=it) for it in (False, True))
    for optimizer in (old, new):
        trainer_for(mlp(), optimizer).load_weights(RELEASED / "hessian_free.weights.h5")
    added = {id(variable) for variable in new.unseen.variables}
    assert int(new.iterations) == 3
    assert_array_equal(flat([v for v in new.variables if id(v) not in added]), flat(old.variables))


@pytest.mark.filterwarnings("ignore:Skipping")
def test_the_default_kfac_takes_a_classical_checkpoints_weights_and_says_how_to_resume():
    trainer, plain = trainer_for(mlp(), ahf.KFAC()), mlp()
    with pytest.warns(UserWarning, match=r'KFAC\("momentum"\) resumes'):
        trainer.load_weights(RELEASED / "kfac.weights.h5")
    plain.load_weights(RELEASED / "kfac.weights.h5")
    assert_array_equal(flat(trainer.get_weights()), flat(plain.get_weights()))
    assert int(trainer.optimizer.iterations) == 0


@both
def test_the_config_reports_what_a_checkpoint_brought(method, tmp_path):
    eager(mlp(), method(damping=0.3)).save_weights(tmp_path / "a.weights.h5")
    trainer = eager(mlp(), method(damping=1))
    trainer.load_weights(tmp_path / "a.weights.h5")
    assert trainer.optimizer.get_config()["damping"] == 0.3


@both
def test_constraints_hold_after_every_step_that_the_guard_shortens(method):
    bounded = layers.Dense(3, kernel_constraint=keras.constraints.MaxNorm(0.05))
    model, x = chain((12,), bounded), X
    y = model(x).numpy()  # so the constraint by itself raises the loss
    trainer = eager(model, method("adam", 1e3))
    for _ in range(2):
        logs = trainer.train_on_batch(x + 0.01, y, return_dict=True)
        assert np.linalg.norm(bounded.kernel, axis=0).max() <= 0.05
    assert logs["guard_interventions"] > 0


@both
def test_weight_decay_and_its_exclusions_reach_the_rule(method):
    def after_a_step(optimizer):
        eager(model := mlp(hidden=()), optimizer).train_on_batch(X, Y)
        return model.get_weights()

    decaying = method("plain", 0.125, weight_decay=0.5)
    decaying.exclude_from_weight_decay(var_names=["bias"])
    (kernel, bias), (plain_kernel, plain_bias) = map(
        after_a_step, [decaying, method("plain", 0.125)]
    )
    assert_allclose(plain_kernel - kernel, mlp(hidden=()).get_weights()[0] / 16, atol=1e-6)
    assert_array_equal(bias, plain_bias)


@pytest.mark.parametrize(
    "rule",
    [
        lambda: keras.optimizers.SGD(0.1, loss_scale_factor=128),
        lambda: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)),
    ],
)
def test_a_loss_scale_leaves_the_step_as_it_is(rule):
    def moved(optimizer):
        eager(model := mlp(), optimizer).train_on_batch(X, Y)
        return flat(model.get_weights())

    assert_allclose(moved(rule()), moved(keras.optimizers.SGD(0.1)), atol=1e-7)
    assert_allclose(moved(ahf.HessianFree(rule())), moved(ahf.HessianFree()), atol=1e-7)


def test_the_moving_average_follows_the_guarded_weights_and_can_be_swapped_in():
    trainer = eager(model := mlp(), ahf.HessianFree("adam", 10, use_ema=True, ema_momentum=0.5))
    seen = []
    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(flat(model.get_weights())))
    extras = {"validation_data": (X, Y), "callbacks": [watch, callbacks.SwapEMAWeights()]}
    logs = trainer.fit(X, Y, epochs=2, verbose=0, **extras).history
    assert logs["guard_interventions"][-1] > 0
    assert_allclose(flat(model.get_weights()), np.mean(seen, axis=0), atol=1e-5)
    assert logs["val_loss"][-1] == pytest.approx(np.mean((model(X) - Y) ** 2), rel=1e-4)


@both
def test_a_layer_can_be_frozen_but_not_added_under_the_same_optimizer(method):
    model, optimizer = mlp(), method()
    first, last = model.layers
    eager(model, optimizer).train_on_batch(X, Y)
    first.trainable, before = False, model.get_weights()
    eager(model, optimizer).train_on_batch(X, Y)
    assert_array_equal(first.kernel, before[0])
    assert np.abs(last.kernel - before[2]).max() > 0
    with pytest.raises(ValueError, match="Unknown variable"):
        eager(mlp(), optimizer).train_on_batch(X, Y)


def saved_and_loaded(trainer, folder):
    keras.saving.save_model(trainer, folder / "trainer.keras")
    return keras.saving.load_model(folder / "trainer.keras")


@pytest.mark.parametrize(
    ("method", "twin_of"),
    [
        (ahf.HessianFree, lambda it, _: pickle.loads(pickle.dumps(it))),
        (ahf.KFAC, lambda it, _: copy.deepcopy(it)),
        (ahf.HessianFree, saved_and_loaded),
    ],
)
def test_a_copy_of_a_trainer_goes_on_as_the_original_does(method, twin_of, tmp_path):
    trainer = eager(mlp(), method("adam", 0.05))
    trainer.train_on_batch(X, Y)
    twin = twin_of(trainer, tmp_path)
    for each in (trainer, twin):
        each.train_on_batch(X, Y)
    assert twin.model is not trainer.model
    assert_array_equal(flat(twin.get_weights()), flat(trainer.get_weights()))


def test_clone_model_and_the_scikit_learn_wrapper():
    def build(X, y):
        return eager(mlp(hidden=(), outputs=1), ahf.HessianFree(learning_rate=1.0))

    assert keras.models.clone_model(build(X, Y)).model.count_params() == 13
    regressor = keras.wrappers.SKLearnRegressor(build, fit_kwargs={"epochs": 8, "verbose": 0})
    assert regressor.fit(X, Y[:, 0]).score(X, Y[:, 0]) > 0.9
    regressor = keras.wrappers.SKLearnRegressor(build(X, Y), warm_start=True)
    assert regressor.fit(X, Y[:, 0], epochs=8, verbose=0).score(X, Y[:, 0]) > 0.9


def test_terminate_on_nan_ends_fit_with_its_history_and_the_last_good_weights():
    trainer, seen = eager(model := mlp(), ahf.HessianFree()), []

    def data():
        yield from [(X, Y)] * 3
        while True:
            yield X * np.nan, Y

    watch = callbacks.LambdaCallback(on_epoch_end=lambda *_: seen.append(flat(model.get_weights())))
    both = [callbacks.TerminateOnNaN(), watch]
    logs = trainer.fit(data(), steps_per_epoch=1, epochs=9, callbacks=both, verbose=0).history
    assert np.isnan(logs["loss"]).tolist() == [False, False, False, True]
    assert_array_equal(seen[-1], seen[-2])
    with pytest.raises(FloatingPointError):
        trainer.train_on_batch(X * np.nan, Y)


def test_another_keras_backend_is_named():
    program = "import adaptive_hf as ahf; ahf.KFAC()"
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert b"Set KERAS_BACKEND=tensorflow" in done.stderr
