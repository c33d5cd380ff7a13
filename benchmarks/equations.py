"""Solve the recipes' differential equations with each rival for a minute, compilation included.

python benchmarks/equations.py race CASE...              the table
python benchmarks/equations.py tune CASE...              Adam's rates and the peer's settings
python benchmarks/equations.py run CASE RIVAL SECONDS    one rival's errors over time, as JSON

CASE is poisson, burgers, burgers-even or wide. Each rival has a process and a core of its own,
which needs Linux. The peer is tf-levenberg-marquardt, which all cases but the wide one need.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
sys.path.append(str(Path(__file__).parent.parent / "examples"))

import burgers
import keras
import numpy as np
import poisson
import tensorflow as tf
from scipy.optimize import minimize

import adaptive_hf as ahf

SECONDS = 60
CASES = {
    "poisson": (poisson, {}),
    "burgers": (burgers, {}),
    "burgers-even": (burgers, {"crowded": 0}),
    "wide": (poisson, {"hidden": (140, 140)}),
}
# The seconds of a trial, and Adam's rates.
TUNING = {
    "poisson": (10, [0.001, 0.003, 0.01, 0.03, 0.1]),
    "burgers": (25, [0.003, 0.01, 0.03]),
    "wide": (20, [0.001, 0.003, 0.01]),
}
# The winners of `tune`, or within 2% of them. The even points were not tuned.
ADAM_RATES = {"poisson": 0.01, "burgers": 0.03, "burgers-even": 0.01, "wide": 0.01}
PEER = {"solve_method": "cholesky", "jacobian_max_num_rows": 50}
ONE_THREAD = ["TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OMP_NUM_THREADS"]


class Watch:
    """Keeps the weights now and then, to measure their errors after the clock has stopped."""

    def __init__(self, seconds: float, clock=time.perf_counter) -> None:
        self.seconds, self._clock, self._start = seconds, clock, clock()
        self.kept: list[tuple[float, list]] = []

    @property
    def elapsed(self) -> float:
        return self._clock() - self._start

    def allows(self, weights: list) -> bool:
        """Note the weights, and return whether there is time for more."""
        if (now := self.elapsed) > self.seconds:
            return False
        if len(self.kept) > 1 and now < 1.03 * self.kept[-2][0]:
            self.kept.pop()
        self.kept.append((now, [np.array(weight) for weight in weights]))
        return True


def ours(model, inputs, targets, watch: Watch) -> None:
    trainer = ahf.Trainer(model)
    trainer.compile(ahf.LevenbergMarquardt(), "mse")
    while watch.allows(model.trainable_variables):
        trainer.train_step((inputs, targets))


def adam(model, inputs, targets, watch: Watch, rate: float) -> None:
    """Ten steps to an XLA call, and a cosine decay that ends when the time does."""
    optimizer, variables = keras.optimizers.Adam(rate), model.trainable_variables
    optimizer.build(variables)

    @tf.function(jit_compile=True)
    def ten_steps(inputs, targets):
        for _ in tf.range(10):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((model(inputs) - targets) ** 2)
            optimizer.apply(tape.gradient(loss, variables), variables)

    while watch.allows(variables):
        optimizer.learning_rate = rate * np.cos(np.pi / 2 * watch.elapsed / watch.seconds) ** 2
        ten_steps(inputs, targets)


def lbfgs(model, inputs, targets, watch: Watch) -> None:
    """SciPy's, with 50 pairs, no tolerance, an XLA gradient, and a restart whenever it gives up."""
    shapes = [variable.shape for variable in model.trainable_variables]
    sizes = [shape.num_elements() for shape in shapes]

    @tf.function(jit_compile=True)
    def compiled(flat, inputs, targets):
        with tf.GradientTape() as tape:
            tape.watch(flat)
            weights = list(map(tf.reshape, tf.split(flat, sizes), shapes, strict=True))
            loss = tf.reduce_mean((model.stateless_call(weights, [], inputs)[0] - targets) ** 2)
        return loss, tape.gradient(loss, flat)

    def loss_and_gradient(flat):
        return [part.numpy() for part in compiled(flat, inputs, targets)]

    def look(flat):
        parts = np.split(flat, np.cumsum(sizes)[:-1])
        if not watch.allows(list(map(np.reshape, parts, shapes, strict=True))):
            raise StopIteration

    flat = np.concatenate([np.ravel(variable) for variable in model.trainable_variables])
    limits = {"maxcor": 50, "ftol": 0, "gtol": 0, "maxiter": 10**9, "maxfun": 10**9}
    while watch.elapsed < watch.seconds:
        flat = minimize(
            loss_and_gradient, flat, (), "L-BFGS-B", True, callback=look, options=limits
        ).x


