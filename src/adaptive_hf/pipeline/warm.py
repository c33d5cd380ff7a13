"""Importing this module readies a process to be forked into jobs. It runs no TensorFlow op."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from adaptive_hf.study.run import devices, identity

NEEDED = ("adaptive_hf.study.run.sessions", "adaptive_hf.study.work", "adaptive_hf.command")
# TensorFlow and Keras import these if they can, for converters and wrappers that no job uses.
UNNEEDED = ("jax", "sklearn")

with Path(os.devnull).open("w") as nowhere:
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere.fileno(), stream.fileno())

devices.set_environment(threads=1)
identity.of_training_code()  # before the code is read, so that a later edit is noticed

gc.disable()  # imports leave little garbage, and looking for it is a sixth of their time
sys.modules.update(dict.fromkeys(UNNEEDED))  # type: ignore[arg-type]  # None makes an import fail
with suppress(Exception):  # a job imports whatever failed here again, and reports it in its log
    for module in NEEDED:
        import_module(module)
for module in UNNEEDED:
    del sys.modules[module]
gc.freeze()
gc.enable()
