"""Levenberg-Marquardt's steps against dense float64 matrices, and its fits against SciPy."""

import dense
import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal
from reference import flat
from scipy.linalg import block_diag
from scipy.optimize import least_squares, nnls
from scipy.special import softmax
from small import chain, mlp, normal, trainer_for

import adaptive_hf as ahf
from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.solvers.choice import Sizes, choose
from adaptive_hf.options import LevenbergMarquardtOptions

pytestmark = pytest.mark.usefixtures("float64")
SPACES = ["parameter", "residual"]
X, Y, SHARES = normal(5, 2), normal(5, 2, seed=4), np.array([1.0, 0.0, 2.0, 0.5, 3.0])


class Curve(keras.Model):
    def __init__(self, formula, start, **weight_options):
        super().__init__()
        self.formula, self.b = formula, self.add_weight(shape=(len(start),), **weight_options)
        self.b.assign(start)
        self.built = True

    def call(self, x):
        return self.formula(keras.ops, self.b, x)


def decay(m, b, x):
    return b[0] * m.exp(-b[1] * x) + b[2]


TIMES = np.linspace(0, 4e-3, 8)[:, None]
COUNTS = decay(np, [3e4, 900, 500], TIMES) + 100 * normal(8, 1)


def take_step(model, loss, *batch, eagerly=True, **options):
    """Return the move of the weights, the logs and the route."""
    plain = {"acceleration": False, "scale_damping": False, "cg_tolerance": 1e-12}
    optimizer = ahf.LevenbergMarquardt(**plain | options)
    trainer = trainer_for(model, optimizer, loss, run_eagerly=eagerly)
    before = flat(model.trainable_variables)
    logs = trainer.train_on_batch(*batch, return_dict=True)
    return flat(model.trainable_variables) - before, logs, trainer.route


def dense_step(g, gradient, damping):
    return -np.linalg.solve(g + damping * np.diag(g).mean() * np.eye(len(g)), gradient)


def squares(model, x=X, y=Y):
    """G and the gradient of the mean squared error."""
    f, j = dense.model_jacobian(model, x)
    return 2 * j.T @ j / f.size, 2 * j.T @ (f - y.ravel()) / f.size


def fit(model, loss, x, y, steps, jit_compile=False, **options):
    trainer = trainer_for(model, ahf.LevenbergMarquardt(**options), loss, jit_compile=jit_compile)
    logs = [trainer.train_on_batch(x, y, return_dict=True) for _ in range(steps)]
    return {key: np.array([entry[key] for entry in logs]) for key in logs[0]}


def weighted_squares(f):
    shares = np.repeat(SHARES, 2) / f.size
    return "mse", (Y, SHARES), 2 * shares * (f - Y.ravel()), np.diag(2 * shares)


def huber(f):
    error = f - Y.ravel()
    inside = np.abs(error) <= 1
    assert 0 < inside.sum() < inside.size
    return "huber", (Y,), np.clip(error, -1, 1) / f.size, np.diag(inside / f.size)


def cross_entropy(f):
    labels, p = np.array([0, 1, 1, 0, 1]), softmax(f.reshape(5, 2), axis=1)
    hessian = block_diag(*(np.diag(row) - np.outer(row, row) for row in p))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return loss, (labels,), (p - np.eye(2)[labels]).ravel() / 5, hessian / 5


@pytest.mark.parametrize("case", [weighted_squares, huber, cross_entropy])
@pytest.mark.parametrize("solver", SPACES)
def test_a_step_solves_the_dense_system(case, solver):
    model = mlp(2, (3,), 2)
    f, j = dense.model_jacobian(model, X)
    loss, targets, slope, hessian = case(f)
    step, logs, route = take_step(model, loss, X, *targets, solver=solver)
    assert route["space"] == solver
    assert_allclose(step, dense_step(j.T @ hessian @ j, j.T @ slope, logs["damping"]), atol=1e-8)


