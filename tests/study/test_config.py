from pathlib import Path

import pytest

from adaptive_hf.errors import StudyError
from adaptive_hf.study.plan import jobs as plan
from adaptive_hf.study.spec import study_file

STUDY = """\
datasets: [mnist]
optimizers:
  adam:
    learning_rate: 0.001
  hf:
"""
RANGED = """\
datasets: [mnist]
optimizers:
  momentum: {learning_rate: {search: [0.1, 1]}, momentum: {search: [0.5, 0.9]}}
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, name="mine"):
        (tmp_path / f"{name}.yaml").write_bytes(text.encode())
        return study_file.load(tmp_path / f"{name}.yaml")

    return write_and_load


@pytest.mark.parametrize("path", sorted(Path("config").glob("*.yaml")), ids=str)
def test_every_committed_study_can_be_planned(path):
    study = study_file.load(path)
    awaits_tuning = "search" in path.read_text() and not plan.tuned_table(path).exists()
    jobs = plan.tuning_jobs(study) if awaits_tuning else plan.training_jobs(study)
    assert {bool(job.run.optimizer.ranges) for job in jobs} == {awaits_tuning}


@pytest.mark.parametrize(
    "text", [STUDY.replace("0.001", "1e-3"), STUDY.replace("\n", "\r\n"), "\ufeff" + STUDY]
)
def test_files_as_people_save_them_give_the_same_study(load, text):
    assert load(text) == load(STUDY)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (STUDY + "stesp: 5", r"mine.yaml: unknown key 'stesp'; allowed: .*steps"),
        (
            STUDY + "  adamm:",
            r"mine.yaml: optimizers.adamm: unknown optimizer 'adamm'; allowed: sgd",
        ),
        (
            STUDY + "  sgd: {damping: 1}",
            r"optimizers.sgd: sgd has no 'damping'; allowed: learning_rate",
        ),
        (
            STUDY + "batch_size: 60001",
            r"mine.yaml: batch_size: 60001 exceeds .* allowed: 1 to 60000",
        ),
        (STUDY + "steps: 1\nsteps: 2", "duplicate key"),
        (STUDY + "targets: {cifar10: 0.1}", "targets needs a training loss for mnist"),
        (RANGED + "targets: {mnist: 0.1}", "needs tuning.whole_runs"),
        (STUDY + "  sgd: {decay_steps: 9}", "decay_steps needs a learning_rate"),
        (STUDY + "  kfac: {cg_iterations: 9}", "kfac has no 'cg_iterations'"),
        (STUDY + "seeds: [1, 1]", "seeds must not repeat"),
        (STUDY + "model: {hidden: [0]}", r"hidden.0: .* greater than or equal to 1"),
        (STUDY + "  $(touch x): {method: sgd}", "should match pattern"),
        (STUDY + "extends: mine", "cannot extend 'mine'"),
        (STUDY + f"seeds: {list(range(2000, 8000))}", "at most 10,000 runs"),
        (STUDY + "title: &a [*a, *a]", "at most 100,000 values"),
        (STUDY.replace("0.001", ".nan"), "learning_rate: Input should be a finite number"),
        (STUDY.replace("0.001", "0,001"), "learning_rate: .* not '0,001'"),
        (STUDY.replace("mnist", "nowhere.npz"), "nowhere.npz: cannot be read"),
        ("", "expected keys"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(StudyError, match=message):
        load(text)


def test_a_study_lists_only_what_differs(load):
    load(STUDY + "steps: 7\nmodel: {hidden: [5], activation: tanh}", "base")
    child = load("extends: base\nmodel: {hidden: [9]}\noptimizers: {adam: {beta_1: 0.5}}").variants[
        "default"
    ]
    assert (child.steps, child.model.hidden, child.model.activation) == (7, [9], "tanh")
    assert child.optimizers["adam"].settings == {"learning_rate": 0.001, "beta_1": 0.5}
    assert list(child.optimizers) == ["adam", "hf"]
    chosen = load("extends: base\nmodel: {kind: rnn}\noptimizers: [adam, sgd]").variants["default"]
    assert {name: it.learning_rate for name, it in chosen.optimizers.items()} == {
        "adam": 0.001,
        "sgd": None,
    }


def test_ranges_take_the_nearest_tuned_winner(load, tmp_path):
    with pytest.raises(StudyError, match=r"has not been tuned on mnist\. Run .*tune_base"):
        plan.training_jobs(load(RANGED, "base"))
    (tmp_path / "tuned").mkdir()
    (tmp_path / "tuned/base.csv").write_text(
        "variant,dataset,optimizer,winner,learning_rate,momentum\n"
        "default,mnist,momentum,False,0.2,0.6\ndefault,mnist,momentum,True,0.3,0.7\n"
    )
    child = load("extends: base\ntuning: {dimensions: 1}")
    assert plan.training_jobs(child)[0].run.optimizer.settings == {
        "learning_rate": 0.3,
        "momentum": 0.7,
    }
    searched = plan.tuning_jobs(child)[0].run.optimizer
    assert (list(searched.ranges), searched.momentum) == (["learning_rate"], 0.7)
