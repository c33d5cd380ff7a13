import json

import pytest
from checkout import ROOT
from studies import load

from adaptive_hf.errors import StudyError
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.spec import study_file
from adaptive_hf.study.spec.schema import Run

pytestmark = pytest.mark.usefixtures("folder")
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


def experiment(text):
    return load(text).variants["default"]


@pytest.mark.parametrize("name", ["architectures", "paper", "sensitivity", "suite"])
def test_committed_studies_plan_to_the_settings_of_the_committed_results(name):
    results = ROOT / "report/reference" / ("" if name == "paper" else name) / "study.json"
    committed = json.loads(results.read_text())["jobs"]
    planned = jobs.training_jobs(study_file.load(ROOT / f"config/{name}.yaml"))
    assert [job.labels for job in planned] == [job["labels"] for job in committed]
    assert [job.run for job in planned] == [Run(**job["run"]) for job in committed]
    assert [job.seeds for job in planned] == [job["seeds"] for job in committed]


@pytest.mark.parametrize(
    "text", [STUDY.replace("0.001", "1e-3"), STUDY.replace("\n", "\r\n"), "\ufeff" + STUDY]
)
def test_files_as_people_save_them_give_the_same_study(text):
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
        (STUDY + "targets: {cifar10: 0.1}", "targets needs a value of train_loss for mnist"),
        (RANGED + "targets: {mnist: 0.1}", "needs tuning.whole_runs"),
        (STUDY + "  sgd: {warmup: 0.1}", "warmup needs `schedule: cosine`"),
        (STUDY + "  hf_adam: {curvature_decay: 0}", "curvature_decay: .* greater than 0"),
        (STUDY + "hessian_free: {min_damping: 9, max_damping: 1}", "at most max_damping"),
        (STUDY + "hessian_free: {momentum: 0.9}", "hessian_free: HF has no 'momentum'"),
        (STUDY + "  lion: {beta_1: {search: [0.5, 1]}}", "beta_1: .* less than 1"),
        (STUDY + "  muon: {ns_steps: {search: [1.5, 3]}}", "ns_steps: .* integer"),
        (STUDY + "  sgd: {steps: {search: [1, 9]}}", "steps cannot be searched"),
        (STUDY + "metric: test_accuracy", "The test split chooses nothing"),
        (STUDY + "task: regresion", "unknown task 'regresion'; allowed: classification"),
        (STUDY + "baseline: sgd", "no optimizer 'sgd'; allowed: adam, hf"),
        (STUDY + "title: 2024-13-45", "mine.yaml: not valid YAML: month"),
        (STUDY + "  kfac: {cg_iterations: 9}", "kfac has no 'cg_iterations'"),
        (STUDY + "seeds: [1, 1]", "seeds must not repeat"),
        (STUDY + "model: {hidden: [0]}", r"hidden.0: .* greater than or equal to 1"),
        (STUDY + "  $(touch x): {method: sgd}", "should match pattern"),
        (STUDY + "extends: mine", "cannot extend 'mine'"),
        (STUDY + f"seeds: {list(range(2000, 8000))}", "at most 10,000 runs"),
        (STUDY + "title: &a [*a, *a]", "at most 100,000 values"),
        (STUDY.replace("0.001", ".nan"), "learning_rate: Input should be a finite number"),
        (STUDY.replace("0.001", "0,001"), "learning_rate: .* not '0,001'"),
        (STUDY.replace("mnist", "nowhere.npz"), "nowhere.npz"),
        ("", "expected keys"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(StudyError, match=message):
        load(text)


def test_a_study_lists_only_what_differs():
    load(STUDY + "steps: 7\nmodel: {hidden: [5], activation: tanh}", "base")
    child = experiment("extends: base\nmodel: {hidden: [9]}\noptimizers: {adam: {beta_1: 0.5}}")
    assert (child.steps, child.model.hidden, child.model.activation) == (7, [9], "tanh")
    assert child.optimizers["adam"].settings == {"learning_rate": 0.001, "beta_1": 0.5}
    assert list(child.optimizers) == ["adam", "hf"]
    chosen = experiment("extends: base\nmodel: {kind: rnn}\noptimizers: [adam, sgd]")
    rates = {name: it.get("learning_rate") for name, it in chosen.optimizers.items()}
    assert rates == {"adam": 0.001, "sgd": None}


def test_naming_the_kind_that_a_model_already_has_keeps_its_settings():
    load(STUDY + "model: {hidden: [20, 20]}", "base")
    model = experiment("extends: base\nmodel: {kind: mlp, activation: gelu}").model
    assert (model.hidden, model.activation) == ([20, 20], "gelu")
    load(STUDY + "model: {kind: cnn}\nvariants: {wide: {model: {filters: [64]}}}", "base")
    child = load("extends: base\nvariants: {wide: {model: {kind: cnn, activation: tanh}}}")
    assert child.variants["wide"].model.filters == [64]


def test_a_study_takes_what_the_library_takes():
    assert experiment(STUDY + "  hf_adam: {warm_start: 1}").optimizers["hf_adam"].get("warm_start")


def test_a_validation_split_and_a_schedule_change_how_tuning_chooses():
    plain = experiment(STUDY)
    assert (plain.metric, plain.tuning.whole_runs) == ("train_loss", False)
    careful = experiment(STUDY + "  AdamW: {schedule: cosine}\nvalidation: 0.1")
    assert (careful.metric, careful.tuning.whole_runs) == ("validation_loss", True)
