"""The function that we make of a model holds all that its loss reads and its layers assign."""

import dense
import keras
import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from keras import layers, ops
from numpy.testing import assert_allclose, assert_array_equal
from parity import assert_as_keras
from reference import flat, shaped
from small import chain, direction, mlp, normal, trainer_for, weights_after

import adaptive_hf as ahf

pytestmark = pytest.mark.usefixtures("float64")

X, Y = normal(6, 12), normal(6, 3, seed=4)
ORIGIN = np.zeros((1, 12))


def newton(**options):
    """One exact step with λ = 1, to compare with a dense solve."""
    exact = {"cg_iterations": 200, "cg_tolerance": 1e-12, "cg_progress": 0, "guard": False}
    return ahf.HessianFree("plain", 1.0, **exact | options)


def assert_least_squares_step(model, loss, x, y, residuals, **options):
    """`residuals(model)` gives the r of h = rᵀr, by plain calls."""
    start = model.get_weights()

    def at(theta):
        model.set_weights(shaped(theta, start))
        return flat(residuals(model))

    j, r = dense.jacobian(at, flat(start)), at(flat(start))
    expected = -np.linalg.solve(2 * j.T @ j + np.eye(j.shape[1]), 2 * j.T @ r)
    trainer = trainer_for(model, newton(**options), loss)
    assert trainer.train_on_batch(x, y) == pytest.approx(r @ r, rel=1e-6)
    assert_allclose(flat(model.get_weights()) - flat(start), expected, atol=1e-6)
    return trainer.route


def pinned(model):
    return lambda y, f: ops.mean((y - f) ** 2) + ops.sum((model(ORIGIN) - 3) ** 2)


def reading_a_kernel(model):
    return lambda y, f: ops.mean((y - f) ** 2) + ops.sum(ops.abs(model.layers[0].kernel))


@pytest.mark.parametrize("loss_of", [pinned, reading_a_kernel])
def test_a_loss_that_reads_the_weights_gets_keras_gradient(loss_of):
    assert_as_keras(lambda: (model := mlp(), loss_of(model)), X, Y)


def test_a_loss_that_calls_the_model_counts_in_the_curvature():
    model = mlp()
    route = assert_least_squares_step(
        model, pinned(model), X, Y, lambda it: [(it(X) - Y) / Y.size**0.5, it(ORIGIN) - 3]
    )
    assert route["space"] == "parameter"


def test_kfac_lowers_a_term_that_only_the_loss_computes():
    model = mlp()
    trainer_for(model, ahf.KFAC(learning_rate=0.2), pinned(model)).fit(X, Y, epochs=150, verbose=0)
    assert_allclose(model(ORIGIN), 3, atol=0.5)


class Residual(layers.Layer):
    def __init__(self, square):
        super().__init__()
        self.square = square

    def call(self, h):
        self.add_loss(0.5 * self.square(ops.tanh(h) - 0.3))
        return h


@pytest.mark.parametrize(
    ("square", "options"),
    [
        (lambda r: ops.mean(r**2), {}),
        (lambda r: ops.mean(ops.square(r)), {"chunk_size": 4}),
    ],
)
def test_a_square_in_add_loss_counts_in_the_curvature(square, options):
    model = chain((12,), layers.Dense(3), Residual(square))

    def residuals(it):
        return [(it(X) - Y) / Y.size**0.5, (np.tanh(it(X)) - 0.3) * (0.5 / Y.size) ** 0.5]

    assert_least_squares_step(model, "mse", X, Y, residuals, **options)


@pytest.mark.parametrize(
    "square",
    [
        lambda r: tf.reduce_mean(r * r),
        lambda r: tf.nn.l2_loss(r) / 9,
        lambda r: tf.reduce_mean(tf.math.squared_difference(r + 1, 1)),
        lambda r: keras.losses.MeanSquaredError()(ops.zeros_like(r), r),
    ],
)
def test_every_way_of_writing_the_square_gives_the_same_curvature(square):
    model = chain((12,), layers.Dense(3), Residual(square))
    _, j = dense.model_jacobian(chain((12,), layers.Dense(3, "tanh")), X)
    v = direction(model)
    found = ahf.gauss_newton(model, None, X, None)(v)
    assert_allclose(flat(found), j.T @ j @ flat(v) / Y.size, atol=1e-7)


