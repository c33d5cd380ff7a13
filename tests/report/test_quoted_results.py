"""The README and the docs quote the committed tables."""

import re
import subprocess
import sys

import pytest
from checkout import ROOT
from synthetic import REFERENCE

from adaptive_hf.analysis import claims, results, tables
from adaptive_hf.report import overview, verdicts


def suite():
    return results.load(REFERENCE / "suite").panels


@pytest.mark.parametrize(
    ("page", "compute", "count"),
    [
        ("README.md", lambda: verdicts.table(REFERENCE), 7),
        ("docs/benchmarks.md", lambda: overview.steps(suite()), 8),
        ("docs/benchmarks.md", lambda: overview.test_losses(suite()), 8),
    ],
)
def test_a_page_shows_the_committed_table(page, compute, count):
    _, *rows = compute()
    text = (ROOT / page).read_text().replace("**", "")
    assert len(rows) == count
    assert [row for row in rows if f"| {' | '.join(row)} |" not in text] == []


def test_the_rankings_text_needs_neither_tensorflow_nor_matplotlib():
    program = (
        "import pathlib, sys; sys.modules.update(tensorflow=None, matplotlib=None);"
        "from adaptive_hf.report.ranking import text; print(text(pathlib.Path(sys.argv[1])))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program, REFERENCE / "suite"], text=True
    )
    assert "mnist, autoencoder: K-FAC" in printed


def test_the_protocol_states_the_rules_and_the_races_targets_as_they_are():
    protocol = (ROOT / "docs/protocol.md").read_text()
    stated = re.findall(r"^\| [123]\. .* \| ([\d.]+) \|$", protocol, re.MULTILINE)
    assert list(map(float, stated)) == list(claims.SMALLEST_EFFECT.values())

    assert "Adam set all three" in protocol
    trials = tables.read(ROOT / "config/tuned/race_target.csv")
    assert list(trials.optimizer[trials.groupby("dataset").score.idxmin()]) == ["adam"] * 3

    assert "On MNIST its best rate is the highest tried" in protocol
    momentum = trials.query("dataset == 'mnist' and optimizer == 'momentum'")
    assert momentum.score.idxmin() == momentum.learning_rate.idxmax()
