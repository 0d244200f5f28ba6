import io
import json
import ssl
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchseal.errors import CannotProceed
from benchseal.format.records import sha256
from benchseal_runners.host.conda import Environment, Lock, Package, write_lock
from benchseal_runners.host.downloads import PinnedFile, fetch_pinned

CONTENT = b"pinned bytes " * 1000


@contextmanager
def serving(tls=None):
    """A pinned file, and its server's answers: a status, or a body that is announced at the full length."""
    answers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = answers.pop(0)
            status, body = (answer, CONTENT) if isinstance(answer, int) else (200, answer)
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/set.bin"
        try:
            yield PinnedFile("set.bin", sha256(CONTENT), (url,)), answers
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("BENCHSEAL_DATA", raising=False)


@pytest.fixture
def served():
    with serving() as pair:
        yield pair


@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_passing_refusal_is_waited_out(served, status):
    pinned, answers = served
    answers += [status, CONTENT]
    assert fetch_pinned(pinned).read_bytes() == CONTENT
    assert answers == []


def test_a_toolchains_download_waits_out_a_429(served, tmp_path):
    pinned, answers = served
    packed = io.BytesIO()
    index = {"name": "tool", "version": "1", "build": "0", "build_number": 0}
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in {"index": index, "paths": {"paths_version": 1, "paths": []}}.items():
            (tmp_path / name).write_text(json.dumps(content))
            archive.add(tmp_path / name, f"info/{name}.json")
    body = packed.getvalue().ljust(len(CONTENT), b"\0")
    package = Package("tool", "1", "0", "noarch", ".tar.bz2", None, len(body), sha256(body))
    write_lock(tmp_path / "tool.lock.json", Lock(("tool",), (package,)))
    environment = Environment(tmp_path / "tool.lock.json")
    answers += [429, body]
    environment.install(channel=pinned.urls[0])
    assert (environment.installed, answers) == (True, [])


def test_a_damaged_file_in_the_cache_is_fetched_again(served):
    pinned, answers = served
    answers += [CONTENT, CONTENT]
    fetch_pinned(pinned).write_bytes(b"damaged")
    assert fetch_pinned(pinned).read_bytes() == CONTENT


def test_the_systems_certificates_are_trusted_and_no_others(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with serving(tls) as (pinned, answers):
        answers.append(CONTENT)
        with pytest.raises(CannotProceed, match="CERTIFICATE_VERIFY_FAILED"):
            fetch_pinned(pinned)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        assert fetch_pinned(pinned).read_bytes() == CONTENT


@pytest.mark.parametrize("broken", [CONTENT[:100], CONTENT.upper()], ids=["cut off", "other bytes"])
def test_a_broken_download_is_not_kept_and_the_next_try_works(served, broken):
    pinned, bodies = served
    bodies += [broken, CONTENT]
    with pytest.raises(CannotProceed, match="Try again"):
        fetch_pinned(pinned)
    assert not pinned.cached.exists()
    assert fetch_pinned(pinned).read_bytes() == fetch_pinned(pinned).read_bytes() == CONTENT


def test_the_data_folder_comes_first_and_a_wrong_copy_there_is_an_error(served, tmp_path, monkeypatch):
    pinned, _ = served
    (copy := tmp_path / "my dätä/deep/set.bin").parent.mkdir(parents=True)
    monkeypatch.setenv("BENCHSEAL_DATA", str(tmp_path / "my dätä"))
    copy.write_bytes(CONTENT)
    assert fetch_pinned(pinned) == copy
    copy.write_bytes(b"other")
    with pytest.raises(CannotProceed, match=r"set\.bin is not the pinned file"):
        fetch_pinned(pinned)
