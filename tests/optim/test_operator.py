"""The curvature operator against dense float64 matrices."""

import dense
import keras
import numpy as np
import pytest
import reference
import tensorflow as tf
from keras import layers
from numpy.testing import assert_allclose
from reference import flat
from scipy.sparse.linalg import aslinearoperator, cg
from scipy.stats import norm
from small import chain, direction, mlp, normal

import adaptive_hf as ahf
from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.curvature import spectrum
from adaptive_hf.optim.solvers import output_space

pytestmark = pytest.mark.usefixtures("float64")
X, Y, SHARES = normal(11, 3), normal(11, 2, seed=4), np.linspace(0, 2, 11)


def network():
    hidden = layers.Dense(4, "tanh", kernel_regularizer=keras.regularizers.L2(0.05))
    return chain((3,), hidden, layers.Dense(2))


def dense_matrix(kind, model, scale=1.0):
    """By differences of a NumPy copy of `network` under the weighted squared error."""
    weights, shares = model.get_weights(), scale * np.repeat(SHARES, 2) / Y.size

    def outputs(theta):
        w1, b1, w2, b2 = reference.shaped(theta, weights)
        return (np.tanh(X @ w1 + b1) @ w2 + b2).ravel()

    def jacobian(theta):
        return np.stack([outputs(theta + 1e-20j * e).imag * 1e20 for e in np.eye(26)], axis=1)

    def gradient(theta):
        return jacobian(theta).T @ (2 * shares * (outputs(theta) - Y.ravel()))

    theta, ridge = flat(weights), np.diag(np.where(np.arange(26) < 12, 0.1, 0))
    if kind is ahf.hessian:
        return dense.jacobian(gradient, theta) + ridge
    return jacobian(theta).T * 2 * shares @ jacobian(theta) + ridge


def batched(size=4):
    return tf.data.Dataset.from_tensor_slices((X, Y, SHARES)).batch(size)


@pytest.mark.parametrize("kind", [ahf.gauss_newton, ahf.hessian])
@pytest.mark.parametrize("source", ["arrays", "chunks", "data set"])
def test_everything_matches_the_dense_matrix_with_a_short_last_batch(kind, source):
    model = network()
    data = [batched()] if source == "data set" else [X, Y, SHARES]
    h = kind(model, "mse", *data, chunk_size=4 if source == "chunks" else None)
    matrix, v = dense_matrix(kind, model), direction(model)
    spectrum_ = np.linalg.eigvalsh(matrix)[::-1]

    assert_allclose(flat(h(v)), matrix @ flat(v), atol=1e-7)
    assert_allclose(h @ np.eye(26), matrix, atol=1e-7)
    values, vectors = h.eigenpairs(3)
    assert_allclose(values, spectrum_[:3], atol=1e-7)
    assert_allclose(matrix @ vectors, vectors * values, atol=1e-7)
    assert_allclose(vectors.T @ vectors, np.eye(3), atol=1e-10)
    assert_allclose(h.trace(), (np.trace(matrix), 0), atol=1e-7)
    assert_allclose(h.diagonal().value, np.diag(matrix), atol=1e-7)

    density = h.density(width=0.3, samples=20, steps=15)
    expected = norm.pdf(density.grid[:, None], spectrum_, 0.3).mean(axis=1)
    assert np.all(np.abs(density.value - expected) <= 4 * density.standard_error + 1e-3)
    assert density.standard_error.max() < 0.1 * expected.max()


def test_a_summed_loss_adds_up_over_batches_and_the_penalty_counts_once():
    model, loss = network(), keras.losses.MeanSquaredError(reduction="sum")
    h = ahf.hessian(model, loss, batched(6))
    assert_allclose(h @ np.eye(26), dense_matrix(ahf.hessian, model, scale=11), atol=1e-6)


def test_chunks_of_the_hessian_keep_added_losses_and_a_loss_that_reads_weights():
    model = chain((3,), layers.Dense(2, "tanh", activity_regularizer="l2"), layers.Dense(2))

    def loss(y, f):
        return keras.ops.mean((y - f * model.weights[0][0, 0]) ** 2) ** 2

    v = flat(direction(model))
    whole, chunked = (ahf.hessian(model, loss, X, Y, chunk_size=size) @ v for size in (None, 4))
    assert_allclose(chunked, whole, rtol=1e-9)


def test_a_product_works_inside_a_graph_and_under_a_tape():
    model = network()
    g, v = ahf.gauss_newton(model, "mse", X, Y), list(map(tf.constant, direction(model)))
    assert_allclose(flat(tf.function(g, autograph=False)(v)), flat(g(v)))
    with tf.GradientTape() as tape:
        tape.watch(v)
        product = g(v)
    assert_allclose(flat(tape.gradient(product, v, output_gradients=v)), flat(product))


def test_batches_of_many_shapes():
    model, cuts = chain((3,), layers.Dense(1, use_bias=False)), np.cumsum([1, 2, 3, 4, 5])
    x = normal(21, 3)
    spec = tf.TensorSpec((None, 3), tf.float64), tf.TensorSpec((None,), tf.float64)
    data = tf.data.Dataset.from_generator(
        lambda: ((part, part[:, 0]) for part in np.split(x, cuts)), output_signature=spec
    )
    assert_allclose(ahf.gauss_newton(model, "mse", data) @ np.eye(3), 2 * x.T @ x / 21)


