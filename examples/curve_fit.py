"""Fit a peak on a decaying background to counts, each weighted by its uncertainty.

python examples/curve_fit.py [PICTURE]
"""

import sys

import keras
import numpy as np
from keras import ops
from pictures import draw_curve

import adaptive_hf as ahf

TRUTH = np.array([4e4, 300, 9e3, 6e-3, 4e-4])
GUESS = np.array([1e4, 100, 1e4, 5e-3, 1e-3])


class Counts(keras.Model):
    def __init__(self, guess):
        super().__init__()
        self.parameters = self.add_weight(shape=guess.shape, initializer="zeros")
        self.parameters.assign(guess)
        self.built = True

    def call(self, t):
        background, rate, height, centre, width = ops.unstack(self.parameters)
        return background * ops.exp(-rate * t) + height * ops.exp(-(((t - centre) / width) ** 2))


def measurements():
    t = np.linspace(0, 0.01, 200)[:, None]
    return t, np.random.default_rng(0).poisson(Counts(TRUTH)(t)).astype(float)


def solve(t, counts):
    """Return the model, the standard errors of its parameters, and the losses."""
    model, inverse_variances = Counts(GUESS), 1 / counts[:, 0]
    chi_squared = keras.losses.MeanSquaredError(reduction="sum")
    trainer = ahf.Trainer(model)
    trainer.compile(ahf.LevenbergMarquardt(), chi_squared)
    history = trainer.fit(
        t, counts, sample_weight=inverse_variances, batch_size=len(t), epochs=30, verbose=0
    )

    # The parameters' covariance is the inverse of half the curvature of χ².
    g = ahf.gauss_newton(model, chi_squared, t, counts, inverse_variances)
    covariance = np.linalg.inv(g @ np.eye(len(GUESS)) / 2)
    return model, np.sqrt(np.diag(covariance)), history.history["loss"]


if __name__ == "__main__":
    keras.config.set_floatx("float64")
    t, counts = measurements()
    model, errors, losses = solve(t, counts)
    for value, error, truth in zip(model.parameters.numpy(), errors, TRUTH, strict=True):
        print(f"{value:.5g} ± {error:.2g}, truly {truth:g}")
    for path in sys.argv[1:]:
        draw_curve(path, 1e3 * t, counts, model(t), losses, labels=("t in ms", "counts"))
