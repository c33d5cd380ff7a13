"""A fast route is taken only when it is right, and the route of a GPU is right."""

import json
import subprocess
import sys

import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose
from reference import flat
from small import batches, chain, mlp, normal, trainer_for

import adaptive_hf as ahf
from adaptive_hf.optim.backend import derivatives
from adaptive_hf.optim.backend.compiling import Compiled
from adaptive_hf.optim.solvers.data_layer import DataLayer
from adaptive_hf.optim.step import MAX_SHAPES


def route_and_weights(model, optimizer, data, **options):
    trainer = trainer_for(model, optimizer, **options)
    for batch in data:
        logs = trainer.train_on_batch(*batch)
    return trainer.route, np.append(flat(model.get_weights()), logs)


@pytest.mark.parametrize(("size", "space"), [(10, "sample"), (40, "parameter")])
def test_the_space_with_fewer_multiplications_is_chosen(size, space):
    route, _ = route_and_weights(mlp(), None, batches(1, size, dtype="float32"))
    assert route == {"xla": True, "forward_mode": True, "space": space}


def test_a_wrong_sample_space_is_noticed_and_its_step_undone(float64, monkeypatch):
    plain = ahf.HessianFree("adam", space="parameter")
    _, expected = route_and_weights(mlp(), plain, batches(2), jit_compile=False)
    gram = DataLayer.gram
    monkeypatch.setattr(DataLayer, "gram", lambda *arguments: 1.01 * gram(*arguments))
    route, found = route_and_weights(mlp(), ahf.HessianFree("adam"), batches(2), jit_compile=False)
    assert route["space"] == "parameter"
    assert_allclose(found, expected, atol=1e-12)


def test_a_wrong_derivative_under_xla_is_noticed(monkeypatch):
    def slightly_wrong(op, u):
        return 1.01 * u * (1 - op.outputs[0] ** 2)

    def results():
        data = batches(2, dtype="float32")
        route, weights = route_and_weights(mlp(), keras.optimizers.SGD(1.0), data)
        product = ahf.gauss_newton(mlp(), "mse", data[0][0], normal(10, 3))(mlp().get_weights())
        return route["xla"], np.append(weights, flat(product))

    compiled, expected = results()
    monkeypatch.setitem(derivatives.UNDER_XLA, "Tanh", slightly_wrong)
    still_compiled, found = results()
    assert (compiled, still_compiled) == (True, False)
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("draw", [keras.random.uniform, keras.random.normal])
def test_xla_draws_what_plain_tensorflow_draws(draw, dtype):
    expected = draw((3, 5), dtype=dtype, seed=keras.random.SeedGenerator(4))
    generator = keras.random.SeedGenerator(4)
    found = Compiled(lambda: draw((3, 5), dtype=dtype, seed=generator), xla=True)()
    assert_allclose(found, expected, atol=100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("optimizer", [ahf.HessianFree, ahf.KFAC])
def test_further_lengths_share_one_trace_and_take_the_same_steps(float64, optimizer):
    traces = []

    def counting(h):
        traces.append(h.shape)
        return keras.ops.mean(h, axis=1)

    def build():
        return chain((None, 2), layers.Dense(3, "tanh"), layers.Lambda(counting), layers.Dense(3))

    data = [(normal(2 + n % 3, n, 2), np.arange(2 + n % 3) % 3) for n in range(1, MAX_SHAPES + 9)]
    trainer = trainer_for(model := build(), optimizer(), jit_compile=False)
    for i, batch in enumerate(data):
        if i == MAX_SHAPES + 5:
            traces.clear()
        trainer.train_on_batch(*batch)
    assert traces == []
    _, expected = route_and_weights(build(), optimizer(), data, run_eagerly=True)
    assert_allclose(flat(model.get_weights()), expected[:-1], atol=1e-7)


def test_the_route_of_a_gpu_is_exact_deterministic_and_has_gpu_kernels():
    # Determinism cannot be turned off again, so this needs a process of its own.
    script = __file__.replace("test_routes.py", "as_on_a_gpu.py")
    found = json.loads(subprocess.check_output([sys.executable, script], text=True))
    assert {name: it["xla"] for name, it in found.items()} == {
        "MLP": True,
        "CNN": True,
        "LSTM": False,
    }
    for name, result in found.items():
        assert result["error"] < 1e-4, name
        assert result["without_gpu_kernel"] == [], name
