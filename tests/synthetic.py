"""Studies whose curves are formulas, gathered as a real one's are."""

import json

import numpy as np
from checkout import ROOT

from adaptive_hf.analysis import gathering, results

REFERENCE = ROOT / "report/reference"
PUBLIC_DATA = json.loads((REFERENCE / "study.json").read_text())["data"]
OWN_DATA = {
    "classes": 2,
    "shape": [3],
    "examples": {"train": 8, "validation": 2, "test": 2},
    "fingerprints": {"train": "a", "validation": "b", "test": "c"},
}
STEPS = np.arange(0, 1001, 25)


def job(name, columns, *, seeds=5, optimizer=None, dataset="mine", variant="default", **more):
    """`columns` maps a seed to a curve's columns. A curve that ends early has diverged."""
    run = {
        "model": {"kind": "mlp", "hidden": [300], "activation": "relu"},
        "optimizer": optimizer or {"method": name},
        "batch_size": 1,
        "steps": 1000,
        "evaluate_every": 25,
    }
    return {
        "job": {"run": run | more.pop("run", {}), "seeds": list(range(seeds))},
        "labels": {"variant": variant, "dataset": dataset, "optimizer": name},
        "data": PUBLIC_DATA.get(dataset, OWN_DATA),
        "records": [_record(columns(seed)) for seed in range(seeds)],
    } | more


def _record(columns):
    columns = {"step": STEPS, "train_seconds": STEPS / 100} | columns
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=False)]
    return {"curve": rows, "diverged": len(rows) < len(STEPS), "machine": {"device": "CPU"}}


def study(folder, *jobs, **plan):
    gathering.gather({"name": "mine", "title": "Mine", "trials": []} | plan, list(jobs), folder)
    return results.load(folder)
