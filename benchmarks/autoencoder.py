"""Train Martens's deep MNIST autoencoder (2010) for a given time, and print a Markdown row.

python benchmarks/autoencoder.py SECONDS NAME...    of kfac, kfra, hf and adam

The error is the squared error summed over an image. The clock includes compilation, and stops for
the evaluation after each epoch.
"""

import os
import sys
import time
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
from cases import prepared

import adaptive_hf as ahf
from adaptive_hf.study import data

WIDTHS = (1000, 500, 250, 30, 250, 500, 1000, 784)
LINEAR = (30, 784)  # the code, and the logits
WEIGHTS_PER_UNIT, BATCH_SIZE = 15, 250
MARTENS = 1.40  # his training error, as Sutskever et al. (2013) quote it
OPTIMIZERS = {
    "kfac": ahf.KFAC,
    "kfra": lambda: ahf.KFAC(factors="kfra"),
    "hf": ahf.HessianFree,
    "adam": keras.optimizers.Adam,
}


def autoencoder() -> keras.Model:
    stack = [keras.layers.Dense(it, None if it in LINEAR else "sigmoid") for it in WIDTHS]
    model, rng = keras.Sequential([keras.Input((784,)), *stack]), np.random.default_rng(0)
    for layer in stack:
        shape = tuple(layer.kernel.shape)
        is_connected = rng.uniform(size=shape).argsort(axis=0) < WEIGHTS_PER_UNIT
        layer.kernel.assign(is_connected * rng.normal(size=shape))
    return model


class Watch(keras.callbacks.Callback):
    """Keeps the seconds and the training error after each epoch, and stops when time is up."""

    def __init__(self, images: np.ndarray, seconds: float) -> None:
        super().__init__()
        self._images, self._seconds, self._started = images, seconds, time.perf_counter()
        self.errors: dict[float, float] = {}

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.model.stop_training = time.perf_counter() - self._started > self._seconds

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        stopped = time.perf_counter()
        seconds = stopped - self._started
        self.errors[seconds] = error(self.model, self._images)
        print(f"{seconds:.0f} s: {self.errors[seconds]:.3f}", file=sys.stderr)
        self._started += time.perf_counter() - stopped


def error(model: keras.Model, images: np.ndarray) -> float:
    parts = np.split(images, len(images) // 1000)
    return sum(np.sum((keras.ops.sigmoid(model(it)) - it) ** 2) for it in parts) / len(images)


def row(name: str, seconds: float) -> str:
    train, test = (
        data.load(prepared("mnist"), split).x.reshape(-1, 784).astype("float32") / 255
        for split in ("train", "test")
    )
    keras.utils.set_random_seed(0)
    trainer, watch = ahf.Trainer(autoencoder()), Watch(train, seconds)
    trainer.compile(OPTIMIZERS[name](), keras.losses.BinaryCrossentropy(from_logits=True))
    trainer.fit(train, train, BATCH_SIZE, epochs=10**6, callbacks=[watch], verbose=0)
    passed = next((f"{at:.0f} s" for at, value in watch.errors.items() if value < MARTENS), "no")
    errors = " | ".join(f"{error(trainer.model, images):.2f}" for images in (train, test))
    return f"| {name} | {int(trainer.optimizer.iterations):,} | {errors} | {passed} |"


if __name__ == "__main__":
    print(f"| Optimizer | Steps | Training error | Test error | Below {MARTENS:.2f} |")
    print("| --- " * 5 + "|")
    for name in sys.argv[2:]:
        print(row(name, float(sys.argv[1])), flush=True)
