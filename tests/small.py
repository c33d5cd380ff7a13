"""Small models and batches for the tests."""

import keras
import numpy as np
from keras import layers

import adaptive_hf as ahf
from adaptive_hf.optim.model.batches import as_tensors
from adaptive_hf.optim.model.losses import TotalLoss
from adaptive_hf.optim.model.pure_model import PureModel


def cross_entropy():
    return keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def chain(shape, *body, seed=0, dtype=None):
    """A Sequential model whose weights depend on the seed and their shapes alone."""
    model = keras.Sequential([keras.Input(shape, dtype=dtype), *body])
    rng = np.random.default_rng(seed)
    for variable in model.trainable_variables:
        variable.assign(rng.normal(0, 0.5, variable.shape))
    return model


def mlp(inputs=12, hidden=(4,), outputs=3, head=None):
    return chain((inputs,), *(layers.Dense(n, "tanh") for n in hidden), layers.Dense(outputs, head))


def batches(count, size=10, inputs=12, classes=3, dtype="float64"):
    rng = np.random.default_rng(1)
    return [
        (rng.normal(size=(size, inputs)).astype(dtype), rng.integers(classes, size=size))
        for _ in range(count)
    ]


def trainer_for(model, optimizer=None, loss=None, **options):
    trainer = ahf.Trainer(model)
    trainer.compile(optimizer or ahf.HessianFree(), loss or cross_entropy(), **options)
    return trainer


def weights_after(model, optimizer, data, loss=None):
    trainer = trainer_for(model, optimizer, loss)
    for batch in data:
        trainer.train_on_batch(*batch)
    return np.concatenate([w.ravel() for w in model.get_weights()])


def pure_model(model, loss, *data):
    return PureModel(model, TotalLoss(model, loss), as_tensors(data))


def evaluation(model, loss, *data, chunk_size=None):
    objective = pure_model(model, loss, *data).objective(as_tensors(data))
    return objective.in_chunks(chunk_size).evaluate()


def normal(*shape, seed=3):
    return np.random.default_rng(seed).normal(size=shape)


def direction(model, seed=2):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=variable.shape) for variable in model.trainable_variables]
