"""TFDS's download path, against a server on loopback."""

import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import tensorflow_datasets as tfds

from adaptive_hf.errors import StudyError
from adaptive_hf.study import data
from adaptive_hf.study.data import download

IMAGES = np.random.default_rng(0).integers(256, size=(10, 128, 128, 1), dtype=np.uint8)
with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
    archive.writestr("pixels", IMAGES.tobytes())
ARCHIVE = buffer.getvalue()
PIECE = 2 * download.CHUNK_BYTES


class LoopbackSquares(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    url, url_infos = "", None

    def _info(self):
        features = {
            "image": tfds.features.Image(shape=IMAGES.shape[1:]),
            "label": tfds.features.ClassLabel(num_classes=2),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=("image", "label"),
        )

    def _split_generators(self, manager):
        return {"train": self._generate_examples(manager.download_and_extract(self.url) / "pixels")}

    def _generate_examples(self, path):
        for i, image in enumerate(np.frombuffer(path.read_bytes(), np.uint8).reshape(IMAGES.shape)):
            yield i, {"image": image, "label": i % 2}


class Handler(BaseHTTPRequestHandler):
    """Redirects, then meets each request with the next of the server's `mishaps`."""

    def do_GET(self):
        server = self.server
        if self.path == "/squares.zip":
            return self.begin(302, 0, Location="/mirror")
        mishap = server.mishaps.pop(0) if server.mishaps else None
        if isinstance(mishap, int):
            return self.begin(mishap, 0)
        asked = self.headers.get("Range") if mishap != "no ranges" else None
        body = server.body[int(asked.strip("bytes=-")) :] if asked else server.body
        self.begin(206 if asked else 200, len(body))
        body = body[:PIECE] if mishap in ("cut", "stall") else body
        server.sent += len(body)
        self.wfile.write(body)
        if mishap == "stall":
            self.rfile.read()  # until the client gives up

    def begin(self, status, length, **headers):
        self.send_response(status)
        for name, value in {"Content-Length": length, **headers}.items():
            self.send_header(name, value)
        self.end_headers()


def publish(monkeypatch, port, size=None):
    url, checksum = f"http://127.0.0.1:{port}/squares.zip", hashlib.sha256(ARCHIVE).hexdigest()
    info = tfds.download.checksums.UrlInfo(size or len(ARCHIVE), checksum, "squares.zip")
    monkeypatch.setattr(LoopbackSquares, "url", url)
    monkeypatch.setattr(LoopbackSquares, "url_infos", {url: info})


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name, seconds in {"TIMEOUT": (5, 0.5), "PAUSE": 1e-4, "SEARCH": 0.01}.items():
        monkeypatch.setattr(download, f"{name}_SECONDS", seconds)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.mishaps, server.sent = ARCHIVE, [], 0
        publish(monkeypatch, server.server_port)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def prepare(tmp_path):
    def prepare_and_check(name="loopback_squares"):
        data.prepare(name, tmp_path / "out.npz")
        splits = [data.load(tmp_path / "out.npz", split).x for split in ("train", "test")]
        assert sorted(map(bytes, np.concatenate(splits))) == sorted(map(bytes, IMAGES))

    return prepare_and_check


def test_stalls_and_cuts_cost_no_byte_twice_and_then_no_connection_is_needed(
    server, prepare, monkeypatch
):
    server.mishaps = ["cut", "stall", "cut", 503, "cut"]
    assert not data.at_hand(data.Recipe(source="loopback_squares"))
    prepare()
    assert (server.mishaps, server.sent) == ([], len(ARCHIVE))
    assert data.at_hand(data.Recipe(source="loopback_squares"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it tried to connect"))
    prepare()


def test_a_second_call_resumes_even_after_a_login_page(server, prepare):
    server.mishaps = ["cut", *[503] * download.FRUITLESS_ATTEMPTS]
    with pytest.raises(StudyError, match="503"):
        prepare()
    server.body, server.mishaps = b"<html>Log in</html>", ["no ranges"]
    with pytest.raises(StudyError, match="offers 19 bytes"):
        prepare()
    server.body, server.sent = ARCHIVE, 0
    prepare()
    assert server.sent == len(ARCHIVE) - PIECE


def test_a_host_without_ranges_starts_afresh_and_an_empty_folder_is_no_obstacle(
    server, prepare, tmp_path
):
    (tmp_path / "tfds/loopback_squares/1.0.0").mkdir(parents=True)
    server.mishaps = ["cut", "no ranges"]
    prepare()


def test_a_damaged_archive_is_refused_and_fetched_again(server, prepare):
    server.body = ARCHIVE[::-1]
    with pytest.raises(StudyError, match="wrong checksum"):
        prepare()
    server.body = ARCHIVE
    prepare()


def test_with_no_network_the_message_says_what_to_fetch_and_where_it_goes(
    server, prepare, monkeypatch, tmp_path
):
    by_hand = tmp_path / "tfds/downloads/manual/loopback_squares/squares.zip"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        publish(monkeypatch, closed.getsockname()[1])
        with pytest.raises(StudyError) as failure:
            prepare()
        assert f"fetch {LoopbackSquares.url} by hand and save it as {by_hand}" in str(failure.value)
        by_hand.write_bytes(ARCHIVE)
        prepare()


def test_too_large_a_data_set_or_an_unknown_version_is_refused_unfetched(
    server, prepare, monkeypatch
):
    with pytest.raises(StudyError, match=r"no such data set or version.*only: 1\.0\.0"):
        prepare("loopback_squares:9.9.9")
    publish(monkeypatch, server.server_port, size=17 * 2**30)
    with pytest.raises(StudyError, match="the limit is 16 GiB"):
        prepare()
    assert server.sent == 0
