import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.linalg import cg

from adaptive_hf.optim.solvers.cg import Stop, conjugate_gradient


def system(size, seed=0, condition=50):
    rng = np.random.default_rng(seed)
    basis, _ = np.linalg.qr(rng.normal(size=(size, size)))
    return basis * np.geomspace(1, condition, size) @ basis.T, rng.normal(size=size)


def solve(a, b, start=None, **options):
    a = tf.constant(a, tf.as_dtype(b.dtype))
    start = None if start is None else tf.constant(start)
    return conjugate_gradient(lambda v: tf.linalg.matvec(a, v), tf.constant(b), start, **options)


@settings(max_examples=20)
@given(st.integers(0, 1000), st.integers(1, 8), st.booleans(), st.booleans())
def test_iterates_match_scipy(seed, iterations, warm, preconditioned):
    a, b = system(12, seed)
    start = np.cos(np.arange(12.0)) if warm else None
    inverse = 1 / np.diag(a) if preconditioned else np.ones(12)
    expected, _ = cg(a, b, start, rtol=0, maxiter=iterations, M=np.diag(inverse))
    solution = solve(a, b, start, max_iterations=iterations, precondition=lambda r: inverse * r)
    assert_allclose(solution.x, expected, atol=1e-10)
    assert_allclose(solution.quadratic, expected @ a @ expected / 2 - b @ expected)


def test_a_cap_returns_iterations_residual_and_reason():
    a, b = system(12)
    solution = solve(a, b, max_iterations=3)
    assert (solution.iterations, solution.stop) == (3, Stop.CAP)
    assert_allclose(
        solution.residual, np.linalg.norm(a @ solution.x.numpy() - b) / np.linalg.norm(b)
    )


def test_stops_at_the_first_iterate_within_tolerance():
    a, b = system(40)
    solution = solve(a, b, max_iterations=100, tolerance=1e-3)
    earlier = solve(a, b, max_iterations=int(solution.iterations) - 1)
    assert solution.stop == Stop.RESIDUAL
    assert solution.residual <= 1e-3 < earlier.residual


def test_stops_on_small_relative_progress():
    a, b = system(100, condition=1e3)
    values = [0.0]
    cg(a, b, rtol=0, maxiter=99, callback=lambda x: values.append(x @ a @ x / 2 - b @ x))
    expected = next(
        i for i in range(11, 99) if (values[i] - values[i - 10]) / values[i] < 10 * 5e-4
    )
    solution = solve(a, b, max_iterations=99, min_progress=5e-4)
    assert (solution.iterations, solution.stop) == (expected, Stop.PROGRESS)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e-13, 1, 1e25])
def test_solution_is_proportional_to_b_even_past_convergence(scale):
    a, b = system(4)
    solution = solve(a, (scale * b).astype("float32"), max_iterations=200)
    assert_allclose(solution.x, scale * np.linalg.solve(a, b), rtol=1e-3)
    assert solution.stop in (Stop.RESIDUAL, Stop.PRECISION)


def test_a_zero_right_hand_side_forgets_the_warm_start():
    assert not solve(np.eye(2), np.zeros(2), np.ones(2), max_iterations=5).x.numpy().any()


def test_reports_negative_curvature():
    solution = solve(np.diag([1.0, -1.0]), np.array([0.0, 1.0]), max_iterations=5)
    assert solution.stop == Stop.NEGATIVE_CURVATURE
    assert_allclose(solution.x, 0)


def test_reports_a_product_that_is_not_finite():
    assert solve(np.diag([1.0, np.nan]), np.ones(2), max_iterations=5).stop == Stop.NOT_FINITE


def test_backtracking_keeps_the_judges_favourite():
    a, b = system(12)
    third = solve(a, b, max_iterations=3).x
    solution = solve(a, b, max_iterations=10, judge=lambda x: tf.norm(x - third))
    assert_allclose(solution.best, third)
    assert_allclose(solution.x, solve(a, b, max_iterations=10).x)
