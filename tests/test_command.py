"""The installed command, from a wheel, in an empty folder: the tutorial as the docs give it."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from checkout import ROOT
from studies import carry_out, load

from adaptive_hf import cli
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.spec import study_file

COMMAND = f"#!{sys.executable}\nfrom adaptive_hf.cli import main\nif __name__ == '__main__': main()"


def blocks(page, languages):
    found = re.findall(rf"```(?:{languages})\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


def save_files(page, folder):
    """A block that begins with a file's name as a comment is that file."""
    for text in blocks(page, "python|yaml"):
        if named := re.match(r"# (\S+)\n", text):
            (folder / named[1]).write_text(text)


class User:
    def __init__(self, installed, folder):
        self.folder = folder
        path = [str(installed), str(Path(sys.executable).parent), os.environ["PATH"]]
        self._environment = os.environ | {"PYTHONPATH": path[0], "PATH": os.pathsep.join(path)}

    def types(self, command, succeeds=True):
        done = subprocess.run(
            ["bash", "-ec", command],
            cwd=self.folder,
            env=self._environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        return done.stdout


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    installed = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", installed]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(*installed.glob("*.whl")) as wheel:
        wheel.extractall(installed)
    (scripts,) = installed.glob("*.dist-info/entry_points.txt")
    assert "adaptive-hf = adaptive_hf.cli:main" in scripts.read_text()
    (installed / "adaptive-hf").write_text(COMMAND)
    (installed / "adaptive-hf").chmod(0o755)
    user = User(installed, tmp_path_factory.mktemp("an empty folder"))
    save_files("docs/tutorial.md", user.folder)
    return user


@pytest.fixture(scope="module")
def tutorial(user):
    """What each of its blocks of commands prints."""
    return [user.types(commands) for commands in blocks("docs/tutorial.md", "sh")]


def test_the_tutorial_ends_with_a_ranking_a_report_and_a_model_that_predicts(user, tutorial):
    _, shown, predicted = tutorial
    assert shown.endswith("Report: results/diabetes/report.html\n")
    assert all(name in shown for name in ("AdamW", "K-FAC", "sign"))
    assert len(shown.splitlines()) < 30
    trials = pd.read_csv(user.folder / "tuned/diabetes.csv").optimizer.value_counts()
    assert list(trials >= 5) == [True] * 3  # more, where a leader lay at an edge
    ranking = pd.read_csv(user.folder / "results/diabetes/ranking.csv")
    errors = ranking.query("metric == 'test_rmse'").score
    assert len(errors) == 3
    assert errors.max() < 0.9 * pd.read_csv(user.folder / "diabetes.csv").target.std()
    values = [float(value) for value in re.findall(r"\[ *(\d+)\.\]", predicted)]
    assert values == pytest.approx([200, 70, 170], abs=50)


def test_a_failed_job_shows_its_cause_once(user, tutorial):
    study = "extends: diabetes\nmetric: validation_nothing\ntuning: {borrow: true}"
    (user.folder / "wrong.yaml").write_text(study)
    shown = user.types("adaptive-hf run wrong.yaml --cores 2", succeeds=False).splitlines()
    assert shown[-2].startswith("error: metric: there is no validation_nothing")
    assert shown[-1].startswith("The whole log is results/logs/wrong/")
    assert len(shown) == 2


def test_a_bundled_study_can_be_extended_and_other_options_go_to_snakemake(user):
    (user.folder / "more.yaml").write_text("extends: paper\nseeds: [7]\noptimizers: [adam]")
    assert len(re.findall("rule train:", user.types("adaptive-hf run more.yaml --dry-run"))) == 3


@pytest.mark.parametrize(("study", "message"), [("a.yaml", "no file a.yaml"), ("dem", "demo, fig")])
def test_a_study_that_does_not_exist_is_named(folder, study, message):
    with pytest.raises(SystemExit, match=message):
        cli.main(["run", study])


@pytest.mark.parametrize(
    ("page", "plan", "sizes"),
    [("studies", jobs.training_jobs, [3, 4]), ("tuning", jobs.tuning_jobs, [2])],
)
def test_the_studies_in_the_docs_can_be_planned(folder, page, plan, sizes):
    planned = []
    for text in blocks(f"docs/{page}.md", "yaml"):
        Path("example.yaml").write_text(text)
        planned.append(plan(study_file.load(Path("example.yaml"), ROOT / "config")))
    assert list(map(len, planned)) == sizes


def test_the_docs_own_task_model_and_optimizer_train(folder):
    save_files("docs/tasks.md", folder)
    pd.DataFrame({"area": range(50), "price": range(100, 200, 2)}).to_csv("houses.csv", index=False)
    (job,) = jobs.training_jobs(load(*blocks("docs/tasks.md", "yaml")))
    first, last = carry_out(job)["records"][0]["curve"]
    assert last["test_within_a_tenth"] > first["test_within_a_tenth"]
