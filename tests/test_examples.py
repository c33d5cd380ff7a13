"""The recipes reach their exact solutions, and draw them."""

import importlib

import numpy as np
import pytest
from checkout import ROOT
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit
from test_docs import blocks

pytestmark = pytest.mark.usefixtures("float64")


@pytest.fixture
def recipe(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module


def test_the_curve_fit_and_its_errors_are_scipys(recipe, tmp_path):
    def formula(t, background, rate, height, centre, width):
        return background * np.exp(-rate * t) + height * np.exp(-(((t - centre) / width) ** 2))

    fit = recipe("curve_fit")
    t, counts = fit.measurements()
    model, errors, losses = fit.solve(t, counts)
    expected, covariance = curve_fit(
        formula, t[:, 0], counts[:, 0], fit.TRUTH, np.sqrt(counts[:, 0]), absolute_sigma=True
    )
    assert_allclose(model.parameters.numpy(), expected, rtol=1e-6)
    assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=1e-4)
    fit.draw_curve(tmp_path / "fit.png", t, counts, model(t), losses, ("t", "counts"))
    assert (tmp_path / "fit.png").stat().st_size > 5000


def test_poissons_equation(recipe):
    poisson = recipe("poisson")
    model, _ = poisson.solve(steps=80, hidden=(12, 12))
    assert poisson.error(model) < 1e-3


@pytest.mark.sweep
def test_burgerss_equation(recipe):
    burgers = recipe("burgers")
    assert burgers.error(burgers.solve()[0]) < 1e-3


def test_the_reference_for_burgerss_equation_solves_it(recipe):
    burgers = recipe("burgers")
    points = np.random.default_rng(0).uniform((-1, 0.1), (1, 1), (200, 2)) ** [3, 1]
    u, (dx, dt) = burgers.exact(points), 1e-5 * np.eye(2)
    right, left, later, sooner = (burgers.exact(points + step) for step in (dx, -dx, dt, -dt))
    transport = (later - sooner + u * (right - left)) / 2e-5
    diffusion = burgers.VISCOSITY * (right - 2 * u + left) / 1e-10
    assert_allclose(transport, diffusion, rtol=1e-4, atol=1e-4)
    assert_allclose(burgers.exact(points * [1, 0]), -np.sin(np.pi * points[:, :1]), atol=1e-12)


@pytest.mark.sweep
def test_the_unknown_diffusivity_is_found(recipe):
    inverse = recipe("inverse_problem")
    assert_allclose(inverse.solve()[0][-1], inverse.DIFFUSIVITY, rtol=1e-4)


@pytest.mark.parametrize("page", ["docs/least_squares.md", "docs/curvature.md"])
def test_the_pages_examples_run(page):
    exec("\n".join(blocks(page, "python")), {})