def test_a_block_shares_its_forward_pass_and_arrays_keep_theirs():
    passes = []

    def counted(x):
        def note(value):
            passes.append(1)
            return value

        return tf.ensure_shape(tf.numpy_function(note, [x], x.dtype, stateful=False), x.shape)

    model = chain((3,), layers.Lambda(counted, output_shape=(3,)), layers.Dense(2, "tanh"))
    for data, expected in (([X, Y], 0), ([batched(11)], 1)):
        g = ahf.gauss_newton(model, "mse", *data)
        g @ np.ones(8)
        passes.clear()
        g @ np.eye(8)
        assert len(passes) == expected


def test_scipy_solves_with_it_and_later_training_leaves_it_alone():
    model = network()
    g, matrix = ahf.gauss_newton(model, "mse", X, Y, SHARES), dense_matrix(ahf.gauss_newton, model)
    model.set_weights([0 * weight for weight in model.get_weights()])
    solution, _ = cg(g.to_scipy() + aslinearoperator(np.eye(26)), np.ones(26), rtol=1e-10)
    assert_allclose(solution, np.linalg.solve(matrix + np.eye(26), np.ones(26)), atol=1e-7)
    assert_allclose(g.eigenpairs(26)[0], np.linalg.eigvalsh(matrix)[::-1], atol=1e-7)


@pytest.mark.parametrize("convex", [True, False])
def test_few_outputs_give_the_eigenpairs_in_their_own_space(convex, monkeypatch):
    monkeypatch.setattr(output_space, "FEWEST_WEIGHTS", 0)
    model, x, labels = mlp(12, (6,), 3, head="softmax"), normal(8, 12), np.arange(8) % 3
    if convex:
        loss = "sparse_categorical_crossentropy"
        matrix = reference.gauss_newton(model.get_weights(), x, labels)
    else:
        f, j = dense.model_jacobian(model, x)
        loss, matrix = lambda _, f: keras.ops.cos(5 * f), j.T * -25 * np.cos(5 * f) / f.size @ j
    g = ahf.gauss_newton(model, loss, x, labels)
    assert (g._output_space is not None) == convex
    for k in (4, 20):  # the second reaches past G's rank
        values, vectors = g.eigenpairs(k)
        assert_allclose(values, np.linalg.eigvalsh(matrix)[::-1][:k], atol=1e-7)
        assert_allclose(matrix @ vectors, vectors * values, atol=1e-7)
        assert_allclose(vectors.T @ vectors, np.eye(k), atol=1e-9)


def test_the_standard_errors_are_those_of_the_theory(monkeypatch):
    monkeypatch.setattr(spectrum, "BLOCK_ENTRIES", 500 * 64)
    root = normal(500, 500)
    matrix = root @ root.T
    off_diagonal = np.sum(matrix**2, axis=1) - np.diag(matrix) ** 2
    trace = spectrum.trace(aslinearoperator(matrix), 400, seed=0)
    assert_allclose(trace.standard_error, np.sqrt(2 * off_diagonal.sum() / 400), rtol=0.15)
    assert abs(trace.value - np.trace(matrix)) < 3 * trace.standard_error
    diagonal = spectrum.diagonal(aslinearoperator(matrix), 400, seed=0)
    assert_allclose(diagonal.standard_error, np.sqrt(off_diagonal / 400), rtol=0.2)
    assert 0.9 < np.std((diagonal.value - np.diag(matrix)) / diagonal.standard_error) < 1.1


@pytest.mark.parametrize("entries", [[0.0] * 30, [2.0] * 30, [-5.0] * 3 + [0.0] * 25 + [1.0, 3.0]])
def test_degenerate_spectra(entries):
    matrix = aslinearoperator(np.diag(entries))
    assert_allclose(spectrum.eigenpairs(matrix, 3, 0, 0)[0], entries[::-1][:3], atol=1e-12)
    density = spectrum.density(matrix, None, None, samples=2, steps=20, seed=0)
    expected = norm.pdf(density.grid[:, None], entries, density.width).mean(axis=1)
    assert_allclose(density.value, expected, atol=1e-6 * expected.max())


def test_bad_input_is_refused_by_name():
    model = mlp(3, (2,), 2)
    by_weight = keras.losses.MeanSquaredError(reduction="mean_with_sample_weight")
    for arguments, error, words in [
        (("mse", batched().repeat()), ValueError, "never ends"),
        (("mse", batched().take(0)), ValueError, "empty"),
        (("mse", batched().unbatch()), ValueError, "must give batches"),
        (("mse", batched(), Y), ValueError, "its own targets"),
        (("mse", X), ValueError, "needs targets"),
        ((by_weight, batched()), UnsupportedError, "reductions"),
    ]:
        with pytest.raises(error, match=words):
            ahf.hessian(model, *arguments)
    h = ahf.hessian(model, "mse", X, Y * np.nan)
    for call, error, words in [
        (lambda: h @ np.ones(3), ValueError, "14 rows"),
        (lambda: h.eigenpairs(15), ValueError, "from 1 to 14"),
        (lambda: h.trace(1), ValueError, "`samples`"),
        (lambda: h.density(width=0), ValueError, "`width`"),
        (h.diagonal, FloatingPointError, "not finite"),
    ]:
        with pytest.raises(error, match=words):
            call()
