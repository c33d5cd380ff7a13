"""Fetch one file from a slow or unreliable host, going on from wherever the last attempt ended."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path

import requests
import tenacity
from tqdm import tqdm

from adaptive_hf.errors import StudyError

TIMEOUT_SECONDS = (5.0, 60.0)  # to connect; for the next bytes
PAUSE_SECONDS, LONGEST_PAUSE = 1.0, 60.0
FRUITLESS_ATTEMPTS = 10  # in a row, before a host that has answered is given up
SEARCH_SECONDS = 3.0  # for which a host that has never answered is tried again
CHUNK_BYTES = 2**14

log = logging.getLogger(__name__)


def fetch(url: str, path: Path, size: int | None, sha256: str | None) -> None:
    """Leave the whole, checked file at `path`. A part of it stays beside that for the next call."""
    partial = path.with_name(path.name + ".partial")
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _Transfer(url, partial, size).complete()
            partial.replace(path)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if sha256 and digest != sha256:
            path.replace(path.with_name(path.name + ".damaged"))
            raise OSError(f"{path.name} has the wrong checksum, and was set aside")
    except OSError as error:  # as every error of requests is
        raise StudyError(
            f"the download failed: {error}\n"
            "Ways on: run the command again, which resumes it; "
            f"fetch {url} by hand and save it as {path}; "
            "set TFDS_DATA_DIR to a directory where the data set is prepared; "
            "or run the study `demo`, which needs no download."
        ) from None


@dataclass
class _Transfer:
    url: str
    partial: Path
    size: int | None
    answered: bool = False
    furthest: int = 0
    fruitless: int = 0

    def complete(self) -> None:
        self.partial.touch()
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            after=self._take_stock,
            stop=self._is_hopeless,
            wait=lambda _: min(PAUSE_SECONDS * 2**self.fruitless, LONGEST_PAUSE),
            reraise=True,
        )
        with tqdm(
            desc=self.partial.stem, total=self.size, unit="B", unit_scale=True, mininterval=1
        ) as bar:
            retrying(self._attempt, bar)

    def _attempt(self, bar: tqdm) -> None:
        done = self.partial.stat().st_size
        if done == self.size:
            return
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={done}-"} if done else {})
        with requests.get(self.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
            self.answered = True
            reply.raise_for_status()
            resumes = reply.status_code == requests.codes.partial_content
            bar.n = bar.last_print_n = done = done if resumes else 0
            offered = reply.headers.get("Content-Length")
            if self.size and offered and done + int(offered) != self.size:
                raise OSError(f"the host offers {done + int(offered):,} bytes, not {self.size:,}")
            with self.partial.open("ab" if resumes else "wb") as file:
                for chunk in reply.iter_content(CHUNK_BYTES):
                    bar.update(file.write(chunk))
        if self.size and self.partial.stat().st_size < self.size:
            raise requests.ConnectionError("the host closed the connection early")

    def _take_stock(self, state: tenacity.RetryCallState) -> None:
        error, done = state.outcome and state.outcome.exception(), self.partial.stat().st_size
        self.answered |= isinstance(error, requests.ReadTimeout)  # it took the connection
        self.fruitless = 0 if done > self.furthest else self.fruitless + 1
        self.furthest = max(done, self.furthest)
        log.info("%s: interrupted after %s bytes: %s", self.partial.stem, f"{done:,}", error)

    def _is_hopeless(self, state: tenacity.RetryCallState) -> bool:
        if self.answered:
            return self.fruitless >= FRUITLESS_ATTEMPTS
        return (state.seconds_since_start or 0) >= SEARCH_SECONDS


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in (408, 429, 500, 502, 503, 504)
    return isinstance(error, requests.RequestException)
