"""Run the function that a rule names, and show a user's mistake without a traceback."""

import logging
import sys
from collections.abc import Callable

import cyclopts

from adaptive_hf.errors import StudyError


def run_command(*commands: Callable[..., None]) -> None:
    """Offer each function as a subcommand. Its annotations convert the arguments."""
    _log_to_stderr()
    app = cyclopts.App(result_action="return_value")
    for command in commands:
        app.command(command, name=command.__name__)
    try:
        app(sys.argv[1:])
    except StudyError as error:
        sys.exit(f"error: {error}")


def _log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log = logging.getLogger("adaptive_hf")
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
