"""Importing this module readies a process to be forked into jobs. It runs no TensorFlow op."""

import os
import sys
from importlib import import_module
from pathlib import Path

from adaptive_hf.study.run import devices, identity

# A job imports whatever failed here again, and reports that in its own log.
with Path(os.devnull).open("w") as nowhere:
    os.dup2(nowhere.fileno(), sys.stderr.fileno())

devices.set_environment(threads=1)
identity.of_training_code()  # before the code is read, so that a later edit is noticed
for module in ("adaptive_hf.study.run.sessions", "adaptive_hf.study.work", "adaptive_hf.command"):
    import_module(module)