class WithSlopes(keras.Model):
    """Returns u and its first or second derivative in the first input."""

    def __init__(self, order):
        super().__init__()
        self.order, self.u = order, mlp(12, outputs=1)

    def call(self, x):
        first, rest = tf.slice(x, [0, 0], [-1, 1]), x[:, 1:]
        with tf.GradientTape() as outer:
            outer.watch(first)
            with tf.GradientTape() as inner:
                inner.watch(first)
                u = self.u(tf.concat([first, rest], axis=1))
            slope = inner.gradient(u, first)
        return tf.concat([u, slope if self.order == 1 else outer.gradient(slope, first)], axis=1)


@pytest.mark.parametrize("order", [1, 2])
def test_a_model_that_differentiates_in_its_inputs(order):
    model, y = WithSlopes(order), Y[:, :2]
    model(X)
    route = assert_least_squares_step(model, "mse", X, y, lambda it: [(it(X) - y) / y.size**0.5])
    assert (route["xla"], route["space"]) == (True, "parameter")


class Traced(keras.Model):
    def __init__(self):
        super().__init__()
        self.inner = mlp()

    @tf.function
    def call(self, x):
        return self.inner(x)


def test_a_call_that_is_a_tf_function_follows_the_weights():
    model = Traced()
    model(X)
    assert_least_squares_step(model, "mse", X, Y, lambda it: [(it(X) - Y) / Y.size**0.5])


def test_weights_that_are_read_past_keras_are_refused(tmp_path):
    mlp().export(tmp_path, verbose=False)
    saved = layers.TFSMLayer(tmp_path, call_training_endpoint="serve")
    with pytest.raises(ValueError, match=r"reads .*kernel.* past Keras"):
        trainer_for(keras.Sequential([keras.Input((12,)), saved]), loss="mse").train_on_batch(X, Y)


def spectral():
    keras.utils.set_random_seed(0)
    return chain((12,), layers.SpectralNormalization(layers.Dense(8)), layers.Dense(3))


class Halving(layers.Dense):
    def call(self, x, training=False):
        before = super().call(x)
        if training:
            self.kernel.assign(self.kernel / 2)
        return before + super().call(x)


@pytest.mark.parametrize("build", [spectral, lambda: chain((12,), Halving(3))])
def test_a_layer_that_assigns_its_own_weight_trains_as_in_keras(build):
    assert_as_keras(build, X, Y)


@pytest.mark.parametrize("optimizer", [ahf.HessianFree, ahf.KFAC])
def test_the_logged_loss_of_such_a_layer_is_that_of_its_predictions(optimizer):
    model = spectral()
    logs = trainer_for(model, optimizer(), "mse").fit(X, Y, epochs=60, verbose=0).history
    assert np.linalg.norm(model.layers[0].kernel, 2) < 1.2
    assert np.mean((model(X) - Y) ** 2) <= 1.5 * logs["loss"][-1] < logs["loss"][0]


class Watching(layers.Layer):
    def __init__(self):
        super().__init__()
        self.size = keras.metrics.Mean("size")

    def call(self, h):
        self.size.update_state(ops.mean(h**2))
        return h


class Mixed(keras.Model):
    """Has a metric of its own, a weight that nothing uses, and a `call` without `training`."""

    def __init__(self):
        super().__init__()
        self.body = chain((12,), layers.Dense(4), layers.Dropout(0.5), Watching(), layers.Dense(3))
        self.peak, self.unused = keras.metrics.Mean("peak"), self.add_weight((2,), "ones")

    def call(self, x):
        self.peak.update_state(ops.max(f := self.body(x)))
        return f


@pytest.mark.filterwarnings("ignore:Gradients do not exist")
def test_metrics_of_layers_and_models_and_unused_weights_are_as_in_keras():
    trainer = assert_as_keras(Mixed, X, Y, batch_size=3, validation_data=(X, Y))
    assert min(trainer.history.history["size"]) > 0
    assert_array_equal(trainer.model.unused, 1)


