"""Export compiled HF steps as StableHLO, with inputs and expected outputs, for replay_steps.py.

python benchmarks/export_steps.py FOLDER [CASE...]
"""

import os
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
from cases import CASES, PAPER, Case

from adaptive_hf.optim.backend.compiling import exactly
from adaptive_hf.optim.model.routes import Route


def export(case: Case, path: Path) -> None:
    trainer, x, y = case.setup(batches=2)
    training = trainer.new_step()
    training((x[: case.batch_size], y[: case.batch_size]))  # leaves a warm start
    route = Route(True, training.route["forward_mode"], training.route["space"] == "sample")
    variables = trainer.model.variables + trainer.optimizer.variables

    @tf.function(jit_compile=True, autograph=False)
    def step(x: tf.Tensor, y: tf.Tensor) -> list[tf.Tensor]:
        with exactly(xla=True):
            logs = training.graph(route, (x, y)).logs
        return [logs["cg_iterations"], *map(tf.convert_to_tensor, trainer.model.variables)]

    batch = tf.constant(x[case.batch_size :]), tf.constant(y[case.batch_size :])
    variables += trainer.metrics_variables
    values = {id(variable.value.handle): variable.numpy() for variable in variables}
    # The program takes its arguments first, then the variables in the order it met them.
    state = [values[id(handle)] for handle in step.get_concrete_function(*batch).captured_inputs]
    weights = trainer.model.get_weights()
    program = step.experimental_get_compiler_ir(*batch)(stage="stablehlo")
    groups = {"input": [*batch, *state], "weight": weights, "output": step(*batch)}
    arrays = {
        f"{name}_{i}": array for name, group in groups.items() for i, array in enumerate(group)
    }
    np.savez(path, program=program, network=case.network, damping=case.damping, **arrays)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or PAPER:
        export(CASES[name], folder / f"{name}.npz")
