"""Optimizers, data sets, metrics, models and settings, by the names that prose gives them."""

from typing import Any

import pandas as pd

from adaptive_hf.analysis.records import Job, Optimizer
from adaptive_hf.analysis.results import Metric, Panel
from adaptive_hf.report.wording import measure, series
from adaptive_hf.study.spec import METHODS

WORDS = {
    **{it.lower(): it for it in ("SGD", "Adam", "AdamW", "AdaGrad", "RMSProp", "LAMB", "FTRL")},
    **{it.lower(): it for it in ("Momentum", "Nesterov", "Lion", "Muon", "Nadam", "Adamax")},
    **{it.lower(): it for it in ("HF", "Adadelta", "Adafactor", "ReLU", "ELU", "SELU", "GELU")},
    **{it.lower(): it for it in ("SiLU", "LSTM", "GRU", "RMSE", "MAE", "MSE")},
    "kfac": "K-FAC",
    "leaky_relu": "leaky ReLU",
    "schedulefreeadamw": "Schedule-free AdamW",
    "r2": "R²",
}
METHOD_NAMES = {
    "momentum": "Momentum SGD",
    "hf_tuned": "HF, tuned α",
    "kfac_eigen": "K-FAC, eigenbasis",
    "levenberg_marquardt": "Levenberg-Marquardt",
}
# Entries of the bundled studies, each with the method that it stands for.
NICKNAMES = {
    "hf_averaged": ("hf_momentum", "averaged"),
    "adam_whitened": ("adam", "whitened"),
    "kfac_default": ("kfac", "defaults"),
}
PUBLIC_DATA = {
    "mnist": "MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "mnist_demo": "Demo: 5,000 MNIST images",
}
SPLITS = {"train": "training", "validation": "validation", "test": "test"}
SYMBOLS = {"beta_1": "β₁", "beta_2": "β₂", "epsilon": "ε"}
COUNTS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def method(name: str) -> str:
    return METHOD_NAMES.get(name) or "+".join(WORDS.get(part, part) for part in name.split("_"))


def is_conventional(job: Job) -> bool:
    """Whether the optimizer's name says what it is."""
    meant, _ = NICKNAMES.get(job.name, (job.name.lower(), None))
    return meant == job.optimizer.method and not job.optimizer.function


def optimizer(job: Job) -> str:
    """A user's own name is kept, and explained if it is another method's."""
    if not is_conventional(job):
        return f"{job.name} ({_kind(job.optimizer)})" if job.name.lower() in METHODS else job.name
    prose = method(job.optimizer.method)
    return f"{prose}, {NICKNAMES[job.name][1]}" if job.name in NICKNAMES else prose


def panel(it: Panel) -> str:
    """Only the real data get a public data set's title."""
    title = PUBLIC_DATA[it.dataset] if it.data.known_as == it.dataset else it.dataset
    title = title.removeprefix("./")  # only spreadsheets need that guard
    return title if it.variant == "default" else f"{title}, {it.variant}"


def metric(it: Metric) -> str:
    return f"{SPLITS[it.split]} {WORDS.get(it.name, words(it.name))}"


def test_scores(it: Panel, values: pd.Series) -> dict[str, str]:
    """A table's cells for the task's own metrics on the test split, or else for the loss."""
    tests = [own for own in it.metrics.values() if own.split == "test"]
    shown = [own for own in tests if own.name != "loss"] or tests
    return {metric(own): measure(own.name, values[own.column]) for own in shown}


def words(key: str) -> str:
    return SYMBOLS.get(key) or key.replace("cg_", "CG ").replace("_", " ")


def settings(job: Job) -> str:
    stated = _pairs(job.optimizer.settings) or "defaults"
    return stated if is_conventional(job) else f"{_kind(job.optimizer)}: {stated}"


def task(spec: str | dict[str, Any]) -> str:
    return _function(spec) if isinstance(spec, dict) else spec


def model(spec: dict[str, Any]) -> str:
    activation = WORDS.get(spec.get("activation", ""), spec.get("activation"))
    match spec:
        case {"kind": "mlp", "hidden": []}:
            return "a linear model"
        case {"kind": "mlp", "hidden": widths}:
            return f"{_count(len(widths), 'hidden layer')} of {_sizes(widths)} {activation} units"
        case {"kind": "cnn", "filters": filters}:
            convolutions = _count(len(filters), "convolution")
            return f"{convolutions} of {_sizes(filters)} {activation} filters, with max-pooling"
        case {"kind": "rnn", "cell": cell, "units": units}:
            return f"a recurrent layer of {units:,} {WORDS.get(cell, cell)} units"
    return _function(spec)


def _kind(spec: Optimizer) -> str:
    return spec.function or method(spec.method)


def _function(spec: dict[str, Any]) -> str:
    arguments = _pairs(spec.get("arguments", {}))
    name: str = spec["function"].rpartition(".")[2]  # a whole dotted path overflows its column
    return name + (f" with {arguments}" if arguments else "")


def _pairs(values: dict[str, Any]) -> str:
    def shown(value: Any) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return f"{value:g}" if isinstance(value, float) else str(value)

    keys = sorted(values, key=lambda key: key != "learning_rate")
    return ", ".join(f"{words(key)} {shown(values[key])}" for key in keys)


def _count(count: int, noun: str) -> str:
    return f"{COUNTS[count] if count < len(COUNTS) else count} {noun}{'s' * (count != 1)}"


def _sizes(sizes: list[int]) -> str:
    return series(f"{size:,}" for size in (sizes[:1] if len(set(sizes)) == 1 else sizes))
