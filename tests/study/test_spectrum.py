import keras
import numpy as np
import pytest
from studies import load, prepared, save_examples

import adaptive_hf as ahf
from adaptive_hf.study import spectrum
from adaptive_hf.study.plan import jobs
from adaptive_hf.study.run.training import train


def test_the_directions_left_match_a_closed_form():
    """G is diagonal here, so random signs give its trace without error."""
    curvatures = np.geomspace(1e-3, 10, 30)
    model = keras.Sequential([keras.Input((30,)), keras.layers.Dense(1, use_bias=False)])
    g = ahf.gauss_newton(model, "mse", np.diag(np.sqrt(curvatures * 15)), np.zeros(30))
    left, error = spectrum.directions_left(g, damping=0.1)
    assert left == pytest.approx(np.sum(curvatures / (curvatures + 0.1)), rel=1e-3)
    assert error < 1e-2


def test_the_spectra_belong_to_the_studys_own_run(folder):
    save_examples("mine.npz")
    study = load(
        "{datasets: [mine.npz], model: {hidden: [3]}, batch_size: 8, steps: 20, evaluate_every: 1,"
        " optimizers: [hf_adam]}"
    )
    (job,) = jobs.training_jobs(study)
    arrays = prepared(folder, job.run)
    rows = list(spectrum.along_training(job, arrays))
    curve = train(job.runs[0], arrays, folder)["curve"]
    assert {it["step"]: it["damping"] for it in rows} == {
        i: curve[i]["damping"] for i in (1, 2, 20)
    }
    last = [it for it in rows if it["step"] == 20]
    shares = [it["eigenvalue"] / (it["eigenvalue"] + it["damping"]) for it in last]
    assert last[0]["left"] == pytest.approx(sum(shares), abs=4 * last[0]["left_error"])
