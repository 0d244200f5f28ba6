"""Names print under any encoding, such as the cp1252 that Windows gives a pipe."""

import os
import subprocess

import pytest

from benchseal import seal
from tests.cli import BENCHSEAL, benchseal
from tests.forgery import KEY, PUBLIC


@pytest.fixture
def bundle(tmp_path):
    """A bundle with one file added, which `verify` must name."""
    (tmp_path / "own").mkdir()
    (tmp_path / "own/notes.txt").write_text("text")
    seal(tmp_path / "own", tmp_path / "结果", key=KEY)
    (tmp_path / "结果/data/résumé 数据.txt").touch()
    return tmp_path / "结果"


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_pipe_gets_names_in_utf8(bundle, encoding):
    options = {"env": {**os.environ, "PYTHONIOENCODING": encoding}, "encoding": "utf-8"}
    assert "résumé 数据.txt" in benchseal("verify", bundle, "--key", PUBLIC, expect=1, **options).stdout
    assert "没有" in benchseal("verify", bundle / "没有", expect=2, **options).stderr


def test_a_terminal_gets_its_own_encoding_with_escapes(bundle):
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stdout:
        command = [*BENCHSEAL, "verify", bundle, "--key", PUBLIC]
        done = subprocess.run(command, stdout=stdout, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
        assert done.returncode == 1
        assert r"résumé \u6570\u636e.txt" in shown.read(4096).decode("cp1252")
