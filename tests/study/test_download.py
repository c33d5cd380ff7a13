"""TFDS's download path, against a server on loopback."""

import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import tensorflow_datasets as tfds

from adaptive_hf.study import StudyError, data
from adaptive_hf.study.data import download

IMAGES = np.arange(40, dtype=np.uint8).reshape(10, 2, 2, 1)
with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
    archive.writestr("pixels", IMAGES.tobytes())
ARCHIVE = buffer.getvalue()


class LoopbackSquares(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    url, url_infos = "", None

    def _info(self):
        features = {
            "image": tfds.features.Image(shape=(2, 2, 1)),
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
        for i, image in enumerate(np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 2, 2, 1)):
            yield i, {"image": image, "label": i % 2}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, promised = self.server.reply
        self.send_response(200)
        self.send_header("Content-Length", str(promised))
        self.end_headers()
        self.wfile.write(body)


def publish(monkeypatch, port):
    url = f"http://127.0.0.1:{port}/squares.zip"
    info = tfds.download.checksums.UrlInfo(
        len(ARCHIVE), hashlib.sha256(ARCHIVE).hexdigest(), "squares.zip"
    )
    monkeypatch.setattr(LoopbackSquares, "url", url)
    monkeypatch.setattr(LoopbackSquares, "url_infos", {url: info})


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply = ARCHIVE, len(ARCHIVE)
        publish(monkeypatch, server.server_port)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_is_prepared_and_then_needs_no_connection(server, tmp_path, monkeypatch):
    data.prepare("loopback_squares", tmp_path / "first.npz")
    splits = [data.load(tmp_path / "first.npz", split).x for split in ("train", "test")]
    assert sorted(np.concatenate(splits).ravel()) == list(range(40))
    assert (tmp_path / "tfds/loopback_squares/1.0.0").is_dir()
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it tried to connect"))
    data.prepare("loopback_squares", tmp_path / "second.npz")
    assert data.summary(tmp_path / "second.npz") == data.summary(tmp_path / "first.npz")


@pytest.mark.parametrize(
    ("body", "promised", "cause"),
    [
        (b"<html>Log in</html>", 19, "wrong checksum"),
        (ARCHIVE[:50], 50, "wrong checksum"),
        (ARCHIVE[:50], len(ARCHIVE), "Connection broken"),
    ],
    ids=["a web page", "a truncated archive", "a cut connection"],
)
def test_a_bad_download_leaves_nothing_and_can_be_repeated(server, tmp_path, body, promised, cause):
    server.reply = body, promised
    with pytest.raises(StudyError, match=f"(?s){cause}.*Ways on"):
        data.prepare("loopback_squares", tmp_path / "out.npz")
    assert not (tmp_path / "out.npz").exists()
    server.reply = ARCHIVE, len(ARCHIVE)
    data.prepare("loopback_squares", tmp_path / "out.npz")
    assert data.summary(tmp_path / "out.npz")["examples"] == {"train": 8, "test": 2}


def test_a_silent_server_times_out(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        publish(monkeypatch, silent.getsockname()[1])
        with pytest.raises(StudyError, match=r"(?s)timed out.*TFDS_DATA_DIR.*demo"):
            data.prepare("loopback_squares", tmp_path / "out.npz")
