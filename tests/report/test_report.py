"""What a report says, on a study whose curves are formulas."""

import csv
import html
import re
import shutil

import numpy as np
import pytest
from synthetic import OWN_DATA, REFERENCE, STEPS, job, study

from adaptive_hf.report import documents, facts, names, ranking
from adaptive_hf.study import data

MARKUP = "#panic() <script>$x_$ *a* @b"
DATASET = data.Recipe(source=f"=1+{MARKUP}.csv").name
TABLE = OWN_DATA | {
    "targets": "classes",
    "pixels": False,
    "class_names": ["=cmd()", "<b>no</b>"],
    "columns": {"numeric": [MARKUP], "categorical": [], "target": ["=SUM(A1)"]},
}


def learner(name, pace, noise=0.0, **more):
    def columns(seed):
        loss = np.exp(-pace * STEPS / 1000 + noise * (-1) ** seed)
        held_out = {"loss": loss, "$f_$": 1 - loss}
        scores = {f"{it}_{k}": v for it in ("validation", "test") for k, v in held_out.items()}
        return {"train_loss": loss} | scores

    run = {"metric": "validation_loss"} | more.pop("run", {})
    return job(name, columns, metrics={"$f_$": "max"}, run=run, **more)


def trials(optimizer, *rates):
    row = {"variant": "default", "dataset": DATASET, "optimizer": optimizer, "steps": "10"}
    return [
        row | {"score": str(1 + i), "winner": str(i == 0), "learning_rate": rate, "tuned_for": "x"}
        for i, rate in enumerate(rates)
    ]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, shared = tmp_path_factory.mktemp("report"), {"dataset": DATASET, "data": TABLE}
    mine = {"method": "custom", "function": "my_module:build", "learning_rate": 0.3}
    borrowed = {"variant": "default", "dataset": DATASET, "optimizer": "sgd", "study": "paper"}
    study(
        folder,
        learner("adam", 1, optimizer={"method": "adam", "learning_rate": 0.5}, **shared),
        learner("mine", 2, optimizer=mine, **shared),
        learner("sgd", 0.5, optimizer={"method": "lion", "learning_rate": 3.91}, **shared),
        title=MARKUP,
        trials=trials("mine", "0.3", "0.1") + trials("adam", "0.01", "0.02", "0.03"),
        borrowed=[borrowed | {"settings": ["learning_rate"], "differs": ["model", "batch_size"]}],
    )
    documents.study(folder, folder)
    return folder


@pytest.fixture(scope="module")
def words(folder):
    page = re.sub(r"</t[dh]>", " | ", (folder / "report.html").read_text())
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", "", page)).split())


def test_it_opens_with_the_ranking(words):
    answer = "mine has the best validation loss, 0.135, and its 95% interval lies clear of"
    assert f"Ranking{answer} the baseline, Adam." in words.replace("Ranking ", "Ranking")
    assert "1 | mine | 0.135 | 2.72× (2.72 to 2.72) | 2.00× (2.00 to 2.00) |" in words
    assert "3 | sgd (Lion) | 0.607 | 0.607× (0.607 to 0.607) | missed 5 of 5 |" in words


def test_it_shows_held_out_curves_and_says_what_was_read_tuned_and_borrowed(folder, words):
    assert {"validation", "test", "tuning"} <= {it.stem for it in folder.glob("figures/*.png")}
    assert "8 training, 2 validation and 2 test examples" in words
    assert "one hidden layer of 300 ReLU units" in words
    assert "sgd (Lion) | learning rate | paper | model and batch size |" in words
    # Adam's trials are stale: the study does not use their winner.
    assert "Each tuned optimizer had 2 quasi-random trials" in words


def test_a_users_text_stays_text(folder, words):
    for text in (MARKUP, f"'{MARKUP}'", "'=SUM(A1)'", "'=cmd()', '<b>no</b>'", "test $f $"):
        assert text in words
    assert not re.search("<script|<b>", (folder / "report.html").read_text())
    for name in ("curves", "claims", "ranking"):
        rows = list(csv.DictReader((folder / f"{name}.csv").read_text().splitlines()))
        assert {row["dataset"] for row in rows} == {f"./=1+{MARKUP}"}
        assert [cell for row in rows for cell in (*row, *row.values()) if cell[:1] == "="] == []


@pytest.mark.parametrize(
    ("rival", "answer"),
    [
        ({"pace": 0.5}, "Adam has the best validation loss, 0.368, and is the baseline.\n"),
        ({"pace": 0.9, "noise": 1, "seeds": 4}, "baseline. The seeds do not tell it apart from K"),
        ({"pace": 1.1, "noise": 1, "seeds": 4}, "4 seeds do not tell it apart from the baseline"),
        ({"pace": 2, "seeds": 1}, "One seed cannot show whether it beats the baseline, Adam."),
    ],
)
def test_the_answer_claims_no_more_than_the_interval_shows(tmp_path, rival, answer):
    study(tmp_path, learner("adam", 1, seeds=rival.get("seeds", 5)), learner("kfac", **rival))
    assert answer in ranking.text(tmp_path)


def test_a_winner_that_was_written_by_hand_is_not_called_a_search(tmp_path):
    adam = learner("adam", 1, optimizer={"method": "adam", "learning_rate": 0.5})
    by_hand = adam["labels"] | {"winner": "True", "learning_rate": "0.5"}
    assert facts.of_study(study(tmp_path, adam, trials=[by_hand]))["tuning"] is None


def test_only_the_real_data_get_its_title(tmp_path):
    toy = learner("adam", 1, dataset="cifar10", data=OWN_DATA)
    real = learner("adam", 1, dataset="mnist", run={"metric": "train_loss"})
    assert facts.of_study(study(tmp_path, toy, real))["panels"] == ["cifar10", "MNIST"]


@pytest.mark.parametrize(
    ("model", "prose"),
    [
        ({"hidden": [64, 32], "activation": "tanh"}, "two hidden layers of 64 and 32 tanh units"),
        ({"hidden": []}, "a linear model"),
        ({"kind": "rnn", "cell": "gru", "units": 8}, "a recurrent layer of 8 GRU units"),
        ({"kind": "custom", "function": "m:f", "arguments": {"width": 3}}, "m:f with width 3"),
    ],
)
def test_models_read_as_prose(model, prose):
    assert names.model({"kind": "mlp"} | model) == prose


def test_a_rerun_of_the_paper_stands_beside_the_reference(tmp_path):
    for name, pace in {"rerun": 1, "reference": 9}.items():
        shared = {"dataset": "cifar10", "run": {"metric": "train_loss"}}
        study(tmp_path / name, learner("hf", 1, **shared), learner("hf_adam", pace, **shared))
    for table in ("ravine.csv", "spectrum.csv"):
        shutil.copy(REFERENCE / table, tmp_path / "rerun")
    documents.rerun(tmp_path / "rerun", tmp_path, tmp_path / "reference")
    verdicts = re.findall(
        r"end lower on CIFAR.*?>([a-z ]*reproduced)<",
        (tmp_path / "report.html").read_text(),
        re.DOTALL,
    )
    assert verdicts == ["not reproduced", "reproduced"]
    assert (tmp_path / "figures/beside_reference.svg").exists()
