"""Each task against the same training written in plain Keras."""

import keras
import numpy as np
import pandas as pd
import pytest
from keras import layers
from numpy.testing import assert_allclose
from studies import new_run, prepared, save_examples

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data
from adaptive_hf.study.run.store import Slot
from adaptive_hf.study.run.training import train
from adaptive_hf.study.spec.models import MLP, RNN

CROSS_ENTROPY = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
STEPS, BATCH_SIZE = 3, 8
SGD = {"method": "sgd", "learning_rate": 1}
MY_TASK = """
import keras
from adaptive_hf.study.tasks import Task
def build(data, delta):
    near = lambda y, predicted: keras.ops.cast(abs(y - predicted) < 1, "float32")
    return Task(
        outputs=data.outputs,
        loss=keras.losses.Huber(delta),
        head=lambda outputs: keras.layers.Dense(outputs, "tanh"),
        targets=lambda x, y: -y,
        maximize={"near": near},
    )
"""


class Comparison:
    """Trains through a study, and keeps what plain Keras needs to do the same."""

    def __init__(self, folder, optimizer=None, **settings):
        usual = {"model": MLP(hidden=[4]), "validation": 0.25, "keep": ["best", "last"]}
        sizes = {"steps": STEPS, "batch_size": BATCH_SIZE, "evaluate_every": 1}
        optimizer = optimizer or {"method": "adamw", "learning_rate": 0.05, "weight_decay": 0.5}
        run = new_run(optimizer, **usual | sizes | settings)
        arrays = prepared(folder, run)
        self.record = train(run, arrays, folder / "store")
        self.last = self.record["curve"][-1]
        self.train, self.validation, self.test = (
            data.load(arrays, split) for split in ("train", "validation", "test")
        )
        self._slot = Slot(folder / "store", self.record["identity"])
        keras.utils.set_random_seed(run.seed)

    def kept(self, which="last"):
        return keras.models.load_model(self._slot.model(which))

    def standardised(self, x):
        return (x - self.train.x.mean(axis=0)) / self.train.x.std(axis=0)

    def fit(self, stack, loss, x, y, optimizer=None, metrics=None):
        model = keras.Sequential([keras.Input(x.shape[1:]), *stack])
        optimizer = optimizer or keras.optimizers.AdamW(0.05, weight_decay=0.5)
        model.compile(optimizer, loss, metrics=metrics, run_eagerly=True)
        order = np.random.default_rng([0, 0]).permutation(len(x))
        for batch in np.split(order[: STEPS * BATCH_SIZE], STEPS):
            model.train_on_batch(x[batch], y[batch])
        return model

    def reported(self, split, *metrics):
        return pytest.approx([self.last[f"{split}_{name}"] for name in metrics], rel=1e-4)


def mlp(outputs, activation=None):
    return [layers.Dense(4, "relu"), layers.Dense(outputs, activation)]


def houses(folder):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(30, 200, 60), "age": rng.uniform(0, 80, 60)})
    table.assign(price=3000 * table.area - 500 * table.age).to_csv(folder / "h.csv", index=False)
    return data.File(file="h.csv", target="price")


def test_classification(folder):
    it = Comparison(folder, dataset=save_examples("mine.npz", count=60))
    x = it.standardised(it.train.x)
    model = it.fit(mlp(3), CROSS_ENTROPY, x, it.train.y, metrics=["accuracy"])
    for split, (x, y) in {"validation": it.validation, "test": it.test}.items():
        assert model.evaluate(it.standardised(x), y, verbose=0) == it.reported(
            split, "loss", "accuracy"
        )
    assert_allclose(it.kept()(it.test.x), model(it.standardised(it.test.x)), atol=1e-4)
    assert it.record["metrics"] == {"accuracy": "max"}


def test_regression_in_float64(folder, float64):
    it = Comparison(folder, task="regression", dataset=houses(folder), dtype="float64")
    mean, spread = it.train.y.mean(dtype=float), it.train.y.std(dtype=float)
    x = it.standardised(it.train.x.astype(float))
    model = it.fit(mlp(1), "mse", x, (it.train.y - mean) / spread)
    prices = mean + spread * model(it.standardised(it.test.x.astype(float))).numpy()
    errors = prices - it.test.y
    mse = np.mean(errors**2)
    expected = [mse / spread**2, mse**0.5, abs(errors).mean(), 1 - mse / it.test.y.var()]
    assert expected == it.reported("test", "loss", "rmse", "mae", "r2")
    assert_allclose(it.kept()(it.test.x), prices, rtol=1e-6)
    assert {weight.dtype for weight in it.kept().weights} == {"float64"}


def test_autoencoder(folder):
    it = Comparison(folder, task="autoencoder", dataset=save_examples("mine.npz", count=60))
    x, held_out = it.standardised(it.train.x), it.standardised(it.test.x)
    loss = it.fit(mlp(6), "mse", x, x).evaluate(held_out, held_out, verbose=0)
    assert [loss, loss**0.5] == it.reported("test", "loss", "rmse")


def test_sequence(folder):
    (folder / "a.txt").write_text("".join(np.random.default_rng(0).choice(list("abc de"), 400)))
    text = data.File(file="a.txt", context=6)
    it = Comparison(
        folder, SGD, task="sequence", dataset=text, model=RNN(kind="rnn", cell="simple", units=4)
    )
    stack = [layers.Embedding(6, 4), layers.SimpleRNN(4, return_sequences=True), layers.Dense(6)]
    model = it.fit(stack, CROSS_ENTROPY, *it.train, keras.optimizers.SGD(1.0), metrics=["accuracy"])
    loss, accuracy = model.evaluate(*it.test, verbose=0)
    assert [loss, np.exp(loss), accuracy] == it.reported("test", "loss", "perplexity", "accuracy")
    assert_allclose(it.kept()(it.test.x), model(it.test.x), atol=1e-4)


