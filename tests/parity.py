"""Train one model by plain Keras and its twin by `Trainer`, and compare all that they leave."""

import keras
import pytest
from numpy.testing import assert_allclose

import adaptive_hf as ahf

FOR_COMPILE = (
    *("loss_weights", "metrics", "weighted_metrics"),
    *("steps_per_execution", "run_eagerly", "jit_compile"),
)


def momentum():
    return keras.optimizers.SGD(0.1, momentum=0.5, weight_decay=0.1)


def assert_as_keras(
    build, x, y=None, loss="mse", optimizer=momentum, callbacks=list, prebuilt=False, **options
):
    """`build` returns the model, or the model and its loss. Returns the Trainer."""
    for_compile = {key: options.pop(key) for key in FOR_COMPILE if key in options}

    def train(wrap):
        keras.utils.set_random_seed(0)
        model, own_loss = built if isinstance(built := build(), tuple) else (built, loss)
        trained = wrap(model)
        trained.compile(optimizer(), own_loss, **for_compile)
        if prebuilt and trained is model:
            model.optimizer.build(model.trainable_variables)
        settings = {"epochs": 2, "shuffle": False, "verbose": 0} | options
        logs = trained.fit(x, y, callbacks=callbacks(), **settings).history
        return trained, [it.numpy() for it in model.variables + trained.optimizer.variables], logs

    (_, expected, expected_logs), (trainer, found, logs) = train(lambda it: it), train(ahf.Trainer)
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)
    assert list(logs) == list(expected_logs)
    for name, values in expected_logs.items():
        assert logs[name] == pytest.approx(values, rel=1e-5, abs=1e-7)
    return trainer
