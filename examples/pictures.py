"""Draw the recipes' results. Needs Matplotlib."""

import numpy as np


def draw_curve(path, x, y, fitted, losses, labels):
    figure, (left, right) = _figure(2)
    left.plot(x, y, ".", color="0.6", label="data")
    left.plot(x, fitted, label="fit")
    left.set(xlabel=labels[0], ylabel=labels[1])
    left.legend()
    _draw_losses(right, losses)
    figure.savefig(path)


def draw_field(path, grid, found, exact, losses, labels):
    figure, (*panels, last) = _figure(3)
    first, second = np.unique(grid[:, 0]), np.unique(grid[:, 1])
    fields = {"u": found, "u minus the exact solution": found - exact}
    for panel, (title, field) in zip(panels, fields.items(), strict=True):
        values = np.reshape(field, (len(second), len(first)))
        levels = np.abs(values).max() * np.linspace(-1, 1, 12)
        filled = panel.contourf(first, second, values, levels, cmap="RdBu_r")
        figure.colorbar(filled, format="%.1g", ticks=[levels[0], 0, levels[-1]])
        panel.set(title=title, xlabel=labels[0], ylabel=labels[1])
    _draw_losses(last, losses)
    figure.savefig(path)


def draw_coefficient(path, estimates, truth, losses):
    figure, (left, right) = _figure(2)
    left.semilogy(np.abs(np.array(estimates) / truth - 1))
    left.set(title="relative error of the coefficient", xlabel="step")
    _draw_losses(right, losses)
    figure.savefig(path)


def _figure(panels):
    from matplotlib.figure import Figure  # so that a recipe runs without it

    figure = Figure((3.2 * panels, 2.6), dpi=90, layout="constrained")
    return figure, figure.subplots(1, panels)


def _draw_losses(panel, losses):
    panel.semilogy(losses)
    panel.set(title="loss", xlabel="step")
