"""A user's own study through Snakemake: what it writes, and what reruns after each kind of edit."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from checkout import ROOT, Checkout

DATA = "a $(touch oops) #b.npz"
TITLE = "#panic() <script>$x$ *mine*"
STUDY = f"""\
title: "{TITLE}"
datasets: ["{DATA}"]
model: {{kind: custom, function: "my_model:build"}}
batch_size: 10
steps: 12
evaluate_every: 1
seeds: [0]
keep: [best]
optimizers:
  wild: {{method: sgd, learning_rate: 1e9}}
  hf_adam: {{learning_rate: 0.01}}
"""
MODEL = """\
import keras
def build(shape, classes):
    layers = [keras.layers.Dense(4), keras.layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *layers])
"""
REPORT = {"publish"}
TABLES = {"gather_runs", *REPORT}
RESULTS = {"copy_models", *TABLES}
EVERYTHING = {"wild", "hf_adam", *RESULTS}


def save_data(checkout, seed):
    rng = np.random.default_rng(seed)
    np.savez(checkout.path / DATA, x=rng.normal(size=(50, 8)), y=rng.choice(["cat", "dog"], 50))


def train(checkout, cores="all"):
    """Bring the tables up to date, and return the runs that this began."""
    shutil.rmtree(checkout.path / "results/logs", ignore_errors=True)
    checkout.snakemake("results/mine/curves.csv", cores=cores)
    logs = "".join(log.read_text() for log in checkout.path.glob("results/logs/mine/runs/*"))
    return sorted(re.findall(r"(\w+ seed \d+): starting", logs))


def curves(checkout):
    return pd.read_csv(checkout.path / "results/mine/curves.csv", dtype=str)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """With a finished study, whose broken neighbours must not disturb it."""
    checkout = Checkout(tmp_path_factory.mktemp("workflow"))
    (checkout.path / "config/mine.yaml").write_text(STUDY)
    (checkout.path / "my_model.py").write_text(MODEL)
    (checkout.path / "config/bad_date.yaml").write_text("title: 2024-13-45")
    (checkout.path / "config/bad_data.yaml").write_text("{datasets: [x.npz], optimizers: [sgd]}")
    (checkout.path / "x.npz").write_text("damaged")
    (checkout.path / "config/dangling.yaml").symlink_to("nowhere")
    save_data(checkout, 0)
    assert checkout.snakemake("mine").count("rule prepare_data:") == 1
    return checkout


def test_the_report_keeps_a_users_text_and_a_diverged_run(checkout):
    page = (checkout.path / "results/mine/report.html").read_text()
    assert "#panic() &lt;script>$x$ *mine*" in page
    assert "<script" not in page
    assert "of which 1 diverged" in page
    assert not (checkout.path / "oops").exists()
    assert set(curves(checkout).query("diverged == 'True'").optimizer) == {"wild"}


def test_every_rule_that_does_something_has_a_log():
    text = "".join(path.read_text() for path in ROOT.glob("workflow/rules/*.smk"))
    rules = re.split(r"^(?:use )?rule ", text, flags=re.MULTILINE)[1:]
    assert len(rules) > 10
    assert [rule.split(":")[0] for rule in rules if "    log:" not in rule] == []


def test_setting_one_resource_keeps_the_others_of_a_gpu_job(checkout):
    profile = ("--profile", "workflow/profiles/slurm-gpu", "--executor", "local")
    plan = checkout.snakemake("demo", "--dry-run", *profile, "--set-resources", "train:mem_mb=9000")
    assert "workflow specific profile profiles/default" in plan
    resources = re.search(r"resources: (.*)", plan.split("rule train:")[1])[1].split(", ")
    assert {"mem_mb=9000", "gpu=1", "runtime=30"} <= set(resources)


def test_snakemakes_own_report(checkout):
    checkout.snakemake("mine", "--report", "snakemake.html")
    assert "loss.png" in (checkout.path / "snakemake.html").read_text()


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("config/mine.yaml", "", "# a comment\n"), set()),
        (("src/adaptive_hf/report/typst/study.typ",), REPORT),
        (("src/adaptive_hf/report/figures.py",), REPORT),
        (("src/adaptive_hf/analysis/claims.py",), TABLES),
        (("config/mine.yaml", "0.01", "0.02"), {"hf_adam", *RESULTS}),
        (("src/adaptive_hf/optim/solvers/cg.py",), EVERYTHING),
    ],
)
def test_an_edit_reruns_only_what_depends_on_it(checkout, edit, expected):
    with checkout.edited(*edit):
        assert checkout.pending("mine") == expected


def test_another_library_version_reruns_training(checkout):
    fake = checkout.path / "src/keras-99.dist-info"
    fake.mkdir()
    (fake / "METADATA").write_text("Name: keras\nVersion: 99\n")
    pending = checkout.pending("mine")
    shutil.rmtree(fake)
    assert pending == EVERYTHING


def test_other_data_reruns_training(checkout):
    with checkout.edited(DATA):
        save_data(checkout, 1)
        assert checkout.pending("mine") == {"prepare_data", *EVERYTHING}


def test_a_mistake_stops_snakemake_before_any_job(checkout):
    with checkout.edited("config/mine.yaml", "steps", "stesp"):
        output = checkout.snakemake("mine", succeeds=False)
    assert "config/mine.yaml: unknown key 'stesp'" in output
    assert output.strip().splitlines()[-1].startswith("error: config/mine.yaml")


def test_a_tensorflow_that_fails_to_import_is_named_as_the_cause(tmp_path):
    broken = Checkout(tmp_path)
    (broken.path / "src/tensorflow.py").write_text("raise AttributeError('built for old NumPy')")
    (broken.path / "config/mine.yaml").write_text(STUDY)
    (broken.path / "my_model.py").write_text(MODEL)
    save_data(broken, 0)
    command = "from adaptive_hf.cli import main; main()"
    assert "built for old NumPy" in broken.python("-c", command, "run", "mine", succeeds=False)


def test_a_study_named_like_a_rule_is_pointed_out(checkout):
    (clash := checkout.path / "config/train.yaml").write_text(STUDY)
    output = checkout.snakemake("mine", "--dry-run")
    clash.unlink()
    assert "Ignoring config/train.yaml" in output


def test_a_fresh_clone_with_the_store_retrains_nothing(checkout, tmp_path):
    clone = Checkout(tmp_path)
    for name in ("config/mine.yaml", "my_model.py", DATA):
        shutil.copy(checkout.path / name, clone.path / name)
    shutil.copytree(checkout.path / "results/store", clone.path / "results/store")
    assert train(clone) == []
    assert curves(clone).equals(curves(checkout))


def test_a_new_seed_trains_alone_and_dropping_it_renews_the_tables(checkout):
    before = curves(checkout)
    with checkout.edited("config/mine.yaml", "[0]", "[0, 1]"):
        assert train(checkout) == [
            "hf_adam seed 1",
            "sgd seed 1",
        ]
    assert train(checkout) == []
    assert curves(checkout).equals(before)


RACE = """\
extends: mine
targets: {"%s": 0.66}
steps: 40
evaluate_every: 4
tuning: {trials: 2, extra_trials: 0, whole_runs: true}
optimizers:
  wild: {learning_rate: 1e-9, steps: 8}
  hf_adam: false
  kfac: {step_bound: {search: [1, 10]}}
"""


def test_a_race_is_tuned_runs_alone_and_reports_its_winner_and_misses(checkout):
    (checkout.path / "config/sprint.yaml").write_text(RACE % DATA)
    checkout.snakemake("tune_sprint")
    trials = (kept := checkout.path / "config/tuned/sprint.csv").read_text()
    for spoil in (lambda: kept.write_text("from another branch"), kept.unlink):
        spoil()
        checkout.snakemake("tune_sprint")
        assert kept.read_text() == trials
    output = checkout.snakemake("sprint", cores="2")
    assert re.findall(r"rule train|Rule: train", output) == ["rule train", "Rule: train"] * 2
    page = (checkout.path / "results/sprint/report.html").read_text()
    assert "K-FAC arrived first" in page
    assert "<td>wild</td><td>> " in re.sub(r"\s*\n\s*|</?span[^>]*>", "", page)
