"""Export compiled steps as StableHLO, with inputs and expected outputs, for replay_steps.py.

python benchmarks/export_steps.py FOLDER [CASE...]     one file for HF and one for KFAC()
"""

import os
import sys
from pathlib import Path

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
from cases import CASES, LOSS, PAPER, Case

import adaptive_hf as ahf
from adaptive_hf.optim.backend.compiling import exactly
from adaptive_hf.optim.model.routes import Route


def export(case: Case, method: str, path: Path) -> None:
    trainer, x, y = case.setup(batches=2)
    if method == "kfac":
        trainer.compile(ahf.KFAC(), LOSS)
    training = trainer.new_step()
    training((x[: case.batch_size], y[: case.batch_size]))  # leaves a warm start, or eigenbases
    route = Route(True, training.route["forward_mode"], training.route["space"] == "sample")
    variables = trainer.model.variables + trainer.optimizer.variables

    @tf.function(jit_compile=True, autograph=False)
    def step(x: tf.Tensor, y: tf.Tensor) -> list[tf.Tensor]:
        with exactly(xla=True):
            logs = training.graph(route, (x, y)).logs
        iterations = logs.get("cg_iterations", tf.zeros(()))
        return [iterations, *map(tf.convert_to_tensor, trainer.model.variables)]

    batch = tf.constant(x[case.batch_size :]), tf.constant(y[case.batch_size :])
    variables += trainer.metrics_variables
    values = {id(variable.value.handle): variable.numpy() for variable in variables}
    # The program takes its arguments first, then the variables in the order it met them.
    state = [values[id(handle)] for handle in step.get_concrete_function(*batch).captured_inputs]
    weights = trainer.model.get_weights()
    with exactly():  # the products' precision is decided at this point
        program = step.experimental_get_compiler_ir(*batch)(stage="stablehlo")
    # JAX 0.11 refuses this operation. Converting to the same type is the identity too.
    program = program.replace("mhlo.copy", "stablehlo.convert")
    groups = {"input": [*batch, *state], "weight": weights, "output": step(*batch)}
    arrays = {
        f"{name}_{i}": array for name, group in groups.items() for i, array in enumerate(group)
    }
    np.savez_compressed(path, program=program, network=case.network, damping=case.damping, **arrays)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or PAPER:
        for method in ("hf", "kfac"):
            export(CASES[name], method, folder / f"{name}-{method}.npz")
