"""Gv and Hv against the paper's algorithms and against dense matrices."""

import dense
import keras
import numpy as np
import pytest
import reference
import tensorflow as tf
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from keras import layers
from numpy.testing import assert_allclose
from reference import flat
from scipy.linalg import block_diag
from scipy.special import expit, softmax
from small import batches, chain, cross_entropy, direction, evaluation, mlp, normal, pure_model

import adaptive_hf as ahf
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.backend.layers import LONGEST_UNROLLED
from adaptive_hf.optim.curvature.products import PRODUCTS
from adaptive_hf.optim.model.routes import suits_forward_mode

pytestmark = pytest.mark.usefixtures("float64")
losses = keras.losses


def as_in_a_step(kind):
    """A step uses forward mode where the model allows, which the public products never do."""

    def product(model, loss, x, y, sample_weight=None, chunk_size=None):
        data = [None if part is None else tf.constant(part) for part in (x, y, sample_weight)]
        pure = pure_model(model, loss, *data)

        def multiply(v):
            objective = pure.objective(data, forward_mode=not chunk_size)
            return PRODUCTS[kind](objective.in_chunks(chunk_size))(v)

        return lambda v: Compiled(multiply, xla=not chunk_size)([tf.constant(part) for part in v])

    return product


def assert_dense(model, loss, x, y, output_hessian, twin=None, **options):
    """`output_hessian` maps the flat outputs of `twin`, by default the model itself, to H_L."""
    outputs, j = dense.model_jacobian(twin or model, x)
    v = direction(model)
    expected = j.T @ output_hessian(outputs) @ j @ flat(v)
    forward = (
        [as_in_a_step("gauss_newton")] if suits_forward_mode(pure_model(model, loss, x, y)) else []
    )
    for product in [ahf.gauss_newton, *forward]:
        found = product(model, loss, x, y, **options)(v)
        assert_allclose(flat(found), expected, atol=1e-6 * np.abs(expected).max())


def mean_square(outputs):
    return 2 / len(outputs) * np.eye(len(outputs))


def softmax_blocks(logits, weights):
    p = softmax(logits.reshape(len(weights), -1), axis=1)
    return block_diag(
        *(w * (np.diag(row) - np.outer(row, row)) for w, row in zip(weights, p, strict=True))
    )


def test_gradient_and_products_match_algorithms_1_4_and_5():
    model, ((x, y),) = mlp(hidden=(5, 4)), batches(1)
    weights, v = model.get_weights(), direction(model)
    found = evaluation(model, cross_entropy(), x, y)
    assert_allclose(found.loss, reference.loss(weights, x, y), rtol=1e-13)
    assert_allclose(flat(found.gradient), flat(reference.gradient(weights, x, y)), atol=1e-13)
    for kind in ("hessian", "gauss_newton"):
        expected = flat(reference.curvature_product(weights, x, y, v, exact=kind == "hessian"))
        for product in (getattr(ahf, kind), as_in_a_step(kind)):
            assert_allclose(flat(product(model, cross_entropy(), x, y)(v)), expected, atol=1e-12)


def test_hv_matches_the_dense_hessian():
    model, ((x, y),) = mlp(), batches(1)
    weights, v = model.get_weights(), direction(model)
    h = dense.jacobian(
        lambda w: flat(reference.gradient(reference.shaped(w, weights), x, y)), flat(weights)
    )
    assert_allclose(flat(ahf.hessian(model, cross_entropy(), x, y)(v)), h @ flat(v), atol=1e-7)


def test_hv_of_an_lstm_is_gv_at_an_exact_fit():
    model, x = chain((3, 2), layers.LSTM(2)), normal(4, 3, 2)
    _, j = dense.model_jacobian(model, x)
    v = direction(model)
    assert_allclose(
        flat(ahf.hessian(model, "mse", x, model(x))(v)), j.T @ j @ flat(v) / 4, atol=1e-7
    )


def attention():
    inputs = keras.Input((3, 2))
    return keras.Model(inputs, layers.MultiHeadAttention(2, 2)(inputs, inputs))


