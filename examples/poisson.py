"""Poisson's equation: −Δu = 2π² sin(πx) sin(πy) on the unit square, with u = 0 on its boundary.

python examples/poisson.py [PICTURE]
"""

import sys

import keras
import numpy as np
import tensorflow as tf
from pictures import draw_field

import adaptive_hf as ahf


def exact(points):
    return np.sin(np.pi * points[:, :1]) * np.sin(np.pi * points[:, 1:])


class Residual(keras.Model):
    """−Δu at a point inside, and u on the boundary. Dividing by 2π² gives both a like size."""

    def __init__(self, u):
        super().__init__()
        self.u = u

    def call(self, inputs):
        points, inside = inputs
        x, y = points[:, :1], points[:, 1:]
        with tf.GradientTape(persistent=True) as outer:
            outer.watch([x, y])
            with tf.GradientTape() as inner:
                inner.watch([x, y])
                u = self.u(tf.concat([x, y], axis=1))
            u_x, u_y = inner.gradient(u, [x, y])
        laplacian = outer.gradient(u_x, x) + outer.gradient(u_y, y)
        return tf.where(inside > 0, -laplacian / (2 * np.pi**2), u)


def problem(hidden=(28, 28), seed=0):
    """Return the model of the residual, its inputs and its targets."""
    keras.utils.set_random_seed(seed)
    layers = [keras.layers.Dense(units, "tanh") for units in hidden]
    model = Residual(keras.Sequential([keras.Input((2,)), *layers, keras.layers.Dense(1)]))

    rng = np.random.default_rng(seed)
    points, inside = rng.uniform(size=(1100, 2)), np.ones((1100, 1))
    for side, (axis, value) in enumerate([(0, 0), (0, 1), (1, 0), (1, 1)]):
        points[50 * side : 50 * (side + 1), axis] = value
    inside[:200] = 0
    model((points, inside))
    return model, (points, inside), inside * exact(points)


GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 101)] * 2), axis=-1).reshape(-1, 2)


def error(model):
    return np.linalg.norm(model.u(GRID) - exact(GRID)) / np.linalg.norm(exact(GRID))


def solve(steps=200, **sizes):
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
        draw_field(path, GRID, model.u(GRID), exact(GRID), losses, labels=("x", "y"))
