"""With a Keras optimizer, `Trainer.fit` gives the weights, state and logs of plain `model.fit`."""

import catalogue
import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf
from catalogue import LAYERS, LOSSES, partly_quick, public
from keras import callbacks, layers, optimizers
from parity import assert_as_keras
from small import chain, mlp, normal

pytestmark = pytest.mark.usefixtures("float64")

X, Y = normal(10, 12), normal(10, 3, seed=4)
CLASSES = np.arange(10) % 3


@pytest.mark.parametrize("name", partly_quick(LAYERS, quick=3))
def test_layer(name):
    x = catalogue.model_with(name)[1]
    assert_as_keras(lambda: catalogue.model_with(name)[0], x, normal(len(x), 2))


@pytest.mark.parametrize("name", partly_quick(LOSSES, quick=2))
def test_loss(name):
    def build():
        body, head, *_ = catalogue.model_for(name)
        return keras.Sequential([keras.Input(x.shape[1:]), body, layers.Activation(head)])

    *_, loss, x, y = catalogue.model_for(name)
    assert_as_keras(build, x, y, loss=loss)


def excluding_biases():
    optimizer = optimizers.AdamW(0.05, weight_decay=0.5)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def by_layer():
    rules = optimizers.OptimizerMap(optimizers.SGD(0.1), {".*bias": optimizers.Adam(0.05)})
    return optimizers.MultiOptimizer(rules)


WRAPPERS = ("Optimizer", "TFOptimizer", "LossScaleOptimizer", "MultiOptimizer")
OPTIMIZERS = {
    **{
        name: kind
        for name, kind in public(optimizers, optimizers.Optimizer).items()
        if name not in WRAPPERS
    },
    "LossScaleOptimizer": lambda: optimizers.LossScaleOptimizer(optimizers.SGD(0.1)),
    "MultiOptimizer": by_layer,
    "excluded from decay": excluding_biases,
    "schedule": lambda: optimizers.SGD(optimizers.schedules.CosineDecay(0.2, 5)),
    **{
        option: lambda option=option, value=value: optimizers.SGD(0.1, 0.5, **{option: value})
        for option, value in {
            "nesterov": True,
            "weight_decay": 0.5,
            "clipnorm": 0.1,
            "clipvalue": 0.01,
            "global_clipnorm": 0.1,
            "use_ema": True,
            "loss_scale_factor": 128,
            "gradient_accumulation_steps": 3,
        }.items()
    },
}


@pytest.mark.parametrize("name", partly_quick(OPTIMIZERS, quick=2))
def test_optimizer(name):
    # Plain `fit` zeroes the model under this one, unless it is built first. Trainer gets no help.
    prebuilt = name == "ScheduleFreeAdamW"
    assert_as_keras(mlp, X, Y, optimizer=OPTIMIZERS[name], prebuilt=prebuilt, batch_size=5)


CALLBACKS = {
    "BackupAndRestore": lambda folder: callbacks.BackupAndRestore(folder),
    "CSVLogger": lambda folder: callbacks.CSVLogger(folder / "log.csv"),
    "EarlyStopping": lambda _: callbacks.EarlyStopping(
        min_delta=9, patience=1, restore_best_weights=True
    ),
    "LearningRateScheduler": lambda _: callbacks.LearningRateScheduler(lambda i: 0.1 / (i + 1)),
    "ModelCheckpoint": lambda folder: callbacks.ModelCheckpoint(folder / "model.keras"),
    "ReduceLROnPlateau": lambda _: callbacks.ReduceLROnPlateau(min_delta=9, patience=1),
    "SwapEMAWeights": lambda _: callbacks.SwapEMAWeights(swap_on_epoch=True),
    "TerminateOnNaN": lambda _: callbacks.TerminateOnNaN(),
}


@pytest.mark.parametrize("name", partly_quick(CALLBACKS, quick=1))
def test_callback(name, tmp_path):
    assert_as_keras(
        mlp,
        X,
        Y,
        optimizer=lambda: optimizers.SGD(0.1, use_ema=True, ema_momentum=0.5),
        callbacks=lambda: [CALLBACKS[name](tmp_path)],
        validation_data=(X[:4], Y[:4]),
        epochs=4,
    )


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 2

    def __getitem__(self, i):
        return X[i::2], Y[i::2]


def dataset():
    return tf.data.Dataset.from_tensor_slices((X, Y)).batch(4)


def two_inputs():
    keras.utils.set_random_seed(0)
    a, b = keras.Input((12,), name="a"), keras.Input((3,), name="b")
    hidden = layers.Concatenate()([layers.Dense(2, "tanh")(a), b])
    return keras.Model({"a": a, "b": b}, {"u": layers.Dense(3)(hidden), "v": hidden[:, :3]})


def masked():
    return chain((3,), layers.Embedding(4, 2, mask_zero=True), layers.Dense(3), dtype="int32")


def ragged():
    return chain(
        (None,), layers.Embedding(4, 3), layers.Lambda(lambda h: tf.reduce_sum(h, 1), (3,))
    )


TOKENS = np.array([[1, 2, 0], [3, 0, 0], [2, 2, 1]])
SPARSE = "sparse_categorical_crossentropy"
INPUTS = {
    "a short last batch": lambda: (mlp, {"x": X, "y": Y, "batch_size": 4}),
    "tensors": lambda: (mlp, {"x": tf.constant(X), "y": tf.constant(Y)}),
    "pandas": lambda: (mlp, {"x": pd.DataFrame(X), "y": pd.DataFrame(Y)}),
    "SciPy's sparse matrix": lambda: (mlp, {"x": scipy.sparse.csr_matrix(X * (X > 0)), "y": Y}),
    "ragged": lambda: (ragged, {"x": tf.ragged.constant([[1, 2], [3], [0, 1, 1]]), "y": Y[:3]}),
    "tf.data": lambda: (mlp, {"x": dataset()}),
    "endless tf.data": lambda: (mlp, {"x": dataset().repeat(), "steps_per_epoch": 2}),
    "PyDataset": lambda: (mlp, {"x": Batches()}),
    "validation_split": lambda: (mlp, {"x": X, "y": Y, "validation_split": 0.3}),
    "sample weights": lambda: (
        mlp,
        {"x": X, "y": Y, "sample_weight": np.arange(10.0), "weighted_metrics": ["mae"]},
    ),
    "class weights": lambda: (
        lambda: mlp(head="softmax"),
        {"x": X, "y": CLASSES, "loss": SPARSE, "class_weight": {0: 0.0, 1: 1.0, 2: 3.0}},
    ),
    "dictionaries": lambda: (
        two_inputs,
        {
            "x": {"a": X, "b": Y},
            "y": {"u": Y, "v": -Y},
            "loss": {"u": "mse", "v": "mae"},
            "loss_weights": {"u": 1.0, "v": 0.3},
            "metrics": {"u": ["mae"]},
        },
    ),
    "masks": lambda: (masked, {"x": TOKENS, "y": normal(3, 3, 3), "metrics": ["mae"]}),
    "steps_per_execution": lambda: (mlp, {"x": dataset(), "steps_per_execution": 2}),
    "run_eagerly": lambda: (mlp, {"x": X, "y": Y, "run_eagerly": True}),
    "jit_compile": lambda: (mlp, {"x": X, "y": Y, "jit_compile": True}),
}


@pytest.mark.parametrize("name", partly_quick(INPUTS, quick=2))
def test_input(name):
    build, arguments = INPUTS[name]()
    assert_as_keras(build, **arguments)
