"""Winners serve only what they were tuned for, and a damaged table is never read as another."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from checkout import ROOT
from studies import load, save_examples

from adaptive_hf.errors import StudyError
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.tuning import purpose, table

BASE = """\
datasets: [mine.npz]
batch_size: 8
steps: 10
optimizers:
  momentum: {learning_rate: {search: [0.1, 1]}, momentum: {search: [0.5, 0.9]}}
"""
WINNER = {"learning_rate": 0.3, "momentum": 0.7}
TABLE = Path("tuned/base.csv")


@pytest.fixture(autouse=True)
def tuned(folder):
    save_examples("mine.npz")
    (job,) = jobs.tuning_jobs(load(BASE, "base"))
    loser = job.labels | {"steps": 10, "winner": False, "learning_rate": 0.2, "momentum": 0.6}
    table.write([loser, loser | WINNER | {"winner": True, "tuned_for": purpose.of(job.run)}], TABLE)


def settings(study):
    (job,) = jobs.training_jobs(study)
    return job.run.optimizer.settings


def borrowed(study):
    return jobs.manifest(study, jobs.training_jobs(study))["borrowed"]


def test_a_range_that_was_never_tuned_says_how_to():
    with pytest.raises(StudyError, match=r"not been tuned on mine\. Run `adaptive-hf tune other"):
        settings(load(BASE, "other"))


def test_winners_serve_other_seeds_evaluations_and_ways_of_saving_the_data():
    x, y = np.load("mine.npz").values()
    np.savez_compressed("mine.npz", features=x[::-1], labels=y[::-1])
    child = load("extends: base\nseeds: [4, 5]\nevaluate_every: 2\nkeep: [last]")
    assert (settings(child), borrowed(child)) == (WINNER, [])


@pytest.mark.parametrize(
    ("change", "differs"),
    [
        ("model: {kind: rnn}", "model"),
        ("batch_size: 4", "batch_size"),
        ("steps: 20", "steps"),
        ("train_examples: 20", "train_examples"),
        ("optimizers: {momentum: {method: rmsprop}}", "method"),
        ("optimizers: {momentum: {weight_decay: 0.1}}", "method"),
        ("optimizers: {momentum: {learning_rate: {search: [0.1, 2]}}}", "ranges"),
        ("datasets: [other/mine.npz]", "data"),
    ],
)
def test_a_study_that_no_longer_matches_is_refused_unless_it_borrows(change, differs):
    Path("other").mkdir()
    save_examples("other/mine.npz", seed=1)
    with pytest.raises(StudyError, match=rf"tuned for other {differs}\. .*tune .*borrow: true"):
        settings(load(f"extends: base\n{change}"))
    child = load(f"extends: base\n{change}\ntuning: {{borrow: true}}")
    assert WINNER.items() <= settings(child).items()
    (loan,) = borrowed(child)
    assert (loan["study"], loan["settings"], loan["differs"]) == ("base", [*WINNER], [differs])


def test_a_studys_own_winners_lapse_too_and_their_trials_are_not_presented():
    with pytest.raises(StudyError, match="tuned for other model"):
        settings(load(BASE + "model: {hidden: [7]}", "base"))
    study = load(BASE + "model: {hidden: [7]}\ntuning: {borrow: true}", "base")
    assert jobs.manifest(study, [])["trials"] == []
    assert len(jobs.manifest(load(BASE, "base"), [])["trials"]) == 2


def test_the_papers_winners_do_not_pass_for_an_rnns():
    Path("mine.yaml").write_text("extends: paper\nmodel: {kind: rnn}")
    with pytest.raises(StudyError, match="tuned for other model"):
        jobs.training_jobs(study_file.load(Path("mine.yaml"), bundled=ROOT / "config"))


def test_fewer_dimensions_search_the_first_and_inherit_the_rest():
    (job,) = jobs.tuning_jobs(load("extends: base\nsteps: 5\ntuning: {dimensions: 1}"))
    assert (list(job.run.optimizer.ranges), job.run.optimizer.get("momentum")) == (
        ["learning_rate"],
        0.7,
    )


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("True", "TRUE").replace("False", "FALSE"),
        lambda text: text.replace(",", ", "),
        lambda text: pd.read_csv(io.StringIO(text)).to_csv(sep=";"),
        lambda text: pd.read_csv(io.StringIO(text)).assign(Remarks="fine").to_csv(index=False),
        lambda text: text + "\n,,,,,,,\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_winner(resave):
    TABLE.write_bytes(resave(TABLE.read_text()).encode())
    assert settings(load(BASE, "base")) == WINNER


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("winner", "Best", "line 1 must name each column once"),
        ("False", "True", "has 2 winners"),
        ("True", "False", "has 0 winners"),
        ("0.3,", "-1,", "learning_rate: .* greater than 0"),
        ("0.3,", '"0,3",', "line 3: learning_rate: .* number"),
        ("0.3,", "0,3,", "line 3 .* must have 8 cells"),
        ("0.3,", ",", "winner .* lacks learning_rate"),
        ("learning_rate,", "Learning rate,", "winner .* lacks learning_rate"),
        ("tuned_for\n", "tuned_for\n<<<<<<< HEAD\n", r"line 2 \(<<<<<<< HEAD\)"),
    ],
)
def test_a_damaged_table_is_refused_by_name(old, new, message):
    TABLE.write_text(TABLE.read_text().replace(old, new))
    with pytest.raises(StudyError, match=f"tuned/base.csv: .*{message}"):
        settings(load("extends: base\ntuning: {borrow: true}"))