@pytest.mark.parametrize(
    ("options", "space"),
    [
        ({}, "residual"),
        ({"solver": "parameter", "chunk_size": 3}, "parameter"),
        ({"solver": "columns"}, "columns"),
        ({"max_memory": 1000}, "cg"),
    ],
)
def test_a_compiled_step_solves_it_too_with_a_regularizer(options, space):
    model = chain((2,), layers.Dense(3, "tanh", kernel_regularizer="l2"), layers.Dense(2))
    (g, gradient), ridge = squares(model), np.where(np.arange(17) < 6, 0.02, 0)
    gradient += ridge * flat(model.trainable_variables)
    step, logs, route = take_step(model, "mse", X, Y, eagerly=False, **options)
    assert (route["space"], route["xla"]) == (space, "chunk_size" not in options)
    if space == "cg":  # whose D is an estimate: the residual must still be a multiple of the step
        ratios = -(gradient + (g + np.diag(ridge)) @ step) / step
        assert_allclose(ratios, ratios[0], rtol=1e-5)
        assert 0.3 < ratios[0] / logs["damping"] / np.diag(g).mean() < 3
    else:
        assert_allclose(step, dense_step(g + np.diag(ridge), gradient, logs["damping"]), atol=1e-8)


@pytest.mark.parametrize("solver", SPACES)
def test_the_default_step_is_scaled_and_bent(solver):
    b, defaults = np.array([2.5e4, 1100, 400]), {"acceleration": True, "scale_damping": True}
    step, logs, _ = take_step(
        Curve(decay, b), "mse", TIMES, COUNTS, solver=solver, damping=1e-3, **defaults
    )
    j = dense.jacobian(lambda at: decay(np, at, TIMES), b, step=1e-3)
    damped = j.T @ j + logs["damping"] * np.diag(np.diag(j.T @ j))
    straight = np.linalg.solve(damped, j.T @ (COUNTS - decay(np, b, TIMES)).ravel())
    departure = (decay(np, b + straight, TIMES) - decay(np, b, TIMES)).ravel() - j @ straight
    bent = straight - np.linalg.solve(damped, j.T @ departure)
    losses = [np.sum((decay(np, b + it, TIMES) - COUNTS) ** 2) for it in (bent, straight)]
    assert losses[0] < losses[1]
    assert_allclose(step, bent, rtol=1e-6)


def test_rows_that_do_not_fit_are_streamed_to_the_same_step():
    x = np.linspace(0, 4e-3, 1501)[:, None]
    y, sizes = decay(np, [3e4, 900, 500], x), Sizes(3, len(x), 1)
    assert sizes.memory("parameter") < 1e5 < sizes.memory("parameter", keeps_rows=True)
    fits = [Curve(decay, [2.5e4, 1100, 400]) for _ in range(2)]
    for model, limit in zip(fits, (1e5, 1e9), strict=True):
        fit(model, "mse", x, y, 2, solver="parameter", max_memory=limit, chunk_size=400)
    assert_allclose(fits[0].b.numpy(), fits[1].b.numpy(), rtol=1e-10)


def test_several_outputs_count_with_their_loss_weights():
    inputs = keras.Input((2,))
    hidden = layers.Dense(2, "tanh")(inputs)
    model = keras.Model(inputs, [layers.Dense(2)(hidden), layers.Dense(1)(hidden)])
    f, j = dense.model_jacobian(model, X)
    shares, before = np.repeat([2 / 10, 2 * 3 / 5], [10, 5]), flat(model.get_weights())
    optimizer = ahf.LevenbergMarquardt(acceleration=False, scale_damping=False)
    trainer = trainer_for(model, optimizer, ["mse", "mse"], loss_weights=[1, 3], run_eagerly=True)
    logs = trainer.train_on_batch(X, (Y, Y[:, :1]), return_dict=True)
    gradient = j.T @ (shares * (f - flat([Y, Y[:, :1]])))
    expected = dense_step(j.T * shares @ j, gradient, logs["damping"])
    assert trainer.route["space"] == "parameter"
    assert_allclose(flat(model.get_weights()) - before, expected, atol=1e-8)


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["convolution", "recurrence", "masked embedding", "attention"])
def test_rows_through_other_layers_give_the_step_of_the_columns(name):
    def attention(x):
        return layers.LayerNormalization()(layers.MultiHeadAttention(1, 3)(x, x))

    def step(solver):
        shape, *body = {
            "convolution": [(4, 4, 1), layers.Conv2D(2, 2), layers.MaxPool2D(), layers.Flatten()],
            "recurrence": [(3, 2), layers.GRU(2)],
            "masked embedding": [(3,), layers.Embedding(4, 2, mask_zero=True)],
            "attention": [(3, 3), attention, layers.Flatten()],
        }[name]
        x, labels = normal(6, *shape), np.arange(6) % 3
        if name == "masked embedding":
            x, labels = np.arange(18).reshape(6, 3) % 4, np.arange(18).reshape(6, 3) % 3
        node = inputs = keras.Input(shape)
        for layer in [*body, layers.Dense(3, "softmax")]:
            node = layer(node)
        model = keras.Model(inputs, node)
        model.set_weights([normal(*weight.shape) for weight in model.weights])
        loss = "sparse_categorical_crossentropy"
        return take_step(model, loss, x, labels, eagerly=solver == "columns", solver=solver)

    (by_rows, _, route), (by_columns, _, _) = step("auto"), step("columns")
    assert route["space"] in SPACES
    assert_allclose(by_rows, by_columns, atol=1e-6)


