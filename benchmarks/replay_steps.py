"""Run exported steps on JAX's default device, check them, and time them beside the JAX baseline.

    python benchmarks/replay_steps.py FOLDER

Needs only JAX and NumPy. The exit status is 1 if a step differs from the exported result.
"""

import sys
from pathlib import Path

import jax
import jax.extend
import jax_baseline
import numpy as np
from timing import side_by_side

TOLERANCE = 2e-2  # of the step's length; float32 CG amplifies any change in the order of sums


def replay(path: Path) -> bool:
    saved = np.load(path)

    def group(name: str) -> list[np.ndarray]:
        return [saved[key] for key in saved if key.startswith(f"{name}_")]

    backend, device = jax.extend.backend.get_backend(), jax.devices()[0]
    options = jax.extend.backend.get_compile_options(num_replicas=1, num_partitions=1)
    program = backend.compile_and_load(saved["program"].item(), [device], options)
    with jax.enable_x64():  # the optimizer counts its steps in int64
        # The program may overwrite its variables, so every call gets its own.
        copies = [[jax.device_put(array.copy()) for array in group("input")] for _ in range(17)]
    weights, x, y = jax.device_put((group("weight"), *group("input")[:2]))

    def step() -> list[jax.Array]:
        return jax.block_until_ready(program.execute(copies.pop()))

    def moved(new: list) -> np.ndarray:
        return np.concatenate([np.ravel(a - b) for a, b in zip(new, group("weight"), strict=False)])

    iterations, *result = map(np.asarray, step())
    expected = moved(group("output")[1:])
    error = np.linalg.norm(moved(result) - expected) / np.linalg.norm(expected)
    checked = f"{path.stem} on {device.device_kind}: off by {error:.0e}"
    if not iterations:  # K-FAC, which has no twin in JAX
        print(f"{checked}; {side_by_side(step)[0] * 1e3:.2f} ms")
        return bool(error < TOLERANCE)
    network, damping = getattr(jax_baseline, saved["network"].item()), float(saved["damping"])
    ours, theirs = side_by_side(
        step,
        lambda: jax.block_until_ready(
            jax_baseline.solve(network, weights, x, y, damping, int(iterations))
        ),
    )
    print(
        f"{checked}; {iterations:g} CG iterations; "
        f"{ours * 1e3:.2f} ms against {theirs * 1e3:.2f} ms, {theirs / ours:.1f}×"
    )
    return bool(error < TOLERANCE)


if __name__ == "__main__":
    verdicts = [replay(path) for path in sorted(Path(sys.argv[1]).glob("*.npz"))]
    sys.exit(0 if verdicts and all(verdicts) else 1)
