"""Show a workflow as one progress bar, and a failure as its cause."""

import io
import logging
import sys
from contextlib import redirect_stderr
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

from snakemake import cli
from snakemake.logging import logger
from snakemake.settings.enums import Quietness
from tqdm import tqdm

LOG_LINES = 15  # shown of a job that failed without a message of ours
UP_TO_DATE = "Nothing to be done"


def run_snakemake(arguments: list[str], title: str) -> bool:
    """Return whether the target is now built, which a dry run or --unlock does not achieve."""
    parser, options = _parse(arguments)
    display = Display(title)
    if not (options.dryrun or options.verbose or options.report or options.unlock):
        logger.addFilter(display.observe)
        options.quiet = {Quietness.ALL}
    try:
        succeeded = cli.args_to_api(options, parser)
    finally:
        logger.removeFilter(display.observe)
        display.close()
    if not succeeded:
        sys.exit(1)
    return display.finished


def conclude(folder: Path) -> None:
    if (folder / "ranking.csv").exists():
        from adaptive_hf.report.ranking import text  # pandas is slow to import

        print(text(folder))
    if (report := folder / "report.html").exists():
        print(f"Report: {report}")


def _parse(arguments: list[str]) -> tuple[Any, Any]:
    """Pass on what the parser says only if it objects, and not that it found the profile."""
    remarks = io.StringIO()
    try:
        with redirect_stderr(remarks):
            return cli.parse_args(arguments)
    except SystemExit:
        sys.exit(remarks.getvalue().splitlines()[-1])


class Display:
    """Watches Snakemake's log records. It is a filter since Snakemake replaces all handlers."""

    def __init__(self, title: str) -> None:
        self.finished = False
        self._title = title
        self._bar: tqdm | None = None
        self._causes: set[str] = set()
        self._complaints: list[str] = []  # Snakemake's own, which add nothing to a job's cause

    def observe(self, record: logging.LogRecord) -> bool:
        fields = vars(record)
        if fields.get("event") == "progress":
            self._advance(fields["done"], fields["total"])
        elif fields.get("event") == "job_error":
            for log in map(Path, fields["log"]):
                self._explain(log)
        elif record.levelno >= logging.ERROR:
            self._complaints.append(record.getMessage())
        elif record.getMessage().startswith(UP_TO_DATE):
            self.finished = True
        return True

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        for complaint in [] if self._causes else self._complaints:
            print(complaint, file=sys.stderr)

    def _advance(self, done: int, total: int) -> None:
        if self._bar is None:
            # Back at the line's start, so that what a download prints replaces the bar.
            shape = "{desc} {bar:30} {n}/{total} jobs, {elapsed}\r"
            # A core is idle while the jobs' TensorFlow loads, and `conclude` will need pandas.
            Thread(target=import_module, args=["adaptive_hf.report.ranking"]).start()
            self._bar = tqdm(desc=self._title, total=total, bar_format=shape, disable=None)
        self._bar.total = total
        self._bar.update(done - self._bar.n)
        self.finished = done == total

    def _explain(self, log: Path) -> None:
        text = log.read_text(errors="replace") if log.exists() else ""
        _, found, message = f"\n{text}".rpartition("\nerror: ")
        cause = f"error: {message}" if found else "\n".join(text.splitlines()[-LOG_LINES:])
        if cause not in self._causes:
            self._causes.add(cause)
            tqdm.write(f"{cause.strip()}\nThe whole log is {log}", file=sys.stderr)
