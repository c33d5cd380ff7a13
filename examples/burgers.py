"""Burgers's equation: u_t + u u_x = ν u_xx, from u = −sin(πx), with u = 0 at x = ±1.

The viscosity ν = 0.01/π, as in Raissi et al. (2019), lets a shock form at x = 0.

python examples/burgers.py [PICTURE]
"""

import sys

import keras
import numpy as np
import tensorflow as tf
from pictures import draw_field

import adaptive_hf as ahf

VISCOSITY = 0.01 / np.pi
EDGE = 3  # scales u at the 300 points on the edge, so that they weigh as much as the 2,500 inside


def exact(points):
    """Cole and Hopf's solution, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite.hermgauss(100)
    origins = points[:, :1] - np.sqrt(4 * VISCOSITY * points[:, 1:]) * nodes
    heat = weights * np.exp(-np.cos(np.pi * origins) / (2 * np.pi * VISCOSITY))
    return np.average(-np.sin(np.pi * origins), axis=1, weights=heat, keepdims=True)


class Residual(keras.Model):
    """The equation's residual at a point inside, and u at the start and on the boundary."""

    def __init__(self, u):
        super().__init__()
        self.u = u

    def call(self, inputs):
        points, inside = inputs
        x, t = points[:, :1], points[:, 1:]
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch([x, t])
                u = self.u(tf.concat([x, t], axis=1))
            u_x, u_t = inner.gradient(u, [x, t])
        u_xx = outer.gradient(u_x, x)
        return tf.where(inside > 0, u_t + u * u_x - VISCOSITY * u_xx, EDGE * u)


def problem(hidden=(20, 20, 20), crowded=1500, seed=0):
    """Return the model of the residual, its inputs and its targets."""
    keras.utils.set_random_seed(seed)
    layers = [keras.layers.Dense(units, "tanh") for units in hidden]
    model = Residual(keras.Sequential([keras.Input((2,)), *layers, keras.layers.Dense(1)]))

    rng = np.random.default_rng(seed)
    points, inside = rng.uniform((-1, 0), (1, 1), size=(2800, 2)), np.ones((2800, 1))
    points[:200, 1], points[200:250, 0], points[250:300, 0] = 0, -1, 1
    inside[:300] = 0
    points[2800 - crowded :, 0] **= 3  # moves these towards the shock
    model((points, inside))
    return model, (points, inside), (1 - inside) * EDGE * -np.sin(np.pi * points[:, :1])


AXES = np.linspace(-1, 1, 401), np.linspace(0, 1, 51)
GRID = np.stack(np.meshgrid(*AXES), axis=-1).reshape(-1, 2)
SOLUTION = exact(GRID)


def error(model):
    return np.linalg.norm(model.u(GRID) - SOLUTION) / np.linalg.norm(SOLUTION)


def solve(steps=400, **sizes):
    model, inputs, targets = problem(**sizes)
    trainer = ahf.Trainer(model)
    trainer.compile(ahf.LevenbergMarquardt(), "mse")
    history = trainer.fit(inputs, targets, batch_size=len(targets), epochs=steps, verbose=0)
    return model, history.history["loss"]


if __name__ == "__main__":
    keras.config.set_floatx("float64")
    model, losses = solve()
    print(f"Relative error {error(model):.1e}")
    for path in sys.argv[1:]:
        draw_field(path, GRID, model.u(GRID), SOLUTION, losses, labels=("x", "t"))
