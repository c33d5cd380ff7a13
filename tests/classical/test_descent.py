import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from adaptive_hf.classical import (
    Function,
    Quadratic,
    Stop,
    armijo,
    coordinate,
    damped_newton,
    exact,
    full_step,
    minimize,
    newton,
    steepest,
    wolfe,
)
from adaptive_hf.classical.problems import SADDLE, random_quadratic

BOWL = Quadratic(np.diag([1, 10]))
ROSENBROCK = Function(optimize.rosen, optimize.rosen_der, optimize.rosen_hess)


def measured_ratios(f, start):
    path = minimize(f, start, steepest, exact, tolerance=1e-4, max_iterations=30).path
    values = np.array([f.value(x) for x in path])
    return path[:-1], values[1:] / values[:-1]


@settings(max_examples=30)
@given(st.integers(2, 12), st.floats(1.5, 1e3), st.integers(0, 999))
def test_measured_ratio_is_the_exact_formula_and_within_both_bounds(size, condition, seed):
    f = random_quadratic(size, condition, np.random.default_rng(seed))
    points, ratios = measured_ratios(f, np.zeros(size))
    assert len(ratios)
    assert_allclose(ratios, [f.one_step_ratio(x) for x in points], atol=1e-7)
    assert ratios.max() - 1e-7 <= f.kantorovich_bound < f.lecture_bound


def test_the_worst_start_attains_kantorovichs_bound():
    assert_allclose([*measured_ratios(BOWL, [10, 1])[1], BOWL.kantorovich_bound], 81 / 121)
    assert BOWL.lecture_bound == pytest.approx(0.9)


@pytest.mark.parametrize("direction", [steepest, coordinate, damped_newton])
@pytest.mark.parametrize("line_search", [exact, armijo, wolfe])
def test_every_combination_finds_the_minimizer(direction, line_search):
    f = random_quadratic(4, 10, np.random.default_rng(0))
    result = minimize(f, np.zeros(4), direction, line_search)
    assert result.stop is Stop.CONVERGED
    assert_allclose(result.x, f.minimizer, atol=1e-5)


def test_damped_newton_solves_rosenbrock():
    assert_allclose(minimize(ROSENBROCK, [-1.2, 1], damped_newton).x, [1, 1], atol=1e-6)


def test_newton_ends_in_the_saddle_and_damping_leaves_it():
    assert_allclose(minimize(SADDLE, [1.8, 0.3], newton, full_step).x, [0, 0], atol=1e-6)
    assert_allclose(minimize(SADDLE, [1.8, 0.3], damped_newton).x, [0, np.sqrt(2)], atol=1e-6)


def test_the_cap_returns_the_path_so_far():
    result = minimize(BOWL, [10, 1], max_iterations=3)
    assert (result.stop, result.path.shape, len(result.steps)) == (Stop.MAX_ITERATIONS, (4, 2), 3)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Quadratic(np.diag([1, -1])), "not positive definite"),
        (lambda: Quadratic([[1, 1], [0, 1]]), "symmetric"),
        (lambda: Quadratic([[np.nan]]), "matrix contains NaN"),
        (lambda: minimize(BOWL, [np.nan, 1]), "starting point contains NaN"),
        (lambda: minimize(BOWL, [1, 1, 1]), "2 coordinates"),
        *(
            (
                lambda search=search: minimize(BOWL, [1, 1], lambda f, x, g: g, search),
                "does not descend",
            )
            for search in (exact, armijo, wolfe)
        ),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
