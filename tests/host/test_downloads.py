import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchseal.errors import CannotProceed
from benchseal.format.records import sha256
from benchseal_runners.host.downloads import PinnedFile, fetch_pinned

CONTENT = b"pinned bytes " * 1000


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A pinned file, and the bodies that its server will send, each announced at the full length."""
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("BENCHSEAL_DATA", raising=False)
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(bodies.pop(0))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield (
            PinnedFile("set.bin", sha256(CONTENT), (f"http://127.0.0.1:{server.server_port}/set.bin",)),
            bodies,
        )
        server.shutdown()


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