class Centred(layers.Layer):
    def call(self, x):
        return x - keras.ops.mean(x, axis=0)


@pytest.mark.parametrize(
    "coupling", [Centred, layers.BatchNormalization, lambda: layers.Dropout(0.5)]
)
def test_examples_that_affect_each_other_are_not_taken_apart(coupling):
    model = chain((2,), layers.Dense(2, "tanh"), coupling(), layers.Dense(2))
    g, gradient = squares(model)
    step, logs, route = take_step(model, "mse", X, Y)
    assert route["space"] == "columns"
    assert_allclose(step, dense_step(g, gradient, logs["damping"]), atol=1e-7)


def test_a_loss_that_couples_examples_is_not_taken_apart():
    def variance(y, f):
        return keras.ops.mean((f - y - keras.ops.mean(f - y)) ** 2)

    model = mlp(2, (2,), 2)
    f, j = dense.model_jacobian(model, X)
    hessian = 2 * (np.eye(10) - 1 / 10) / 10
    step, logs, _ = take_step(model, variance, X, Y)
    expected = dense_step(j.T @ hessian @ j, j.T @ hessian @ (f - Y.ravel()), logs["damping"])
    assert_allclose(step, expected, atol=1e-8)


@pytest.mark.parametrize("solver", ["auto", "cg"])
@pytest.mark.parametrize("added", [True, False])
def test_squares_that_bypass_the_outputs_count(added, solver):
    """Only they say anything about the second weight."""

    def line(m, b, x):
        if added:
            model.add_loss(m.square(1e3 * b[1] - 7))
        return b[0] * x[:, :1] + b[1] * x[:, 1:]

    def loss(y, f):
        return (y - f) ** 2 + (0 if added else (model(np.array([[0.0, 1e3]])) - 7) ** 2)

    model, x = Curve(line, [0.0, 0.0]), X * [1, 0]
    logs = fit(model, loss, x, 2 * x[:, :1], 10, solver=solver)
    assert_allclose(model.b.numpy(), [2, 7e-3], rtol=1e-8)
    assert_allclose(logs["rho"][:3], 1, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-7), ("float32", 2e-3)])
def test_a_badly_scaled_curve_is_fitted_and_stays_so(dtype, rtol):
    keras.config.set_floatx(dtype)
    keras.config.set_dtype_policy(dtype)
    start, tight = [1e3, 1e2, 0.0], {"xtol": 1e-15, "ftol": 1e-15, "x_scale": "jac", "jac": "cs"}
    expected = least_squares(lambda b: (decay(np, b, TIMES) - COUNTS).ravel(), start, **tight).x
    model = Curve(decay, start)
    logs = fit(model, "mse", TIMES, COUNTS, 100, jit_compile="auto")
    assert_allclose(model.b.numpy(), expected, rtol=rtol)
    assert np.all(np.diff(logs["loss"]) <= 1e3 * np.finfo(dtype).eps * logs["loss"][1:])
    assert logs["step_size"][-1] == 0
    assert all(np.isfinite(values).all() for values in logs.values())


def test_a_step_into_nan_is_retried():
    model = Curve(lambda m, b, x: m.sqrt(b[0]) * x, [100.0])
    logs = fit(model, "mse", X, 0.1 * X, 30, damping=1e-6)
    assert logs["trials"][0] > 1
    assert_allclose(model.b.numpy(), [0.01])


def test_a_layer_copes_with_badly_scaled_inputs():
    x = normal(20, 3) * [1e-6, 1, 1e6]
    y = x @ [[2e6], [-1], [3e-6]] + 0.1 * normal(20, 1, seed=5)
    model = chain((3,), layers.Dense(1, use_bias=False))
    fit(model, "mse", x, y, 25)
    scales = np.abs(x).max(axis=0)
    expected = np.linalg.lstsq(x / scales, y)[0] / scales[:, None]
    assert_allclose(model.get_weights()[0], expected, rtol=1e-6)


