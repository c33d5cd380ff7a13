"""Time a study's first-order steps beside Keras's own `fit` on the same arrays and network."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

from cases import LOSS, PAPER, examples, new_model, started_session
from timing import side_by_side

from adaptive_hf.study.run import optimizers
from adaptive_hf.study.spec.models import MLP

BATCH_SIZE, STEPS = 500, 100


def measure(dataset: str, method: str) -> list[float]:
    """Return the seconds per step of both, over one epoch."""
    x, y = examples(dataset, BATCH_SIZE * STEPS)
    session, run = started_session(dataset, method, train_examples=len(y), batch_size=BATCH_SIZE)
    model = new_model(dataset, x, MLP())
    model.compile(optimizers.build(run.optimizer), LOSS)
    epochs = 3  # spreads what `fit` spends on taking in the arrays
    seconds = side_by_side(
        lambda: [session.step(run, step) for step in range(epochs * STEPS)],
        lambda: model.fit(x, y, batch_size=BATCH_SIZE, epochs=epochs, verbose=0),
        rounds=5,
    )
    return [total / epochs / STEPS for total in seconds]


if __name__ == "__main__":
    print("| Data | Optimizer | Keras's `fit` | A study | Share |\n" + "| --- " * 5 + "|")
    for dataset in list(PAPER)[:2]:
        for method in ("momentum", "adam"):
            ours, theirs = measure(dataset, method)
            times = f"{theirs * 1e3:.1f} ms | {ours * 1e3:.1f} ms | {ours / theirs:.2f}"
            print(f"| {dataset} | {method} | {times} |", flush=True)
