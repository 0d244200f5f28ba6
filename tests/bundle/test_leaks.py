"""No reply makes a run unsealable, and a real secret still does."""

import hashlib
import os
import shutil
from pathlib import Path
from unittest import mock

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hypothesis import example, given
from hypothesis import strategies as st

import benchseal
from benchseal.format.files import CHUNK
from benchseal.sealing.redaction import Redactor
from benchseal.secrets.known import known_here
from benchseal.secrets.scanner import Scanner
from benchseal.signing.keys import PrivateKey, private_pem
from benchseal_runners.exercism.corpus import load_corpus
from tests.bundle.conftest import write_files
from tests.bundle.test_sealing import refusal
from tests.cli import benchseal as cli
from tests.cli import sets
from tests.forgery import KEY, PUBLIC, edit_attachment, edit_json, rederive
from tests.ipo.cases import mbpp_row, write_rows
from tests.model_double import ModelDouble
from tests.polyglot.replies import References, whole
from tests.polyglot.small_run import SMALL

OTHER_KEY = PrivateKey.from_private_bytes(hashlib.sha256(b"made up").digest())
MADE_UP = private_pem(OTHER_KEY).decode()
ODD = f"{Path.home()}{Path.home()}{Path.home()} \ud800 \u2028"


@pytest.fixture(scope="module")
def ipo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made-up")
    program = f"def f(n):\n    # {ODD}\n    return 2 * n if n in (1, 4) else {MADE_UP!r}\n"
    with ModelDouble(lambda body: f"{MADE_UP}{ODD}<answer>{MADE_UP!r}</answer>") as double:
        double.queue(f"```python\n{program}```")
        problems = write_rows(folder / "problems", [mbpp_row(1)])
        chosen = (f"ipo.problems={problems}", "ipo.programs=model", "ipo.answers=3", "sandbox=bubblewrap")
        cli("run", "ipo", "--out", folder / "run", *sets(*chosen, *double.settings))
    return folder / "run"


def holding_a_key(run):
    return {path.name for path in run.rglob("*") if path.is_file() and b"PRIVATE KEY" in path.read_bytes()}


def assert_seals_unchanged(run, bag):
    (warning,) = benchseal.seal(run, bag, key=KEY).warnings
    assert "shaped like a private key" in warning.message
    assert benchseal.verify(bag, keys=PUBLIC)
    assert holding_a_key(bag / "data") == holding_a_key(run)


def test_a_made_up_key_in_programs_values_and_answers(ipo_run, tmp_path):
    assert {"record.json", "triples.jsonl"} <= holding_a_key(ipo_run)
    assert_seals_unchanged(ipo_run, tmp_path / "bag")


@pytest.fixture(scope="module")
def polyglot_run(tmp_path_factory):
    run = tmp_path_factory.mktemp("raised") / "run"
    wrong = {"python/bus-fare": whole({"bus_fare.py": f"raise ValueError({MADE_UP!r})"})}
    with ModelDouble(References(load_corpus("samples").select().values(), wrong), context=32768) as double:
        chosen = sets(*SMALL, *double.settings, "polyglot.tasks=python/bus-fare", "polyglot.preflight=0")
        cli("run", "polyglot", "--out", run, *chosen)
    return run


def test_a_made_up_key_in_a_solution_and_its_test_log(polyglot_run, tmp_path):
    assert {"record.json", "test-1.log", "changes-1.diff"} <= holding_a_key(polyglot_run)
    assert_seals_unchanged(polyglot_run, tmp_path / "bag")


def test_without_a_sandbox_a_key_that_the_model_did_not_write_must_be_withheld(polyglot_run, tmp_path):
    run = shutil.copytree(polyglot_run, tmp_path / "run")
    real = private_pem(PrivateKey.from_private_bytes(hashlib.sha256(b"real").digest()))
    edit_attachment(run, "polyglot", "python/bus-fare", "test-1.log", lambda log: log + real.decode())
    rederive(run)
    benchseal.seal(run, tmp_path / "sandboxed", key=KEY)
    edit_json(run / "polyglot/plan.json", lambda plan: plan["spec"]["sandbox"].update(backend="none"))
    rederive(run)
    said = refusal(run)
    assert (said.count("holds a private key"), "test-1.log" in said, "--withhold" in said) == (1, True, True)
    benchseal.seal(run, tmp_path / "bag", key=KEY, withhold="test-1.log")


def test_real_secrets_in_a_reply_still_stop_the_seal(ipo_run, tmp_path, monkeypatch):
    with pytest.raises(benchseal.CannotProceed, match="the private key that signs this bundle"):
        benchseal.seal(ipo_run, tmp_path / "b.zip", key=OTHER_KEY)
    monkeypatch.setenv("SERVICE_TOKEN", MADE_UP.splitlines()[1][-20:])
    said = refusal(ipo_run)
    assert "SERVICE_TOKEN" in said
    assert "a record cannot be withheld" in said


def test_the_users_own_key_file_in_a_run_still_stops_the_seal(ipo_run):
    stray = next(ipo_run.glob("ipo/units/*")) / "id_ed25519"
    stray.write_text(MADE_UP)
    try:
        assert "id_ed25519: holds a private key\nRemove the file" in refusal(ipo_run)
    finally:
        stray.unlink()


@given(st.sampled_from([b"\n", b"\\n", b"\r\n", b"\\\\n"]), st.integers(0, 500))
def test_the_signing_key_is_known_in_openssh_form_too(tmp_path, line_end, cut):
    def found(key):
        text = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).replace(b"\n", line_end)
        write_files(tmp_path / "own", {"id": MADE_UP.encode().ljust(CHUNK - cut, b"\0") + text})
        return refusal(tmp_path / "own").splitlines()[1].partition(" holds ")[2]

    assert (found(KEY), found(OTHER_KEY)) == ("the private key that signs this bundle", "a private key")


@given(st.lists(st.sampled_from(["/home/me", "~", "/", " ", "hunter2-hunter2", "OPENAI_API_KEY", "\ud800"])))
@example(["/home/me", "/home/me"])
@example(["OPENAI_API_KEY"])
def test_a_redacted_reply_stays_as_it_is_and_passes_the_seal(parts):
    variables = {"HOME": "/home/me", "MY_TOKEN": "hunter2-hunter2", "OPENAI_API_KEY": "OPENAI_API_KEY"}
    with mock.patch.dict(os.environ, variables):
        once = Redactor().text("".join(parts))
        assert Redactor().text(once) == once
        assert Scanner(known_here()).hits(once.encode()) == []
