"""Fit NIST's nonlinear regression problems from both starts, beside SciPy's `least_squares`.

python benchmarks/nist.py FOLDER

FOLDER holds .dat files of the Statistical Reference Datasets. A cell is the number of digits in
which the worst parameter agrees with its certified value.
"""

import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf
from scipy.optimize import least_squares

import adaptive_hf as ahf

MOST_STEPS, ENOUGH_DIGITS, CERTIFIED_DIGITS = 1000, 4, 11


def polynomial(coefficients, x):
    return sum(c * x**power for power, c in enumerate(coefficients))


def peak(m, height, centre, width, x):
    return height * m.exp(-(((x - centre) / width) ** 2))


# Each takes NumPy or keras.ops, the parameters, and the predictors.
MODELS = {
    "Chwirut1": lambda m, b, x: m.exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda m, b, x: b[0] * x ** b[1],
    "Eckerle4": lambda m, b, x: b[0] / b[1] * m.exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": lambda m, b, x: b[0] * m.exp(-b[1] * x) + peak(m, *b[2:5], x) + peak(m, *b[5:], x),
    "Kirby2": lambda m, b, x: polynomial(b[:3], x) / polynomial([1, *b[3:]], x),
    "Lanczos3": lambda m, b, x: sum(b[i] * m.exp(-b[i + 1] * x) for i in (0, 2, 4)),
    "MGH09": lambda m, b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH17": lambda m, b, x: b[0] + b[1] * m.exp(-x * b[3]) + b[2] * m.exp(-x * b[4]),
    "Misra1a": lambda m, b, x: b[0] * (1 - m.exp(-b[1] * x)),
    "Misra1c": lambda m, b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Nelson": lambda m, b, x, z: b[0] - b[1] * x * m.exp(-b[2] * z),
    "Rat42": lambda m, b, x: b[0] / (1 + m.exp(b[1] - b[2] * x)),
    "Roszman1": lambda m, b, x: b[0] - b[1] * x - m.arctan(b[2] / (x - b[3])) / np.pi,
    "Thurber": lambda m, b, x: polynomial(b[:4], x) / polynomial([1, *b[4:]], x),
}


class Problem(NamedTuple):
    name: str
    starts: np.ndarray
    certified: np.ndarray
    x: np.ndarray
    y: np.ndarray


def read(path: Path) -> Problem:
    text = path.read_text()
    parameters = np.loadtxt(re.findall(r"^ *b\d+ *=(.*)$", text, re.MULTILINE))
    table = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:])
    y = np.log(table[:, 0]) if path.stem == "Nelson" else table[:, 0]
    return Problem(path.stem, parameters[:, :2].T, parameters[:, 2], table[:, 1:], y)


class Curve(keras.Model):
    def __init__(self, formula, size: int) -> None:
        super().__init__()
        self.formula, self.b = formula, self.add_weight(shape=(size,))
        self.built = True

    def call(self, x):
        return self.formula(keras.ops, tf.unstack(self.b), *tf.unstack(x, axis=1))[:, None]


def ours(problem: Problem, start: np.ndarray) -> tuple[np.ndarray, int]:
    """Step until no λ lowers the loss, three times in a row."""
    model = Curve(MODELS[problem.name], len(start))
    model.b.assign(start)
    trainer, taken = ahf.Trainer(model), []
    trainer.compile(ahf.LevenbergMarquardt(), "mse")
    while len(taken) < MOST_STEPS and taken[-3:] != [False] * 3:
        taken.append(bool(trainer.train_step((problem.x, problem.y))["step_size"]))
    return model.b.numpy(), sum(taken)


def scipys(problem: Problem, start: np.ndarray, **options) -> np.ndarray:
    def residuals(b: np.ndarray) -> np.ndarray:
        return MODELS[problem.name](np, b, *problem.x.T) - problem.y

    with np.errstate(all="ignore"):
        return least_squares(residuals, start, **options).x


def digits(found: np.ndarray, certified: np.ndarray) -> float:
    worst = np.max(np.abs(found / certified - 1))
    return float(np.clip(-np.log10(max(worst, 1e-300)), 0, CERTIFIED_DIGITS))


TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15, "max_nfev": 100_000}
RIVALS = {
    "SciPy's defaults": {},
    "trf, tight": TIGHT | {"jac": "cs", "x_scale": "jac"},
    "lm, tight": TIGHT | {"jac": "cs", "method": "lm"},
}

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    paths = [path for path in sorted(Path(sys.argv[1]).glob("*.dat")) if path.stem in MODELS]
    if not paths:
        sys.exit(f"{sys.argv[1]} has no .dat file of {', '.join(MODELS)}.")
    keras.config.set_floatx("float64")
    print(f"| Problem | Start | Steps | Ours | {' | '.join(RIVALS)} |\n" + "| --- " * 7 + "|")
    scores = []
    for problem in map(read, paths):
        for number, start in enumerate(problem.starts, 1):
            found, steps = ours(problem, start)
            fits = [found, *(scipys(problem, start, **options) for options in RIVALS.values())]
            scores.append([digits(fit, problem.certified) for fit in fits])
            cells = " | ".join(f"{score:.1f}" for score in scores[-1])
            print(f"| {problem.name} | {number} | {steps} | {cells} |", flush=True)
    counts = " | ".join(map(str, np.sum(np.array(scores) >= ENOUGH_DIGITS, axis=0)))
    print(f"| {ENOUGH_DIGITS} digits, of {len(scores)} | | | {counts} |")
    print(f"| median | | | {' | '.join(f'{it:.1f}' for it in np.median(scores, axis=0))} |")
