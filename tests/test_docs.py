"""The examples in the README and the docs run."""

import re
import shutil
from pathlib import Path

import pytest
from checkout import ROOT

from adaptive_hf.study.data import prepare
from adaptive_hf.study.plan import jobs as plan
from adaptive_hf.study.run import training
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.spec.schema import Custom


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/library.md", "docs/lecture.md"])
def test_python_examples_run(page):
    exec("\n".join(blocks(page, "python")), {})


def test_study_examples_can_be_planned_and_the_model_trains(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    studies = []
    for text in blocks("docs/studies.md", "yaml"):
        Path("config/example.yaml").write_text(text)
        studies.append(plan.training_jobs(study_file.load(Path("config/example.yaml"))))
    assert [len(jobs) for jobs in studies] == [3, 4]

    Path("my_model.py").write_text(*blocks("docs/studies.md", "python"))
    changes = {"model": Custom(kind="custom", function="my_model:build"), "steps": 10}
    prepare("mnist_demo", tmp_path / "arrays.npz")
    record = training.train(
        studies[0][1].runs[0].model_copy(update=changes), tmp_path / "arrays.npz", tmp_path
    )
    assert record["curve"][-1]["train_loss"] < record["curve"][0]["train_loss"]
