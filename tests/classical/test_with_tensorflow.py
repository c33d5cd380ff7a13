import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import flat
from small import direction

import adaptive_hf as ahf
from adaptive_hf.classical.krylov import conjugate_gradient
from adaptive_hf.classical.perceptron import half_squared_error, perceptron, train_online
from adaptive_hf.classical.problems import random_quadratic


@pytest.mark.parametrize("size", [2, 5, 10])
def test_cg_ends_within_n_steps(size):
    f = random_quadratic(size, 20, np.random.default_rng(size))
    x, iterations = conjugate_gradient(f, np.zeros(size), tolerance=1e-8)
    assert iterations <= size
    assert_allclose(x, f.minimizer, atol=1e-7)


def lecture_jacobian(kernels, a):
    """Return Φ(a) and ∂Φ/∂W by the lecture's recursion, whose W is Keras's kernel transposed."""
    activations = [a]
    for kernel in kernels:
        activations.append(np.tanh(kernel.T @ activations[-1]))
    by_u, blocks = np.diag(1 - activations[-1] ** 2), []
    for kernel, below in zip(kernels[::-1], activations[-2::-1], strict=True):
        blocks.insert(0, np.einsum("di,j->dji", by_u, below).reshape(len(by_u), -1))
        by_u = by_u @ kernel.T * (1 - below**2)
    return activations[-1], np.hstack(blocks)


def test_the_lectures_backpropagation_matches_the_tape(float64):
    model, a, b = perceptron([3, 4, 4, 2]), np.array([[0.3, -1.0, 0.7]]), np.array([[0.5, -0.2]])
    before = model.get_weights()
    output, j = lecture_jacobian(before, a[0])
    v = direction(model)
    assert_allclose(flat(ahf.gauss_newton(model, half_squared_error, a, b)(v)), j.T @ j @ flat(v))
    list(train_online(model, a, b, rate=0.25, passes=1))
    assert_allclose(flat(model.get_weights()), flat(before) - 0.25 * (output - b[0]) @ j)