def test_a_constraint_that_binds_gives_the_constrained_minimum():
    x = normal(20, 3) + 1
    y = x @ [1, -0.5, 2]
    outside = [-1.0, 1.0, 1.0]
    model = Curve(lambda m, b, x: x @ b[:, None], outside, constraint=keras.constraints.NonNeg())
    fit(model, "mse", x, y, 25, solver="parameter")
    assert_allclose(model.b.numpy(), nnls(x, y)[0], atol=1e-7)


def test_a_start_at_the_minimum_keeps_its_solver():
    """There the gradient is nothing but rounding, and differs from route to route."""
    x, y = normal(20, 3), normal(20, seed=5)
    model = Curve(lambda m, b, x: x @ b[:, None], np.linalg.lstsq(x, y)[0])
    step, _, route = take_step(model, "mse", x, y)
    assert route["space"] == "parameter"
    assert_allclose(step, 0, atol=1e-14)


def test_a_loss_without_curvature_falls():
    model = Curve(lambda m, b, x: b[0] + 0 * x, [50.0])
    fit(model, "mae", X[:, :1], Y[:, :1], 60)
    assert_allclose(model.b.numpy(), [np.median(Y[:, 0])], atol=1e-5)


def test_small_batches_do_not_chase_their_noise():
    x = normal(1603, 8)  # with a short last batch
    model, truth = chain((8,), layers.Dense(1)), normal(8, 1, seed=5)
    trainer = trainer_for(model, ahf.LevenbergMarquardt(), "mse", jit_compile=False)
    trainer.fit(x, x @ truth + 0.3 * normal(1603, 1, seed=6), batch_size=8, verbose=0)
    # Fitting each batch exactly would leave an error above the noise.
    assert np.linalg.norm(model.get_weights()[0] - truth) < 0.2


def test_a_checkpoint_resumes_exactly(tmp_path):
    def new_trainer(optimizer):
        return trainer_for(mlp(2, (2,), 2), optimizer, "mse", run_eagerly=True)

    first = new_trainer(ahf.LevenbergMarquardt(max_memory=1e8))
    first.train_on_batch(X, Y)
    first.save_weights(tmp_path / "m.weights.h5")
    second = new_trainer(keras.optimizers.deserialize(keras.optimizers.serialize(first.optimizer)))
    second.load_weights(tmp_path / "m.weights.h5")
    for trainer in (first, second):
        trainer.train_on_batch(X, Y)
    assert second.optimizer.options.max_memory == 1e8
    assert_array_equal(flat(first.get_weights()), flat(second.get_weights()))


def test_a_bad_batch_raises_and_changes_nothing():
    model = mlp(2, (2,), 2)
    trainer = trainer_for(model, ahf.LevenbergMarquardt(), "mse", jit_compile=False)
    trainer.train_on_batch(X, Y)
    before = flat([*model.variables, *trainer.optimizer.variables])
    with pytest.raises(FloatingPointError, match="targets contain NaN"):
        trainer.train_on_batch(X, Y * np.nan)
    assert_array_equal(flat([*model.variables, *trainer.optimizer.variables]), before)


@pytest.mark.parametrize(
    ("sizes", "solver"),
    [
        (Sizes(900, 1000, 1), "parameter"),
        (Sizes(900, 10**6, 1), "parameter"),
        (Sizes(20_000, 1000, 1), "residual"),
        (Sizes(10**6, 1000, 1), "cg"),  # J does not fit
        (Sizes(5000, 500, 10), "cg"),  # it fits, but does not pay
        (Sizes(300), "columns"),
        (Sizes(3000), "cg"),
    ],
)
def test_the_sizes_decide_the_solver(sizes, solver):
    assert choose(sizes, LevenbergMarquardtOptions()) == solver


def test_a_solver_that_cannot_work_is_refused():
    with pytest.raises(UnsupportedError, match="`max_memory` is 100"):
        take_step(mlp(2, (2,), 2), "mse", X, Y, solver="parameter", max_memory=100)
    with pytest.raises(UnsupportedError, match="do not affect each other"):
        take_step(chain((2,), layers.Dense(2), Centred()), "mse", X, Y, solver="residual")
    with pytest.raises(ValueError, match="`damping` must be greater than 0"):
        ahf.LevenbergMarquardt(damping=0)