def peer(model, inputs, targets, watch: Watch, **settings) -> None:
    from tf_levenberg_marquardt.training import Trainer

    class OneInput(keras.Model):
        def __init__(self) -> None:
            super().__init__()
            self.inner, self.built = model, True

        def call(self, table):
            return self.inner((table[:, :2], table[:, 2:]))

    trainer = Trainer(OneInput(), keras.optimizers.SGD(1.0), **settings)
    table = tf.concat(inputs, axis=1)
    trainer.backup_variables()
    while watch.allows(model.trainable_variables):
        trainer.train_step(table, targets)


def run(case: str, rival: str, seconds: float, clock=time.perf_counter, **settings) -> list:
    """Return pairs of seconds and relative error."""
    keras.config.set_floatx("float64")
    recipe, sizes = CASES[case]
    model, inputs, targets = recipe.problem(**sizes)
    settings = {"adam": {"rate": ADAM_RATES[case]}, "peer": PEER}.get(rival, {}) | settings
    train = {"ours": ours, "adam": adam, "lbfgs": lbfgs, "peer": peer}[rival]
    data = tf.nest.map_structure(tf.constant, (inputs, targets))
    train(model, *data, watch := Watch(seconds, clock), **settings)
    curve = []
    for moment, weights in watch.kept:
        model.set_weights(weights)
        curve.append((moment, float(recipe.error(model))))
    return curve


def tune(case: str) -> None:
    """By processor time, on one thread."""
    seconds, rates = TUNING[case]
    trials = [("adam", {"rate": rate}) for rate in rates]
    if case == "poisson":
        trials += [("peer", {"solve_method": method}) for method in ("qr", "solve", "cholesky")]
        trials += [("peer", {"jacobian_max_num_rows": rows}) for rows in (12, 25, 50)]
    for rival, settings in trials:
        curve = run(case, rival, seconds, time.process_time, **settings)
        print(f"{case}, {rival}, {settings}: {curve[-1][1]:.1e}", flush=True)


def race(case: str) -> None:
    free_cores: SimpleQueue[int] = SimpleQueue()
    for core in os.sched_getaffinity(0):
        free_cores.put(core)

    def alone(rival: str) -> list:
        core = free_cores.get()
        command = ["taskset", "-c", core, sys.executable, __file__, "run", case, rival, SECONDS]
        try:
            output = subprocess.check_output(list(map(str, command)), env=environment)
        finally:
            free_cores.put(core)
        return json.loads(output.splitlines()[-1])

    environment = os.environ | dict.fromkeys(ONE_THREAD, "1")
    rivals = ["ours", "adam", "lbfgs"] + ["peer"] * (case != "wide")
    with ThreadPoolExecutor(len(rivals)) as pool:
        own, *others = pool.map(alone, rivals)
    cells = [f"{own[-1][1]:.1e}"]
    cells += [f"{curve[-1][1]:.1e}, {curve[-1][1] / own[-1][1]:,.1f}×" for curve in others]
    if "peer" in rivals:
        # From this moment on, our error stays at or below the peer's last.
        behind = max(i for i, (_, error) in enumerate(own) if error > others[-1][-1][1])
        moment = own[behind + 1][0] if behind + 1 < len(own) else np.inf
        cells.append(f"{moment:.1f} s, {SECONDS / moment:.1f}× sooner")
    print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["run", case, rival, seconds] if case in CASES:
            print(json.dumps(run(case, rival, float(seconds))))
        case ["tune", *cases] if cases and set(cases) <= set(TUNING):
            for case in cases:
                tune(case)
        case ["race", *cases] if cases and set(cases) <= set(CASES):
            print("| Case | Ours | Adam | L-BFGS | Peer | To the peer's error |")
            print("| --- " * 6 + "|")
            for case in cases:
                race(case)
        case _:
            sys.exit(__doc__)
