"""Whole steps against a plain float64 reference, in both spaces."""

import keras
import numpy as np
import pytest
import reference
from keras import layers
from numpy.testing import assert_allclose
from small import batches, chain, cross_entropy, mlp, trainer_for, weights_after

import adaptive_hf as ahf


@pytest.mark.parametrize(
    ("update", "rate", "space", "extra"),
    [
        ("plain", 0.5, "parameter", {}),
        ("plain", 0.5, "sample", {}),
        ("momentum", 0.125, "sample", {}),
        ("adam", 0.015625, "sample", {}),
        ("plain", 1.0, "sample", {"search": True}),
        ("plain", 1.0, "sample", {"search": True, "subset": 6}),
        ("plain", 1.0, "parameter", {"search": True, "subset": 6, "martens": True}),
        ("momentum", 0.125, "sample", {"memory": 3}),
        ("plain", 0.5, "parameter", {"memory": 2, "subset": 6}),
    ],
)
def test_steps_match_algorithm_6(float64, update, rate, space, extra):
    model, data = mlp(), batches(8)
    optimizer = ahf.HessianFree(
        update,
        rate,
        cg_iterations=4,
        cg_tolerance=0,
        space=space,
        cross_damping=False,
        guard=not extra,  # the reference has none; with a shared batch it must stay silent
        line_search=extra.get("search", False),
        curvature_batch_size=extra.get("subset"),
        curvature_memory=extra.get("memory", 1),
        preconditioner="martens" if extra.get("martens") else None,
    )
    expected = list(reference.hessian_free(model.get_weights(), data, update, rate, 4, **extra))
    trainer = trainer_for(model, optimizer)
    for batch, (theta, damping, rho) in zip(data, expected, strict=True):
        logs = trainer.train_on_batch(*batch, return_dict=True)
        assert_allclose(reference.flat(model.get_weights()), theta, atol=1e-6)
        assert_allclose([logs["damping"], logs["rho"]], [damping, rho], rtol=1e-5)
        assert logs["cg_iterations"] == 4


def test_spaces_agree_with_the_hessian_dropout_and_no_bias(float64):
    def weights(space):
        dense = layers.Dense(4, "tanh", use_bias=False)
        model = chain((12,), layers.Dropout(0.3, seed=1), dense, layers.Dense(3))
        optimizer = ahf.HessianFree(curvature="hessian", damping=5.0, space=space)
        return weights_after(model, optimizer, batches(4))

    assert_allclose(weights("sample"), weights("parameter"), atol=1e-10)


@pytest.mark.parametrize("subset", [None, 24])
def test_float32_sample_space_leaves_true_residuals_like_parameter_space(subset):
    rng = np.random.default_rng(0)
    # Correlated features, as in images, make X Xᵀ ill-conditioned.
    x = (
        rng.normal(size=(2, 32, 8)) @ rng.normal(size=(8, 100)) / 10
        + rng.normal(size=(2, 32, 100)) / 20
    )
    x, y = x.astype("float32"), rng.integers(3, size=(2, 32))

    def residuals(space):
        model = mlp(100, (16,))
        start = model.get_weights()
        optimizer = ahf.HessianFree(
            learning_rate=1.0, adapt_damping=False, guard=False, space=space,
            cg_iterations=400, cg_tolerance=0, curvature_batch_size=subset,
        )  # fmt: skip
        trainer = trainer_for(model, optimizer)
        trainer.build_optimizer()
        w = [part.astype("float64") for part in start]
        for damping in (1.0, 1e-2, float(optimizer.damping.floor.numpy()), 1e-4):
            optimizer.damping.current.assign(damping)
            for i in (0, 1):  # every solve but the first is warm-started
                model.set_weights(start)
                trainer.train_on_batch(x[i], y[i])
            delta = [new - old for new, old in zip(model.get_weights(), w, strict=True)]
            gradient = reference.flat(reference.gradient(w, x[1], y[1]))
            product = reference.curvature_product(w, x[1, :subset], y[1, :subset], delta, False)
            residual = reference.flat(product) + damping * reference.flat(delta) + gradient
            yield np.linalg.norm(residual) / np.linalg.norm(gradient)

    for ours, ordinary in zip(residuals("sample"), residuals("parameter"), strict=True):
        assert ours < max(3 * ordinary, 5e-3)


