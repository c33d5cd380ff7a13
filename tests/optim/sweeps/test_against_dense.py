"""Gv, Hv and a whole step for every Keras layer and loss, against dense float64 matrices.

The reference takes first derivatives from a plain tape, row by row, and second derivatives from
central differences of those. It uses no substitute, no compiler and no derivative of a derivative.
"""

import re

import catalogue
import dense
import keras
import numpy as np
import pytest
import tensorflow as tf
from catalogue import LAYERS, LOSSES, partly_quick, public
from checkout import ROOT
from numpy.testing import assert_allclose
from reference import flat, shaped
from small import chain, direction, normal, trainer_for

import adaptive_hf as ahf

pytestmark = pytest.mark.usefixtures("float64")

# Behind a weight, HessianFree refuses these. Before the first weight they work.
# TensorFlow's gradient of a warp is not its transpose.
REFUSED_BEHIND_WEIGHTS = {
    *("RandomPerspective", "RandomRotation", "RandomShear", "RandomTranslation", "RandomZoom"),
}
REFUSED_LOSSES = {"CTC"}
# Their gradient is a stand-in for the true one, so its differences are no reference for Hv.
SURROGATE_GRADIENT = {"TernaryDense", "RandomHue", "RandomSaturation"}
# The effects that it draws make its gradient jump, so differences are no reference for Hv either.
JUMPY = {"AugMix"}
# Not convex, but too slightly for the probe to notice, so a step uses H_L itself.
NEARLY_CONVEX = {"BinaryFocalCrossentropy"}
# These add to the loss or assign a weight, which the reference does not follow. See their tests.
TESTED_APART = {"ActivityRegularization", "SpectralNormalization"}


class Reference:
    """`slope` is the loss's gradient in the model's outputs."""

    def __init__(self, model, x, slope, rounded=False, traced=False):
        self.call = tf.function(model.stateless_call) if traced else model.stateless_call
        self.x, self.slope = tf.convert_to_tensor(x), slope
        self.step, self.tolerance = (1e-3, 5e-3) if rounded else (1e-6, 1e-5)
        self.state = [tf.constant(it.numpy()) for it in model.non_trainable_variables]
        self.start = [variable.numpy() for variable in model.trainable_variables]
        self.outputs, self.j = self.outputs_and_jacobian(flat(self.start))
        self.loss_hessian = dense.jacobian(
            lambda f: slope(f.reshape(self.outputs.shape)), self.outputs.ravel(), self.step
        )

    def outputs_and_jacobian(self, theta):
        weights = [tf.constant(part, self.start[0].dtype) for part in shaped(theta, self.start)]
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(weights)
            outputs, _ = self.call(weights, self.state, self.x, training=True)
            entries = tf.unstack(tf.reshape(outputs, [-1]))
        rows = [tape.gradient(entry, weights, unconnected_gradients="zero") for entry in entries]
        j = np.array([flat([*map(tf.convert_to_tensor, row)]) for row in rows], "float64")
        return outputs.numpy().astype("float64"), j

    def gradient(self, theta):
        outputs, j = self.outputs_and_jacobian(theta)
        return j.T @ self.slope(outputs).ravel()


def assert_close(found, expected, tolerance):
    assert np.abs(expected).max() > 0
    assert_allclose(flat(found), expected, atol=tolerance * np.abs(expected).max())


def assert_products(model, reference, loss, y, smooth=True):
    step, tolerance = reference.step, reference.tolerance
    x, theta, v = reference.x, flat(reference.start), direction(model)
    expected = reference.j.T @ reference.loss_hessian @ reference.j @ flat(v)
    found = ahf.gauss_newton(model, loss, x, y)(v)
    assert_allclose(flat(found), expected, atol=tolerance * np.abs(expected).max() + 1e-9)
    if smooth:
        ahead, behind = (reference.gradient(theta + s * flat(v)) for s in (step, -step))
        assert_close(ahf.hessian(model, loss, x, y)(v), (ahead - behind) / (2 * step), tolerance)


def assert_step(model, reference, loss, y, probed=True):
    """CG's first iterate is the best point along the gradient."""
    outputs, j, loss_hessian = reference.outputs, reference.j, reference.loss_hessian
    convex = np.linalg.eigvalsh(loss_hessian).min() > -1e-3 * np.abs(loss_hessian).max() - 1e-9
    if probed and not convex:
        column = np.arange(outputs.size) % outputs.shape[-1]
        sums = (loss_hessian * (column[:, None] == column)).sum(axis=1)
        loss_hessian = np.diag(np.abs(sums))  # its diagonal, unless the loss couples examples
    g, b = j.T @ loss_hessian @ j, -j.T @ reference.slope(outputs).ravel()
    damping = 1 + np.abs(g).sum(axis=1).max()
    optimizer = ahf.HessianFree("plain", 1.0, cg_iterations=1, damping=damping, guard=False)
    trainer_for(model, optimizer, loss).train_on_batch(reference.x, y)
    moved = flat([it.numpy() for it in model.trainable_variables]) - flat(reference.start)
    assert_close([moved], b * (b @ b) / (b @ g @ b + damping * b @ b), reference.tolerance)


