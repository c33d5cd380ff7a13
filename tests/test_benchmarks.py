import numpy as np
from checkout import ROOT, Checkout


def test_an_exported_step_replays_in_jax_and_a_wrong_result_is_caught(tmp_path):
    checkout = Checkout(tmp_path)
    checkout.python(ROOT / "benchmarks/export_steps.py", "steps", "demo")
    assert "demo on cpu" in checkout.python(ROOT / "benchmarks/replay_steps.py", "steps")
    saved = dict(np.load(checkout.path / "steps/demo.npz"))
    np.savez(checkout.path / "steps/demo.npz", **saved | {"output_1": saved["weight_0"]})
    assert "off by" in checkout.python(ROOT / "benchmarks/replay_steps.py", "steps", succeeds=False)
