"""The models and batches that the step benchmarks share."""

from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

import adaptive_hf as ahf
from adaptive_hf.study import data, models, workflow
from adaptive_hf.study.schema import CNN, MLP, RNN

CG_ITERATIONS = 30
DAMPING = 0.1  # low enough that float32 CG is still making progress at its last iteration


@dataclass
class Case:
    dataset: str
    spec: MLP | CNN | RNN
    batch_size: int

    @property
    def network(self) -> str:
        """Its twin's name in jax_baseline.py."""
        return {"rnn": "lstm"}.get(self.spec.kind, self.spec.kind)

    def setup(self, batches: int) -> tuple[ahf.Trainer, np.ndarray, np.ndarray]:
        path = Path(workflow.arrays(self.dataset))
        if not path.exists():
            data.prepare(self.dataset, path)
        x, y = (array[: batches * self.batch_size] for array in data.load(path, "train"))
        x = ((x - x.mean(axis=0)) / 255).astype("float32")
        x = x.reshape(
            {"mlp": (len(x), -1), "cnn": x.shape, "rnn": (*x.shape[:2], -1)}[self.spec.kind]
        )
        keras.utils.set_random_seed(0)
        trainer = ahf.Trainer(models.build(self.spec, x.shape[1:], data.summary(path)["classes"]))
        optimizer = ahf.HessianFree(
            damping=DAMPING, adapt_damping=False, cg_iterations=CG_ITERATIONS, cg_tolerance=0
        )
        trainer.compile(optimizer, keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        return trainer, x, y.astype("int32")


PAPER = {name: Case(name, MLP(), 500) for name in ("mnist", "cifar10", "cifar100")}
OTHERS = {
    "batch-32": Case("cifar10", MLP(), 32),
    "batch-5000": Case("mnist", MLP(), 5000),
    "50-units": Case("cifar10", MLP(hidden=[50]), 500),
    "3000-units": Case("mnist", MLP(hidden=[3000]), 500),
    "deep": Case("mnist", MLP(hidden=[200] * 6), 500),
    "cnn": Case("mnist", CNN(kind="cnn"), 128),
    "lstm": Case("mnist", RNN(kind="rnn"), 128),
}
DEMO = {"demo": Case("mnist_demo", MLP(hidden=[32]), 100)}
CASES = PAPER | OTHERS | DEMO
