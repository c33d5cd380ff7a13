"""Find the diffusivity k in the heat equation u_t = k u_xx, from 40 readings of the temperature u.

python examples/inverse_problem.py [PICTURE]
"""

import sys

import keras
import numpy as np
import tensorflow as tf
from pictures import draw_coefficient

import adaptive_hf as ahf

DIFFUSIVITY = 0.07


def temperature(points):
    x, t = points[:, :1], points[:, 1:]
    waves = np.pi * np.array([1, 2])
    return np.sum(np.sin(waves * x) * np.exp(-DIFFUSIVITY * waves**2 * t), axis=1, keepdims=True)


class Residual(keras.Model):
    """u where it was read, and the equation's residual elsewhere. k is one more weight."""

    def __init__(self, u):
        super().__init__()
        self.u = u
        self.k = self.add_weight(shape=(), initializer="ones")

    def call(self, inputs):
        points, was_read = inputs
        x, t = points[:, :1], points[:, 1:]
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch([x, t])
                u = self.u(tf.concat([x, t], axis=1))
            u_x, u_t = inner.gradient(u, [x, t])
        return tf.where(was_read > 0, u, u_t - self.k * outer.gradient(u_x, x))


def solve(steps=150):
    """Return k after each step, and the losses."""
    keras.utils.set_random_seed(0)
    layers = [keras.layers.Dense(16, "tanh"), keras.layers.Dense(16, "tanh"), keras.layers.Dense(1)]
    model = Residual(keras.Sequential([keras.Input((2,)), *layers]))
    points, was_read = np.random.default_rng(0).uniform(size=(440, 2)), np.zeros((440, 1))
    was_read[:40] = 1

    estimates = []
    note = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: estimates.append(float(model.k)))
    trainer = ahf.Trainer(model)
    trainer.compile(ahf.LevenbergMarquardt(), "mse")
    inputs, targets = (points, was_read), was_read * temperature(points)
    history = trainer.fit(inputs, targets, len(points), steps, verbose=0, callbacks=[note])
    return estimates, history.history["loss"]


if __name__ == "__main__":
    keras.config.set_floatx("float64")
    estimates, losses = solve()
    print(f"k = {estimates[-1]:.8f}, truly {DIFFUSIVITY}")
    for path in sys.argv[1:]:
        draw_coefficient(path, estimates, DIFFUSIVITY, losses)