def test_a_users_task(folder):
    (folder / "my_task.py").write_text(MY_TASK)
    task = {"function": "my_task:build", "arguments": {"delta": 0.3}}
    it = Comparison(folder, task=task, dataset=houses(folder), metric="validation_near")
    y, held_out = (-(it_.y - it.train.y.mean()) / it.train.y.std() for it_ in (it.train, it.test))
    model = it.fit(mlp(1, "tanh"), keras.losses.Huber(0.3), it.standardised(it.train.x), y)
    x = it.standardised(it.test.x)
    near = np.mean(abs(model(x) - held_out) < 1)
    assert [model.evaluate(x, held_out, verbose=0), near] == it.reported("test", "loss", "near")


def test_a_cosine_schedule_and_kerass_own_average(folder):
    settings = {"learning_rate": 0.5, "use_ema": True, "ema_momentum": 0.5}
    optimizer = {"method": "sgd", "schedule": "cosine", "warmup": 0} | settings
    it = Comparison(folder, optimizer, dataset=save_examples("mine.npz", count=60))
    rule = keras.optimizers.SGD(
        **settings | {"learning_rate": keras.optimizers.schedules.CosineDecay(0.5, STEPS)}
    )
    model = it.fit(mlp(3), CROSS_ENTROPY, it.standardised(it.train.x), it.train.y, rule)
    rule.finalize_variable_values(model.trainable_variables)
    assert [model.evaluate(it.standardised(it.test.x), it.test.y, verbose=0)] == it.reported(
        "test", "loss"
    )


def test_averaged_weights_are_measured_and_training_goes_on_from_the_others(folder):
    def curve(**settings):
        run = new_run(
            {"method": "sgd", "learning_rate": 3, **settings}, steps=30, model=MLP(hidden=[])
        )
        return pd.DataFrame(train(run, arrays, folder)["curve"]).set_index("step")

    arrays = prepared(folder, new_run({"method": "sgd"}, dataset=save_examples("mine.npz")))
    plain, averaged = curve(), curve(average=True)
    assert averaged.batch_loss.equals(plain.batch_loss)
    assert_allclose(averaged.train_loss.loc[:8], plain.train_loss.loc[:8], rtol=1e-4)
    assert (averaged.train_loss.loc[9:] != plain.train_loss.loc[9:]).all()


NORMALIZED = """
import keras
from keras import layers
def build(shape, outputs):
    body = [layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.2)]
    return keras.Sequential([keras.Input(shape), *body, layers.Dense(outputs)])
"""


def test_averaged_weights_get_their_own_batch_normalization_statistics(folder):
    (folder / "mine.py").write_text(NORMALIZED)
    model = {"kind": "custom", "function": "mine:build"}
    shared = {"dataset": save_examples("mine.npz"), "model": model, "steps": 20}
    plain = Comparison(folder, SGD, **shared)
    averaged = Comparison(folder, SGD | {"average": True}, **shared)
    losses = [[row["batch_loss"] for row in it.record["curve"][1:]] for it in (plain, averaged)]
    assert losses[0] == losses[1]

    dense, normalization, *_ = averaged.kept().layers[-1].layers
    inputs = dense(averaged.standardised(averaged.train.x)).numpy().reshape(-1, BATCH_SIZE, 4)
    assert_allclose(normalization.moving_mean, inputs.mean(axis=(0, 1)), atol=1e-5)
    assert_allclose(normalization.moving_variance, inputs.var(axis=1).mean(axis=0), rtol=1e-4)


def test_evaluate_on_measures_the_first_examples_of_each_split(folder):
    it = Comparison(folder, dataset=save_examples("mine.npz"), evaluate_on=5)
    for split in ("train", "validation", "test"):
        x, y = getattr(it, split)
        expected = float(CROSS_ENTROPY(y[:5], it.kept()(x[:5])))
        assert it.last[f"{split}_loss"] == pytest.approx(expected, rel=1e-4)


def test_the_best_model_is_the_best_on_validation_and_takes_raw_inputs_though_whitened(folder):
    optimizer = {"method": "adam", "learning_rate": 1, "whiten": 0.1}
    dataset = save_examples("mine.npz", count=60)
    it = Comparison(folder, optimizer, dataset=dataset, steps=12, metric="validation_loss")
    measured = [row["validation_loss"] for row in it.record["curve"]]
    assert min(measured) < min(measured[0], measured[-1])
    for which, loss in {"best": min(measured), "last": measured[-1]}.items():
        logits = it.kept(which)(it.validation.x)
        assert float(CROSS_ENTROPY(it.validation.y, logits)) == pytest.approx(loss, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"metric": "validation_rmse"},
            "allowed: train_loss, validation_loss, validation_accuracy",
        ),
        ({"metric": "validation_loss", "validation": 0.0}, "`validation: 0.2`"),
    ],
)
def test_a_metric_that_does_not_exist_is_refused_before_training(folder, settings, message):
    with pytest.raises(StudyError, match=message):
        Comparison(folder, dataset=save_examples("mine.npz"), **settings)
