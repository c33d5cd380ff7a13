"""Train five kinds of model with each variant's default settings, and print a Markdown table.

python benchmarks/defaults.py HessianFree|KFAC [TASK...]

A cell is the median over five seeds of the final loss as a share of the initial one, with the
worst seed in brackets. The exit status is 1 if any run ends no lower than it began.
"""

import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
from keras import layers
from sklearn.datasets import load_breast_cancer, load_digits

import adaptive_hf as ahf

STEPS = {32: 250, 512: 50}  # by batch size
SEEDS = range(5)
METHODS = {"HessianFree": ahf.HessianFree, "KFAC": ahf.KFAC}
UPDATES = ("plain", "momentum", "adam")

pixels, digits = load_digits(return_X_y=True)
pixels = (pixels / 16).astype("float32")
tumours = load_breast_cancer().data.astype("float32")  # columns range from 0.001 to 4,000
area = 3


def classifier(*body: keras.Layer) -> list[keras.Layer]:
    return [*body, layers.Dense(10, "softmax")]


def autoencoder() -> list[keras.Layer]:
    return [*(layers.Dense(n, "tanh") for n in (48, 24, 8, 24, 48)), layers.Dense(64, "sigmoid")]


CLASSES = "sparse_categorical_crossentropy"
TASKS = {
    "MLP": (lambda: classifier(layers.Dense(64, "relu")), pixels, digits, CLASSES),
    "CNN": (
        lambda: classifier(
            layers.Conv2D(8, 3, activation="relu"), layers.MaxPool2D(), layers.Flatten()
        ),
        pixels.reshape(-1, 8, 8, 1),
        digits,
        CLASSES,
    ),
    "LSTM": (lambda: classifier(layers.LSTM(16)), pixels.reshape(-1, 8, 8), digits, CLASSES),
    "deep autoencoder": (autoencoder, pixels, pixels, "mse"),
    "unscaled regression": (
        lambda: [layers.Dense(32, "relu"), layers.Dense(1)],
        np.delete(tumours, area, axis=1),
        tumours[:, [area]],
        "mse",
    ),
}


def shares(method: str, task: str, batch_size: int, update: str) -> list[float]:
    body, x, y, loss = TASKS[task]

    def new_model(seed: int) -> keras.Model:
        keras.utils.set_random_seed(seed)
        return keras.Sequential([keras.Input(x.shape[1:]), *body()])

    def whole_loss() -> float:
        return float(np.mean(keras.losses.get(loss)(y, trainer(x))))

    trainer = ahf.Trainer(new_model(0))
    trainer.compile(METHODS[method](update), loss)
    trainer.build_optimizer()
    fresh = [variable.numpy() for variable in trainer.optimizer.variables]
    results = []
    for seed in SEEDS:  # resetting the state saves compiling for each
        trainer.model.set_weights(new_model(seed).get_weights())
        trainer.optimizer.set_weights(fresh)
        rng, initial = np.random.default_rng(seed), whole_loss()
        for _ in range(STEPS[batch_size]):
            chosen = rng.choice(len(x), batch_size, replace=False)
            trainer.train_step((x[chosen], y[chosen]))
        results.append(whole_loss() / initial)
    return results


if __name__ == "__main__":
    print("| Model | Batch | " + " | ".join(f'`"{update}"`' for update in UPDATES) + " |")
    print("| --- " * (2 + len(UPDATES)) + "|")
    everything, (method, *tasks) = [], sys.argv[1:]
    for task in tasks or TASKS:
        for batch_size in STEPS:
            row = [shares(method, task, batch_size, update) for update in UPDATES]
            cells = " | ".join(f"{np.median(cell):.2g} ({max(cell):.2g})" for cell in row)
            print(f"| {task} | {batch_size} | {cells} |", flush=True)
            everything += row
    sys.exit(0 if np.all(np.less(everything, 1)) else 1)
