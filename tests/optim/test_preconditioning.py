"""`HessianFree`'s matrix D and its Kronecker preconditioner."""

import keras
import numpy as np
import pytest
import reference
from keras import layers
from numpy.testing import assert_allclose
from reference import flat
from small import batches, chain, mlp, normal, trainer_for, weights_after

import adaptive_hf as ahf

pytestmark = pytest.mark.usefixtures("float64")

EXACT = {"learning_rate": 1.0, "guard": False, "cg_tolerance": 1e-13, "cg_progress": 0}


def test_a_scaled_step_solves_the_dense_system_with_d():
    model = chain((6,), layers.Dense(1))
    x, y = normal(40, 6) * [1, 1, 1, 1, 1, 1e4], normal(40, 1, seed=4)
    j, before = np.c_[x, np.ones(40)], flat(model.get_weights())
    optimizer = ahf.HessianFree(scale_damping=True, **EXACT)
    delta = weights_after(model, optimizer, [(x, y)], "mse") - before
    d = flat([it.numpy() for it in optimizer.units._peaks.values()])
    assert d[5] > 1e3 * d[0]
    expected = np.linalg.solve(j.T @ j / 20 + np.diag(d), j.T @ (y.ravel() - j @ before) / 20)
    assert_allclose(delta, expected, rtol=1e-6)


class Decay(keras.Layer):
    """The height's unit is a millionth of the rate's."""

    def build(self, shape):
        self.height = self.add_weight((), keras.initializers.Constant(1e5))
        self.rate = self.add_weight((), keras.initializers.Constant(0.5))

    def call(self, t):
        return 1e-6 * self.height * keras.ops.exp(-self.rate * t)


def test_d_lets_badly_scaled_coefficients_converge():
    t = np.linspace(0, 3, 30)[:, None]

    def height(**options):
        model = keras.Sequential([keras.Input((1,)), Decay()])
        optimizer = ahf.HessianFree(learning_rate=1.0, cross_damping=False, **options)
        return weights_after(model, optimizer, [(t, np.exp(-t))] * 40, "mse")[0]

    assert height(scale_damping=True) == pytest.approx(1e6, rel=1e-6)
    assert height() < 2e5


def test_kronecker_factors_give_the_dense_solution():
    model, (batch,) = mlp(), batches(1)
    weights = model.get_weights()
    g, gradient = reference.gauss_newton(weights, *batch), flat(reference.gradient(weights, *batch))
    optimizer = ahf.HessianFree(preconditioner="kronecker", damping=0.1, cg_iterations=99, **EXACT)
    delta = weights_after(model, optimizer, [batch]) - flat(weights)
    assert_allclose(delta, -np.linalg.solve(g + 0.1 * np.eye(len(g)), gradient), atol=1e-8)


def test_kronecker_factors_save_iterations_on_correlated_inputs():
    x, y = normal(200, 30) @ (normal(30, 30) * 0.7 ** np.arange(30)[:, None]), normal(200, 1)

    def iterations(preconditioner):
        optimizer = ahf.HessianFree(
            preconditioner=preconditioner, damping=1e-4, cg_iterations=500, **EXACT
        )
        trainer = trainer_for(chain((30,), layers.Dense(1)), optimizer, "mse")
        return trainer.train_on_batch(x, y, return_dict=True)["cg_iterations"]

    assert iterations("kronecker") < iterations(None) * 0.7
