"""A result is filed under the code, data and settings that made it, and depends on nothing else."""

import os
import shutil
import sys
from pathlib import Path

import grimp
import pytest
from checkout import ROOT
from studies import carry_out, load, losses, save_examples

from adaptive_hf.errors import StudyError
from adaptive_hf.study import digests
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.run import identity, user_code

STUDY = """\
datasets: [mine.npz]
model: {kind: custom, function: "my_model:build"}
batch_size: 8
steps: 2
optimizers: [sgd]
"""
MODEL = """\
import keras
import numpy as np
SHIFT = np.random.normal()
def build(shape, classes):
    from parts import sizes
    scale = keras.layers.Rescaling(np.random.normal(), SHIFT)
    layers = [scale, keras.layers.Dense(sizes.WIDTH), keras.layers.Dense(classes)]
    return keras.Sequential([keras.Input(shape), *layers])
"""
# These hold no arithmetic: messages, digests, and writing files.
PLUMBING = {
    "adaptive_hf",
    "adaptive_hf.errors",
    "adaptive_hf.study.digests",
    "adaptive_hf.study.files",
}


@pytest.fixture
def job(folder):
    save_examples("mine.npz")
    (folder / "parts").mkdir()
    Path("parts/sizes.py").write_text("WIDTH = 4")
    Path("my_model.py").write_text(MODEL)
    return planned()


def planned(text=STUDY):
    (job,) = jobs.training_jobs(load(text))
    return job


def curves(job, results="results"):
    return [losses(record) for record in carry_out(job, Path(results))["records"]]


def test_any_file_of_the_training_code_counts_and_no_figure_or_report_does(tmp_path, monkeypatch):
    package = shutil.copytree(ROOT / "src/adaptive_hf", tmp_path / "adaptive_hf")
    monkeypatch.setattr(digests, "PACKAGE", package)
    monkeypatch.setattr(identity, "of_training_code", identity.of_training_code.__wrapped__)
    no_users = user_code.read([])
    before = identity.of_code(no_users)

    def counts(path):
        text = path.read_bytes()
        path.write_bytes(text + b"\n")
        after = identity.of_code(no_users)
        path.write_bytes(text)
        return after != before

    graph = grimp.build_graph("adaptive_hf", cache_dir=None)
    used = graph.find_upstream_modules("adaptive_hf.study.run.training") - PLUMBING
    paths = [tmp_path.joinpath(*name.split(".")) for name in used - {"adaptive_hf.study"}]
    files = [it / "__init__.py" if it.is_dir() else it.with_suffix(".py") for it in paths]
    assert package / "optim/solvers/cg.py" in files
    assert [file for file in files if not counts(file)] == []
    downstream = [*digests.code("analysis", "report", "lecture")]
    assert {".py", ".typ"} == {file.suffix for file in downstream}
    assert [file for file in downstream if counts(file)] == []


@pytest.mark.parametrize("edited", ["my_model.py", "mine.npz"])
def test_an_edit_while_a_study_runs_files_nothing_under_the_old_name(job, edited):
    original = Path(edited).read_bytes()
    if edited == "mine.npz":
        save_examples(edited, seed=1)
    else:
        Path(edited).write_text(MODEL.replace("sizes.WIDTH", "9"))
    with pytest.raises(StudyError, match="has changed since this command began"):
        carry_out(job)
    Path(edited).write_bytes(original)
    assert planned().name == job.name
    assert curves(job) == curves(job, "elsewhere")


def test_an_edit_to_an_imported_module_retrains_even_at_the_same_size_and_time(job):
    before, stat = curves(job), Path("parts/sizes.py").stat()
    Path("parts/sizes.py").write_text("WIDTH = 5")
    os.utime("parts/sizes.py", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert curves(planned()) != before
    assert "my_model" not in sys.modules


def test_other_files_and_the_folders_name_do_not_count(job, folder, monkeypatch, tmp_path_factory):
    Path("unrelated.py").write_text("x = 1")
    monkeypatch.chdir(shutil.copytree(folder, tmp_path_factory.mktemp("moved") / "here"))
    assert planned().name == job.name


def test_a_seed_gives_the_same_result_in_any_list_though_the_model_draws_constants(job):
    both = curves(planned(STUDY + "seeds: [0, 1]"))
    Path("parts/sizes.py").write_text("WIDTH = 4\n")  # so that nothing compiled is reused
    assert curves(planned(STUDY + "seeds: [1]")) == both[1:]


def test_a_module_that_is_loaded_out_of_sight_is_refused(job):
    Path("hidden.py").write_text("WIDTH = 4")
    Path("my_model.py").write_text(
        MODEL.replace("from parts import sizes", "sizes = __import__('hidden')")
    )
    with pytest.raises(StudyError, match="Write `import hidden`"):
        carry_out(planned())


def test_an_installed_library_that_the_users_code_imports_counts(job):
    Path("parts/sizes.py").write_text("import ruamel.yaml, json\nWIDTH = 4")
    assert set(user_code.read(job.run.functions).digests) == {"my_model", "parts", "ruamel"}
    assert len(user_code.read(job.run.functions).digests["ruamel"]) > 10