def after_dense(layer):
    return chain((3,), layers.Dense(4, "tanh"), layer, layers.Dense(2))


MODELS = {
    "Conv1D": lambda: chain(
        (5, 2), layers.Conv1D(2, 3, activation="tanh"), layers.GlobalMaxPool1D()
    ),
    "Conv2D, MaxPool2D": lambda: chain(
        (6, 6, 1), layers.Conv2D(2, 3, activation="relu"), layers.MaxPool2D()
    ),
    "Conv3D": lambda: chain((3, 3, 3, 1), layers.Conv3D(1, 2, activation="tanh")),
    "SeparableConv2D, AveragePooling2D": lambda: chain(
        (4, 4, 2), layers.SeparableConv2D(2, 3, activation="tanh"), layers.AveragePooling2D(2)
    ),
    "Conv2DTranspose": lambda: chain((2, 2, 1), layers.Conv2DTranspose(1, 2, 2, activation="tanh")),
    "BatchNormalization": lambda: after_dense(layers.BatchNormalization()),
    "LayerNormalization": lambda: after_dense(layers.LayerNormalization()),
    "Dropout": lambda: after_dense(layers.Dropout(0.5)),
    "SimpleRNN": lambda: chain((3, 2), layers.SimpleRNN(2, return_sequences=True)),
    "LSTM": lambda: chain((3, 2), layers.LSTM(2, dropout=0.3, recurrent_dropout=0.3)),
    "GRU": lambda: chain((3, 2), layers.GRU(2)),
    "MultiHeadAttention": attention,
}


@pytest.mark.parametrize("name", MODELS)
def test_gv_for_each_layer(name):
    model = MODELS[name]()
    x, y = normal(5, *model.input_shape[1:]), normal(5, *model.output_shape[1:])
    assert_dense(model, "mse", x, y, mean_square)


def test_gv_for_repeated_ids_and_a_bidirectional_lstm():
    model = chain((4,), layers.Embedding(4, 2), layers.Bidirectional(layers.LSTM(1)), dtype="int32")
    assert_dense(model, "mse", np.array([[1, 1, 2, 1], [3, 1, 3, 3]]), normal(2, 2), mean_square)


LABELS, BITS = np.array([0, 2, 1, 1]), np.eye(3)[[0, 2, 1, 1]]
LOSSES = {
    "sparse": (losses.SparseCategoricalCrossentropy, "softmax", LABELS),
    "categorical": (losses.CategoricalCrossentropy, "softmax", BITS),
    "binary": (losses.BinaryCrossentropy, "sigmoid", BITS),
}


@pytest.mark.parametrize("from_logits", [True, False])
@pytest.mark.parametrize("name", LOSSES)
def test_gv_for_cross_entropies_with_sample_weights(name, from_logits):
    loss, head, y = LOSSES[name]
    weights = np.array([0.5, 0.0, 2.0, 1.0])

    def output_hessian(z):
        if head == "softmax":
            return softmax_blocks(z, weights / 4)
        return np.diag(expit(z) * expit(-z) * weights.repeat(3) / 12)

    model = mlp(2, head=None if from_logits else head)
    assert_dense(
        model,
        loss(from_logits=from_logits),
        normal(4, 2),
        y,
        output_hessian,
        mlp(2),
        sample_weight=weights,
    )


@pytest.mark.parametrize(
    ("loss", "second_derivative"),
    [
        ("log_cosh", lambda r: np.cosh(r) ** -2 / 12),
        (losses.Huber(0.7, reduction="sum"), lambda r: (abs(r) < 0.7) / 3),
        (lambda y, f: keras.ops.sum((f - y) ** 4, axis=1), lambda r: 3 * r**2),
    ],
)
def test_gv_for_other_losses(loss, second_derivative):
    assert_dense(
        mlp(2), loss, normal(4, 2), BITS, lambda f: np.diag(second_derivative(f - BITS.ravel()))
    )


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.SparseCategoricalCrossentropy(from_logits=True), [[0.25, -0.25], [-0.25, 0.25]]),
        (losses.BinaryCrossentropy(from_logits=True), [[0.25]]),
    ],
)
def test_loss_hessian_at_zero_logits(loss, expected):
    model = keras.Sequential([keras.Input((1,)), layers.Dense(len(expected), None, False, "zeros")])
    for product in (ahf.gauss_newton, ahf.hessian):
        multiply = product(model, loss, np.ones((1, 1)), np.ones(1))
        assert_allclose([multiply([e[None]])[0][0] for e in np.eye(len(expected))], expected)


