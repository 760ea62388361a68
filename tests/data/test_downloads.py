"""The download cache against a loopback server, and Multi30k through it."""

import hashlib
import os
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from transformer_lab.data import corpora, downloads
from transformer_lab.errors import LabError

NAME = "toy/raw/val.en"
BODY = b"A dog runs.\n" * 20_000
CHECKSUM = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        if server.mode == "404":
            return self.send_error(404)
        if server.mode == "silent":
            return server.over.wait(10)
        if server.mode == "together":
            server.both.wait(30)
        body = {"empty": b"", "wrong": BODY.upper()}.get(server.mode, BODY)
        self.send_response(200)
        if server.mode != "cut unannounced":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        try:
            self.send(body)
        except ConnectionError:
            pass  # the client gave up, as it should

    def send(self, body):
        mode, over = self.server.mode, self.server.over
        if mode in ("cut", "cut unannounced", "stall"):
            body = body[:1000]
        self.wfile.write(body)
        if mode == "stall":
            over.wait(10)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.mode, server.requests = "good", []
    server.over, server.both = threading.Event(), threading.Barrier(2)
    server.address = f"http://127.0.0.1:{server.server_port}/data"
    server.cache = tmp_path / "My Drive" / "données"
    monkeypatch.setenv("TRANSFORMER_LAB_DATA", str(server.cache))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "ADDRESSES", {"toy": server.address})
    monkeypatch.setattr(downloads, "CHECKSUMS", {NAME: CHECKSUM})
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("404", "404"),
        ("empty", "wrong checksum"),
        ("cut", "IncompleteRead"),
        ("cut unannounced", "wrong checksum"),
        ("wrong", "wrong checksum"),
        ("silent", "timed out"),
        ("stall", "timed out"),
    ],
)
def test_a_failure_is_named_and_leaves_nothing(server, mode, cause):
    server.mode = mode
    with pytest.MonkeyPatch.context() as patch:
        if mode in ("silent", "stall"):
            patch.setattr(downloads, "STALL_SECONDS", 0.2)
        with pytest.raises(LabError, match=cause) as caught:
            downloads.fetch(NAME)
    message = str(caught.value)
    assert f"{server.address}/raw/val.en" in message
    assert str(server.cache / NAME) in message
    assert "\n" not in message
    assert not files(server.cache)

    server.mode = "good"
    assert downloads.fetch(NAME).read_bytes() == BODY
    assert files(server.cache) == [server.cache / NAME]


def test_a_copy_put_there_by_hand_is_only_read(server):
    path = server.cache / NAME
    path.parent.mkdir(parents=True)
    path.write_bytes(BODY)
    # Permissions do not bind root, so look for traces of writing instead.
    for place in (path, path.parent):
        os.utime(place, (0, 0))
    assert downloads.fetch(NAME) == path
    assert server.requests == []
    assert path.stat().st_mtime == path.parent.stat().st_mtime == 0


def test_a_damaged_copy_is_never_used(server):
    downloads.fetch(NAME).write_bytes(BODY[:-1])
    server.mode = "404"
    with pytest.raises(LabError, match="saved copy is damaged"):
        downloads.fetch(NAME)
    server.mode = "good"
    assert downloads.fetch(NAME).read_bytes() == BODY


def test_a_repacked_zip_is_known_by_its_recordings(server):
    name = "spoken-digits/commit.zip"
    downloads.ADDRESSES["spoken-digits"] = server.address
    downloads.CHECKSUMS[name] = hashlib.sha256(b"onetwo").hexdigest()
    with pytest.raises(LabError, match="wrong checksum"):
        downloads.fetch(name)  # what the server sends is no zip
    assert not files(server.cache)

    def pack(second):
        with zipfile.ZipFile(server.cache / name, "w") as archive:
            archive.writestr("2.wav", second)
            archive.writestr("README", "anything")
            archive.writestr("1.wav", "one")

    pack("two")
    assert downloads.fetch(name) == server.cache / name
    pack("too")
    with pytest.raises(LabError, match="wrong checksum"):
        downloads.fetch(name)


def test_a_cache_that_cannot_be_written(server):
    server.cache.parent.write_text("a file, where a folder should be")
    with pytest.raises(LabError, match="set TRANSFORMER_LAB_DATA"):
        downloads.fetch(NAME)


def test_two_processes_at_once(server):
    server.mode = "together"  # answers neither until both have asked
    program = (
        "from transformer_lab.data import downloads as d;"
        f"d.ADDRESSES = {downloads.ADDRESSES};"
        f"d.CHECKSUMS = {downloads.CHECKSUMS};"
        f"print(len(d.fetch({NAME!r}).read_bytes()))"
    )
    command = [sys.executable, "-c", program]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in "ab"]
    assert [int(p.communicate(timeout=60)[0]) for p in both] == [len(BODY)] * 2
    assert len(server.requests) == 2
    assert files(server.cache) == [server.cache / NAME]


def test_the_default_cache_is_the_users(monkeypatch, tmp_path):
    monkeypatch.setenv("TRANSFORMER_LAB_DATA", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert downloads.cache_folder() == tmp_path / "transformer-lab"


def test_names_that_multi30k_lacks_are_refused_before_any_download(server):
    for name in ("wmt", "multi30k-en", "multi30k-en-en", "multi30k-en-xx"):
        with pytest.raises(LabError, match="Choose"):
            corpora.load_corpus(name)
    with pytest.raises(LabError, match="test2016"):
        corpora.multi30k("test")
    with pytest.raises(LabError, match="no Czech"):
        corpora.multi30k("mscoco", "en", "cs")
    with pytest.raises(LabError, match="no tokenised"):
        corpora.multi30k_tokenised("train")
    assert server.requests == []


@pytest.mark.download
def test_multi30k_has_its_published_sizes():
    sizes = dict(validation=1014, test2016=1000, test2017=1000, mscoco=461)
    for split, size in sizes.items():
        assert len(corpora.multi30k(split)) == size
        assert len(corpora.multi30k_tokenised(split)) == size
    corpus = corpora.load_corpus("multi30k")
    assert len(corpus.train) == 29_000 - 2
    assert "Dropped 2" in corpus.notes[1]
    assert not any("\t" in t or "\u00a0" in t for _, t in corpus.train)
    assert any("\u00a0" in t for _, t in corpus.validation)  # left raw
    french = corpora.load_corpus("multi30k-fr-en")
    assert len(french.train) == 29_000
    assert french.train[0][1] == corpus.train[0][0]
