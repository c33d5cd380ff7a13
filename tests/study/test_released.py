"""What release 0.1.0 wrote still opens. released/ holds its files, which must never be renewed."""

import json
import shutil
from pathlib import Path

import pytest
from studies import carry_out, load

from adaptive_hf.analysis import gathering
from adaptive_hf.errors import StudyError
from adaptive_hf.report import ranking
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.run import store
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.spec.schema import Run

FINISHED, CHECKPOINT = "15edb7aa78584fe5", "e8bb8867e22e5eb4"


@pytest.fixture(autouse=True)
def released(folder):
    shutil.copytree(Path(__file__).with_name("released"), folder, dirs_exist_ok=True)


def test_a_finished_run_and_a_checkpoint_open():
    record, state = store.Slot(Path("store"), FINISHED).load()
    assert ([row["step"] for row in record["curve"]], state) == ([0, 2, 4], [])
    assert record["curve"][-1]["train_loss"] == 1.1219929456710815
    record, state = store.Slot(Path("store"), CHECKPOINT).load()
    assert record["curve"][-1]["step"] == 2
    assert [array.shape for array in state] == [(2, 2), (2,), (), (), (2, 2), (2,)]


def test_a_later_format_is_refused(monkeypatch):
    slot = store.Slot(Path("store"), FINISHED)
    with monkeypatch.context() as later:
        later.setattr(store, "FORMAT_VERSION", store.FORMAT_VERSION + 1)
        slot.save({}, [])
    with pytest.raises(StudyError, match="Upgrade"):
        slot.load()


def test_the_results_open():
    gathering.check(Path())
    assert "Momentum" in ranking.text(Path())


def test_the_study_and_its_tuned_table_give_the_same_run_and_say_that_nothing_was_recorded():
    study = study_file.load(Path("small.yaml"))
    (job,), (before,) = (
        jobs.training_jobs(study),
        json.loads(Path("study.json").read_text())["jobs"],
    )
    assert job.run == Run(**before["run"])
    manifest = jobs.manifest(study, [job])
    assert (len(manifest["trials"]), manifest["borrowed"][0]["differs"]) == (4, [])
    (record,) = carry_out(job)["records"]
    assert record["curve"][-1]["train_loss"] == pytest.approx(0.2411, abs=1e-3)


def test_such_a_table_is_taken_to_be_tuned_for_its_own_study():
    assert jobs.training_jobs(load("extends: small\nseeds: [7]"))
    with pytest.raises(StudyError, match="tuned for other model"):
        jobs.training_jobs(load("extends: small\nmodel: {hidden: [5]}"))
    longer = Path("small.yaml").read_text().replace("steps: 8", "steps: 80")
    with pytest.raises(StudyError, match="tuned for other steps"):
        jobs.training_jobs(load(longer, "small"))
