"""Take HF steps on the CPU by the route that a GPU would take, and print what came of it."""

import json
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework import kernels

import adaptive_hf as ahf
from adaptive_hf.optim.backend import graphs
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.model.routes import Route

MODELS = {
    "MLP": lambda: [layers.Flatten(), layers.Dense(5, "tanh"), layers.Dropout(0.2)],
    "CNN": lambda: [layers.Conv2D(2, 3, activation="tanh"), layers.MaxPool2D(), layers.Flatten()],
    "LSTM": lambda: [layers.Reshape((3, 12)), layers.LSTM(2)],
}
# Pixels so alike that only the low bits tell a window's largest entry.
X = 1 + np.random.default_rng(0).normal(size=(8, 6, 6, 1)).astype("float32") / 300
Y = np.arange(8) % 3


def first_step(name, **options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(X.shape[1:]), *MODELS[name](), layers.Dense(3)])
    trainer, before = ahf.Trainer(model), model.get_weights()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    trainer.compile(ahf.HessianFree(learning_rate=1.0, cg_iterations=3), loss, **options)
    step = trainer.new_step()
    step((X, Y))
    moves = [(new - old).ravel() for new, old in zip(model.get_weights(), before, strict=True)]
    return step, np.concatenate(moves)


def without_gpu_kernel(step):
    xla = step.route["xla"]
    route = Route(xla, step.route["forward_mode"], step.route["space"] == "sample")
    function = Compiled(lambda: step.graph(route, (tf.constant(X), tf.constant(Y))), xla).function
    kinds = {node.kind for node in graphs.nodes(function.get_concrete_function().graph)}
    wanted = {"XLA_GPU_JIT"} if xla else {"GPU", "DEFAULT"}

    def devices(kind):
        return {it.device_type for it in kernels.get_registered_kernels_for_op(kind).kernel}

    return sorted(kind for kind in kinds - {"Placeholder"} if not devices(kind) & wanted)


if __name__ == "__main__":
    tf.config.experimental.enable_op_determinism()
    results = {}
    for name in MODELS:
        _, expected = first_step(name, run_eagerly=True)
        with mock.patch("tensorflow.config.list_logical_devices", return_value=["GPU"]):
            step, found = first_step(name)
        results[name] = {
            "xla": step.route["xla"],
            "error": float(np.abs(found - expected).max() / np.abs(expected).max()),
            "without_gpu_kernel": without_gpu_kernel(step),
        }
    print(json.dumps(results))
