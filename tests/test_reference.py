"""The committed results can be redrawn, and `verify` notices when they or the code are altered."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from checkout import ROOT, Checkout

from adaptive_hf.errors import StudyError
from adaptive_hf.pipeline import reference
from adaptive_hf.study.run import identity, user_code
from adaptive_hf.study.spec import study_file

CHECK = ("-m", "adaptive_hf.analysis", "check", "report/reference")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return Checkout(tmp_path_factory.mktemp("reference"))


def test_figures_need_no_tensorflow_and_give_the_same_bytes_twice(checkout):
    def outputs():
        checkout.snakemake("figures", "--forceall")
        files = (checkout.path / "results/reference").rglob("*.*")
        return {path: path.read_bytes() for path in files}

    (blocker := checkout.path / "src/tensorflow.py").write_text("raise ImportError")
    first, second = outputs(), outputs()
    blocker.unlink()
    assert {"report.pdf", "report.html", "loss_cifar10.svg"} <= {path.name for path in first}
    assert [path.name for path in first if first[path] != second[path]] == []


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("report/reference/curves.csv", ",0.9", ",0.8"), "curves.csv has changed"),
        (("report/reference/claims.csv", ",not reproduced", ",reproduced"), "does not follow"),
    ],
)
def test_an_altered_number_or_verdict_fails(checkout, edit, message):
    checkout.python(*CHECK)
    with checkout.edited(*edit):
        assert message in checkout.python(*CHECK, succeeds=False)


def test_an_altered_gv_or_update_rule_fails(checkout):
    gv = (
        "src/adaptive_hf/optim/curvature/products.py",
        "loss_hessian(jvp(v))",
        "loss_hessian(jvp([1.05 * part for part in v]))",
    )
    rule = ("src/adaptive_hf/optim/update_rules.py", "momentum=0.9", "momentum=0.88")
    with checkout.edited(*gv), checkout.edited(*rule):
        output = checkout.snakemake("verify", succeeds=False)
    # Plain HF has no momentum, and Momentum SGD no Gv, so each shows one of the two edits.
    assert "of hf at step" in output
    assert "of momentum at step" in output
    assert "of sgd at step" not in output
    assert "Trained by other code or library versions than today's: paper, " in output


def test_verify_names_the_studies_that_other_code_trained(tmp_path):
    def record(folder, *codes):
        (tmp_path / folder).mkdir(exist_ok=True)
        jobs = [{"code": code} for code in codes]
        (tmp_path / folder / "study.json").write_text(json.dumps({"jobs": jobs}))

    today = identity.of_code(user_code.read([]))
    for folder in (".", *reference.CHAPTERS):
        record(folder, today)
    assert reference.provenance(tmp_path).startswith("Every committed study")
    record("suite", today, "0" * 16)
    assert reference.provenance(tmp_path).endswith("today's: suite")


def test_the_races_targets_are_the_lowest_losses_of_the_first_order_trials():
    lowest = pd.read_csv(ROOT / "config/tuned/race_target.csv").groupby("dataset").score.min()
    (race,) = study_file.load(ROOT / "config/race.yaml").variants.values()
    assert race.targets == pytest.approx(dict(lowest), rel=5e-4)


def test_the_reference_is_renewed_from_the_results_or_not_at_all(tmp_path):
    committed, results, renewed = ROOT / "report/reference", tmp_path / "results", tmp_path / "new"
    shutil.copytree(committed, results)
    (results / "paper").mkdir()
    with pytest.raises(StudyError, match="paper holds no tables"):
        reference.renew(results, renewed)
    assert not renewed.exists()

    for table in [*committed.glob("*.csv"), committed / "study.json"]:
        shutil.copy(table, results / "paper")
    (results / "suite/report.html").write_text("no table")
    reference.renew(results, renewed)
    old, new = (
        {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}
        for folder in (committed, renewed)
    )
    assert old.keys() == new.keys()
    assert {path.name for path in old if old[path] != new[path]} <= {"report.pdf", "loss.png"}
    assert new[Path("report.pdf")].startswith(b"%PDF")


def test_renewing_trains_every_committed_study(checkout):
    plan = checkout.snakemake("reference", "--dry-run")
    trained = set(re.findall(r"output: results/(\w+)/curves.csv", plan))
    assert trained == {
        "paper",
        *(it.parent.name for it in ROOT.glob("report/reference/*/study.json")),
    }
    assert len(set(re.findall(r"output: results/opening/\w+", plan))) == 4
