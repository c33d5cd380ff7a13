"""The models and batches that the benchmarks share."""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

import adaptive_hf as ahf
from adaptive_hf.pipeline.layout import SHARED_DATA
from adaptive_hf.study import data
from adaptive_hf.study.plan.jobs import arrays_name
from adaptive_hf.study.run import models, user_code
from adaptive_hf.study.run.batches import Batches
from adaptive_hf.study.run.session import Session
from adaptive_hf.study.spec.models import CNN, MLP, RNN
from adaptive_hf.study.spec.optimizer import Optimizer
from adaptive_hf.study.spec.schema import Run

CG_ITERATIONS = 30
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def prepared(dataset: str) -> Path:
    path = SHARED_DATA / f"{arrays_name(data.Recipe(source=dataset))}.npz"
    if not path.exists():
        data.prepare(dataset, path)
    return path


def examples(dataset: str, count: int = 50_000) -> tuple[np.ndarray, np.ndarray]:
    x, y = (array[:count] for array in data.load(prepared(dataset), "train"))
    return (x - x.mean(axis=0).astype("float32")) / 255, y.astype("int32")


def started_session(dataset: str, method: str, **sizes: int) -> tuple[Session, Run]:
    """The paper's network as a study trains it."""
    run = Run(dataset=dataset, optimizer=Optimizer(method=method), seed=0, **sizes)
    batches = Batches(data.standardised(prepared(dataset), run.train_examples), run.dtype)
    session = Session(run, batches, user_code.read([]))
    session.start(run)
    return session, run


def new_model(dataset: str, x: np.ndarray, spec: MLP | CNN | RNN, seed: int = 0) -> keras.Model:
    keras.utils.set_random_seed(seed)
    return models.build(spec, x.shape[1:], data.summary(prepared(dataset))["classes"])


@dataclass
class Case:
    dataset: str
    spec: MLP | CNN | RNN
    batch_size: int
    batches: int = 5  # in each timed round
    damping: float = 0.1  # low enough that float32 CG still makes progress at its last iteration

    @property
    def network(self) -> str:
        """Its twin's name in jax_baseline.py."""
        return {"rnn": "lstm"}.get(self.spec.kind, self.spec.kind)

    def setup(self, batches: int) -> tuple[ahf.Trainer, np.ndarray, np.ndarray]:
        x, y = examples(self.dataset, batches * self.batch_size)
        x = x.reshape(
            {"mlp": (len(x), -1), "cnn": x.shape, "rnn": (*x.shape[:2], -1)}[self.spec.kind]
        )
        trainer = ahf.Trainer(new_model(self.dataset, x, self.spec))
        optimizer = ahf.HessianFree(
            damping=self.damping, adapt_damping=False, cg_iterations=CG_ITERATIONS, cg_tolerance=0
        )
        trainer.compile(optimizer, LOSS)
        return trainer, x, y


PAPER = {name: Case(name, MLP(), 500, batches=20) for name in ("mnist", "cifar10", "cifar100")}
OTHERS = {
    "batch-32": Case("cifar10", MLP(), 32, batches=50),
    "batch-5000": Case("mnist", MLP(), 5000, batches=3),
    "50-units": Case("cifar10", MLP(hidden=[50]), 500, batches=20),
    "3000-units": Case("mnist", MLP(hidden=[3000]), 500),
    "deep": Case("mnist", MLP(hidden=[200] * 6), 500, damping=0.01),
    "cnn": Case("mnist", CNN(kind="cnn"), 128),
    "lstm": Case("mnist", RNN(kind="rnn"), 128, batches=10, damping=0.01),
}
DEMO = {"demo": Case("mnist_demo", MLP(hidden=[32]), 100)}
CASES = PAPER | OTHERS | DEMO