def test_a_layers_metric_sees_each_batch_once_however_often_a_step_looks():
    model = chain((12,), layers.Dense(3), watching := Watching())
    expected = np.mean(model(X) ** 2)
    logs = trainer_for(model, loss="mse").train_on_batch(X, Y, return_dict=True)
    assert (logs["size"], watching.size.count.numpy()) == (pytest.approx(expected), 1)


def noisy():
    noise = layers.Lambda(lambda h: h + tf.random.normal(tf.shape(h), dtype=h.dtype), name="noisy")
    return chain((12,), layers.Dense(3), noise)


def test_tf_random_is_refused_with_its_cause_only_where_passes_must_repeat():
    with pytest.raises(ValueError, match=r"noisy.*tf\.random, use keras\.random"):
        trainer_for(noisy(), loss="mse").train_on_batch(X, Y)
    assert np.isfinite(trainer_for(noisy(), keras.optimizers.SGD(), "mse").train_on_batch(X, Y))


def test_a_py_function_trains_only_without_second_derivatives():
    def outside(h):
        return tf.ensure_shape(tf.py_function(tf.sin, [h], h.dtype), h.shape)

    def build():
        return chain((12,), layers.Dense(3), layers.Lambda(outside, (3,), name="outside"))

    with pytest.raises(ValueError, match="outside"):
        trainer_for(build(), loss="mse").train_on_batch(X, Y)
    assert_as_keras(build, X, Y)


@pytest.mark.parametrize("optimizer", [keras.optimizers.Adam, ahf.HessianFree, ahf.KFAC])
def test_an_index_out_of_range_is_named_and_changes_nothing(optimizer):
    model = chain((2,), layers.Embedding(10, 4), layers.Flatten(), layers.Dense(3), dtype="int32")
    trainer = trainer_for(model, optimizer(), "mse")
    for _ in range(3):
        trainer.train_on_batch(np.array([[1, -1]]), Y[:1])
    before = flat(model.get_weights())
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"17 is not in \[0, 10\)"):
        trainer.train_on_batch(np.array([[1, 17]]), Y[:1])
    assert trainer.route["xla"]
    assert_array_equal(flat(model.get_weights()), before)


@pytest.mark.parametrize(
    "optimizer", [ahf.HessianFree, lambda: ahf.HessianFree(curvature_batch_size=4, chunk_size=3)]
)
def test_a_sparse_matrix_gives_the_step_of_the_dense_one(optimizer):
    x = X * (X > 0)
    trainer = trainer_for(model := mlp(), optimizer(), "mse")
    trainer.fit(scipy.sparse.csr_matrix(x), Y, shuffle=False, verbose=0)
    expected = weights_after(mlp(), optimizer(), [(x, Y)], "mse")
    assert_allclose(flat(model.get_weights()), expected, atol=1e-9)


class Operator(keras.Model):
    """Evaluates each of some functions at all of some points."""

    def __init__(self):
        super().__init__()
        self.branch, self.trunk = layers.Dense(3), layers.Dense(3)

    def call(self, inputs):
        return self.branch(inputs[0]) @ ops.transpose(self.trunk(inputs[1]))


@pytest.mark.parametrize("option", ["chunk_size", "curvature_batch_size"])
def test_inputs_of_different_lengths_cannot_be_cut(option):
    trainer = trainer_for(Operator(), ahf.HessianFree(**{option: 4}), "mse")
    with pytest.raises(ValueError, match=rf"{option} takes some rows .* \[5, 8\] rows"):
        trainer.train_on_batch((normal(8, 2), normal(5, 1)), normal(8, 5))


@pytest.mark.parametrize(
    "layer",
    [
        lambda: layers.Lambda(lambda h: h - ops.mean(h, axis=0), name="culprit"),
        lambda: Residual(lambda r: ops.sum(r**2)),
    ],
)
def test_chunks_are_refused_where_they_would_change_the_loss(layer):
    model = chain((12,), layers.Dense(3), culprit := layer())
    with pytest.raises(ValueError, match=f"chunk_size would change the result of '{culprit.name}'"):
        trainer_for(model, ahf.HessianFree(chunk_size=4), "mse").train_on_batch(X, Y)
