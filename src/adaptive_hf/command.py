"""Run a function named on the command line, and show a user's mistake without a traceback."""

import logging
import sys
from collections.abc import Callable

from adaptive_hf.study import StudyError


def run_command(*commands: Callable[..., None]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log = logging.getLogger("adaptive_hf")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    name, *arguments = sys.argv[1:]
    try:
        {command.__name__: command for command in commands}[name](*arguments)
    except StudyError as error:
        sys.exit(f"error: {error}")
