"""Run what is left of the study `race`, then race `KFAC("momentum")` untuned through `fit`."""

import os
import subprocess
import sys
import time
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import pandas as pd
from cases import LOSS, examples, new_model

import adaptive_hf as ahf
from adaptive_hf.analysis import race, results
from adaptive_hf.report.race import headline
from adaptive_hf.study.curves import first_reached
from adaptive_hf.study.spec.models import MLP

RESULTS, EPOCHS = Path("results/race"), 30


def seconds_through_fit(dataset: str, target: float, seed: int) -> float:
    """The clock starts before `compile`, and stops for the evaluation after each epoch."""
    x, y = examples(dataset)
    model, rows = new_model(dataset, x, MLP(), seed), []
    started = time.perf_counter()

    def evaluate(*_: object) -> None:
        nonlocal started
        stopped = time.perf_counter()
        loss = np.mean([LOSS(y[i::10], model(x[i::10])) for i in range(10)])
        rows.append({"train_seconds": stopped - started, "train_loss": loss, "diverged": False})
        trainer.stop_training = loss <= target
        started += time.perf_counter() - stopped

    trainer = ahf.Trainer(model)
    trainer.compile(ahf.KFAC("momentum"), LOSS)
    watch = keras.callbacks.LambdaCallback(on_epoch_end=evaluate)
    trainer.fit(x, y, batch_size=500, epochs=EPOCHS, callbacks=[watch], verbose=0)
    return first_reached(pd.DataFrame(rows), np.log(target), "train_seconds")


def show(header: list[str], *rows: list[str]) -> None:
    print(
        *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), "", sep="\n"
    )


if __name__ == "__main__":
    subprocess.run([sys.executable, "-m", "snakemake", "--cores", "all", "race"], check=True)
    show(*headline(RESULTS))
    rows = []
    for panel in results.load(RESULTS).panels:
        tuned, seeds = race.standings(panel)["kfac"], panel.jobs["kfac"].seeds
        own = np.mean([seconds_through_fit(panel.dataset, panel.target, seed) for seed in seeds])
        ratios = (tuned.against_first_order * tuned.seconds / own, own / tuned.seconds)
        rows.append([panel.dataset, f"{own:.1f}", *(f"{ratio:.2f}×" for ratio in ratios)])
    show(["data", "seconds through `fit`", "against first-order", "over the tuned time"], *rows)