@pytest.mark.parametrize("chunk_size", [None, 2])
def test_a_masked_time_axis_shares_one_normalisation(chunk_size):
    model = chain((3,), layers.Embedding(4, 2, mask_zero=True), layers.Dense(3), dtype="int32")
    x, y = np.array([[1, 2, 0], [3, 0, 0], [2, 2, 1]]), np.array([[0, 1, 2], [2, 0, 0], [1, 1, 0]])
    share = (x.ravel() > 0) / 6
    assert_dense(
        model, cross_entropy(), x, y, lambda z: softmax_blocks(z, share), chunk_size=chunk_size
    )

    z, j = dense.model_jacobian(model, x)
    p, hits = softmax(z.reshape(9, 3), axis=1), np.eye(3)[y.ravel()]
    found = evaluation(model, cross_entropy(), x, y, chunk_size=chunk_size)
    assert_allclose(found.loss, -share @ np.log((p * hits).sum(1)), rtol=1e-6)
    assert_allclose(flat(found.gradient), j.T @ (share[:, None] * (p - hits)).ravel(), atol=1e-6)


def test_a_kernel_regularizer_counts_in_loss_gradient_and_curvature():
    model = chain(
        (2,), layers.Dense(1, use_bias=False, kernel_regularizer=keras.regularizers.L2(0.25))
    )
    x, y, (w,), (v,) = normal(4, 2), np.ones((4, 1)), model.get_weights(), direction(model)
    found = evaluation(model, "mse", x, y)
    assert_allclose(found.loss, np.mean((x @ w - y) ** 2) + 0.25 * np.sum(w**2))
    assert_allclose(found.gradient[0], x.T @ (x @ w - y) / 2 + 0.5 * w)
    assert_allclose(ahf.gauss_newton(model, "mse", x, y)([v])[0], x.T @ x @ v / 2 + 0.5 * v)


BLOCKS = st.one_of(
    st.builds(
        lambda n, f: lambda: layers.Dense(n, f),
        st.integers(1, 4),
        st.sampled_from(["relu", "tanh", "gelu"]),
    ),
    st.sampled_from(
        [layers.BatchNormalization, layers.LayerNormalization, lambda: layers.Dropout(0.5)]
    ),
)


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(BLOCKS, min_size=1, max_size=4))
def test_g_is_symmetric_linear_and_positive_semidefinite(blocks):
    model, ((x, y),) = chain((12,), *(block() for block in blocks), layers.Dense(3)), batches(1)
    product = ahf.gauss_newton(model, cross_entropy(), x, y)
    u, v = direction(model, 1), direction(model, 2)
    gu, gv = flat(product(u)), flat(product(v))
    assert_allclose(flat(u) @ gv, flat(v) @ gu, rtol=1e-8)
    assert_allclose(
        flat(product([a - 3 * b for a, b in zip(u, v, strict=True)])), gu - 3 * gv, atol=1e-8
    )
    assert flat(v) @ gv >= 0


def test_gv_for_a_sequence_too_long_to_unroll():
    model = chain((LONGEST_UNROLLED + 1, 1), layers.SimpleRNN(1))
    assert_dense(model, "mse", normal(2, LONGEST_UNROLLED + 1, 1), normal(2, 1), mean_square)


def test_a_misshapen_vector_is_refused():
    model, ((x, y),) = mlp(), batches(1)
    with pytest.raises(ValueError, match="shapes of the trainable variables"):
        ahf.gauss_newton(model, cross_entropy(), x, y)(direction(model)[::-1])
