import shutil
import time

import kill_and_recover as script
from checkout import ROOT

STUDY = """\
datasets: [mnist_demo]
model: {hidden: [16]}
batch_size: 50
steps: 400
evaluate_every: 10
optimizers: [hf_adam]
"""


def test_recovery_from_sigkill_in_mid_run_gives_the_uninterrupted_losses_of_one_core(tmp_path):
    script.copy_workflow(ROOT, tmp_path)
    (tmp_path / "config/mine.yaml").write_text(STUDY)
    process = script.start(tmp_path, "mine", "--cores", "all")
    while not any(tmp_path.glob("results/store/[!.]*.npz")) and process.poll() is None:
        time.sleep(0.01)
    script.kill(process)
    for options in (["--unlock"], ["--cores", "all"]):
        script.finished(tmp_path, script.start(tmp_path, "mine", *options))
    assert script.resumptions(tmp_path) == 1
    recovered = script.losses(tmp_path, "mine")

    for folder in ("store", "mine"):
        shutil.rmtree(tmp_path / "results" / folder)
    script.finished(tmp_path, script.start(tmp_path, "mine", "--cores", "1"))
    assert recovered == script.losses(tmp_path, "mine")