def test_the_catalogue_misses_nothing():
    swept = {name.split(",")[0] for name in LAYERS}
    assert set(public(keras.layers, keras.Layer)) == swept | catalogue.NOT_SWEPT
    assert set(public(keras.losses, keras.losses.Loss)) == {*LOSSES, "Loss"}


@pytest.mark.parametrize(
    "name", partly_quick([it for it in LAYERS if it not in TESTED_APART], quick=3)
)
def test_layer(name):
    y = normal(catalogue.EXAMPLES, 2)
    if name in REFUSED_BEHIND_WEIGHTS:
        model, x = catalogue.model_with(name)
        with pytest.raises(ValueError, match=f"second derivative of '.*' \\({name}\\)"):
            trainer_for(model, loss="mse").train_on_batch(x, y)
    model, x = catalogue.model_with(name, first=name in REFUSED_BEHIND_WEIGHTS)
    rounded, smooth = name in catalogue.SINGLE_PRECISION, name not in SURROGATE_GRADIENT | JUMPY

    def slope(outputs):
        return 2 * (outputs - y) / y.size

    reference = Reference(model, x, slope, rounded)
    assert_products(model, reference, "mse", y, smooth)
    if name == "AugMix":  # Keras gives it other random numbers in a graph, where a step runs
        reference = Reference(model, x, slope, rounded, traced=True)
    assert_step(model, reference, "mse", y)


def test_spectral_normalization_has_the_curvature_of_its_normalized_kernel():
    wrapper = keras.layers.SpectralNormalization(keras.layers.Dense(3, "tanh"))
    model, x, y = chain((2,), wrapper), normal(4, 2), normal(4, 3, seed=4)
    v, twin = direction(model), chain((2,), keras.layers.Dense(3, "tanh"))
    found = [product(model, "mse", x, y)(v) for product in (ahf.gauss_newton, ahf.hessian)]
    model(x, training=True)
    twin.set_weights(wrapper.layer.get_weights())
    for ours, product in zip(found, (ahf.gauss_newton, ahf.hessian), strict=True):
        assert_close(ours, flat(product(twin, "mse", x, y)(v)), 1e-9)


def test_activity_regularization_adds_the_curvature_of_its_square():
    model = chain((2,), keras.layers.Dense(3), keras.layers.ActivityRegularization(l2=0.5))
    x, v = normal(4, 2), direction(model)
    _, j = dense.model_jacobian(model, x)
    for product in (ahf.gauss_newton, ahf.hessian):  # alike, since the model is linear
        assert_close(product(model, None, x, None)(v), j.T @ j @ flat(v) / len(x), 1e-6)


@pytest.mark.parametrize("name", partly_quick(LOSSES, quick=2))
def test_loss(name):
    body, head, loss, x, y = catalogue.model_for(name)
    model = keras.Sequential([body, keras.layers.Activation(head)])
    model(x)
    if name in REFUSED_LOSSES:
        with pytest.raises(ValueError, match="loss has no second derivative"):
            trainer_for(model, loss=loss).train_on_batch(x, y)
        return
    # A loss may read the logits behind a softmax or sigmoid, so G has them as outputs too.
    inputs = keras.Input(x.shape[1:])
    twin = keras.Model(inputs, keras.ops.stack([head(body(inputs)), body(inputs)]))

    def slope(outputs):
        with tf.GradientTape() as tape:
            tape.watch(outputs := tf.constant(outputs))
            predictions, logits = tf.unstack(outputs)
            if head.__name__ in ("softmax", "sigmoid"):
                predictions._keras_logits = logits
            value = loss(y, predictions)
        return tape.gradient(value, outputs).numpy()

    reference = Reference(twin, x, slope)
    assert_products(model, reference, loss, y)
    assert_step(model, reference, loss, y, probed=name not in NEARLY_CONVEX)


def test_the_docs_list_what_the_sweep_refuses():
    page = (ROOT / "docs/support.md").read_text()

    def named_in(row):
        return set(re.findall(r"`(\w+)`", re.search(rf"^\| {row}.*", page, re.MULTILINE)[0]))

    assert named_in("Layers that warp") == REFUSED_BEHIND_WEIGHTS
    assert named_in("Layers whose gradient") == SURROGATE_GRADIENT
    assert named_in("Layers that jump") == JUMPY
    assert named_in("Losses with a loop") == REFUSED_LOSSES
    assert named_in("Not swept") == catalogue.NOT_SWEPT
    assert f"{len({name.split(',')[0] for name in LAYERS})} layers and {len(LOSSES)} losses" in page