@pytest.mark.parametrize(
    ("update", "rule"),
    [
        ("nesterov", lambda: keras.optimizers.SGD(0.25, 0.9, nesterov=True)),
        ("adagrad", lambda: keras.optimizers.Adagrad(0.25)),
        ("rmsprop", lambda: keras.optimizers.RMSprop(0.25)),
    ],
)
def test_named_rules_are_keras_rules_on_the_solution(float64, update, rule):
    model, twin, data = mlp(), mlp(), batches(1)
    start = model.get_weights()
    ((theta, _, _),) = reference.hessian_free(start, data, "plain", 1.0, 4)
    rule().apply(reference.shaped(reference.flat(start) - theta, start), twin.trainable_variables)
    optimizer = ahf.HessianFree(update, 0.25, cg_iterations=4, cg_tolerance=0, guard=False)
    assert_allclose(
        weights_after(model, optimizer, data), reference.flat(twin.get_weights()), atol=1e-9
    )


def test_first_order_step_is_keras_own(float64):
    twin, data = mlp(), batches(3)
    twin.compile(keras.optimizers.Adam(0.01), cross_entropy())
    for batch in data:
        twin.train_on_batch(*batch)
    ours = weights_after(mlp(), keras.optimizers.Adam(0.01), data)
    assert_allclose(ours, reference.flat(twin.get_weights()), atol=1e-9)


@pytest.mark.parametrize(("rate", "undone"), [(10.0, False), (1e30, True)])
def test_guard_judges_the_step_after_the_update_rule(rate, undone):
    model, ((x, _),) = mlp(), batches(1, dtype="float32")
    before, y = model.get_weights(), np.zeros((10, 3), "float32")
    trainer = trainer_for(model, ahf.HessianFree("adam", rate), "mse")
    logs = trainer.train_on_batch(x, y, return_dict=True)
    assert logs["guard_interventions"] == 1
    assert np.mean(model(x) ** 2) <= 2 * logs["loss"]
    moved = np.abs(reference.flat(model.get_weights()) - reference.flat(before)).max()
    assert (moved == 0) == undone
    assert moved == pytest.approx(logs["step_size"], rel=0.01)  # Adam's first step is ±rate


def test_training_long_after_an_exact_fit_stays_finite():
    model, ((x, _),) = chain((12,), layers.Dense(1)), batches(1, size=4, dtype="float32")
    optimizer = ahf.HessianFree(learning_rate=1.0)
    trainer = trainer_for(model, optimizer, "mse")
    logs = [trainer.train_on_batch(x, np.zeros(4), return_dict=True) for _ in range(300)]
    assert logs[-1]["loss"] < 1e-10
    assert np.isfinite([list(row.values()) for row in logs]).all()
    assert np.isfinite(reference.flat(model.get_weights())).all()
    low, high = optimizer.damping.floor.numpy(), optimizer.options.max_damping
    assert all(low <= row["damping"] <= high for row in logs)


@pytest.mark.parametrize("optimizer", [lambda: ahf.HessianFree("adam"), keras.optimizers.Adam])
def test_a_nan_pixel_changes_nothing(optimizer):
    model = chain((12,), layers.Dense(4, "relu"), layers.BatchNormalization(), layers.Dense(3))
    trainer, ((x, y),) = trainer_for(model, optimizer()), batches(1, dtype="float32")
    trainer.train_on_batch(x, y)
    variables = model.variables + trainer.optimizer.variables
    before = [variable.numpy().tobytes() for variable in variables]
    with pytest.raises(FloatingPointError, match=r"Step 2: .* label may be out of range"):
        trainer.train_on_batch(x, y + 3)
    x[3, 5] = np.nan
    with pytest.raises(FloatingPointError, match="Step 2: the batch's inputs contain NaN"):
        trainer.train_on_batch(x, y)
    assert [variable.numpy().tobytes() for variable in variables] == before
