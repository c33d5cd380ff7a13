import numpy as np
from checkout import ROOT, Checkout


def test_an_exported_step_replays_in_jax_and_a_wrong_result_is_caught(tmp_path):
    checkout = Checkout(tmp_path)
    replay = (ROOT / "benchmarks/replay_steps.py", "steps")
    checkout.python(ROOT / "benchmarks/export_steps.py", "steps", "demo")
    printed = checkout.python(*replay)
    assert "demo-hf on cpu" in printed
    assert "demo-kfac on cpu" in printed
    exported = checkout.path / "steps/demo-hf.npz"
    saved = dict(np.load(exported))
    np.savez(exported, **saved | {"output_1": saved["weight_0"]})
    assert "off by" in checkout.python(*replay, succeeds=False)
