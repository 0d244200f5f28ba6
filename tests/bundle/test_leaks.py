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
from benchseal.sealing.leaks import SOME_KEY, LeakFinder
from benchseal.sealing.redaction import Redactor
from benchseal.signing.keys import PrivateKey, private_pem
from benchseal_runners.exercism.corpus import load_corpus
from tests.anchors.small_run import write_task
from tests.bundle.test_sealing import refusal
from tests.cli import benchseal as cli
from tests.cli import sets
from tests.forgery import KEY, PUBLIC, edit_json, rederive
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


def test_without_a_sandbox_every_attachment_with_a_key_must_be_withheld(polyglot_run, tmp_path):
    """The test log is also in the next attempt's prompt."""
    run = shutil.copytree(polyglot_run, tmp_path / "run")
    edit_json(run / "polyglot/plan.json", lambda plan: plan["spec"]["sandbox"].update(backend="none"))
    rederive(run)
    with pytest.raises(benchseal.CannotProceed, match=r"exchanges\.jsonl: holds a private key"):
        benchseal.seal(run, tmp_path / "bag", key=KEY, withhold="*.log")
    benchseal.seal(run, tmp_path / "bag", key=KEY, withhold=holding_a_key(run) - {"record.json"})
    assert holding_a_key(tmp_path / "bag/data") == {"record.json"}


def test_an_anchors_log_is_withheld_for_a_private_key_but_not_for_a_made_up_api_key(tmp_path):
    write_task(tmp_path / "tree/anchors", "private", "cat id")
    write_task(tmp_path / "tree/anchors", "api", f"echo OPENAI_API_KEY=sk-{'x7' * 24}")
    (tmp_path / "tree/id").write_text(MADE_UP)
    cli("run", "anchors", "--out", tmp_path / "run", *sets("anchors.dir=anchors"), cwd=tmp_path / "tree")
    said = refusal(tmp_path / "run")
    assert (said.count("holds a private key"), "--withhold" in said) == (1, True)
    benchseal.seal(tmp_path / "run", tmp_path / "bag", key=KEY, withhold="private*/*.log")
    assert any("sk-x7x7" in log.read_text() for log in (tmp_path / "bag").rglob("*.log"))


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
        assert "id_ed25519: holds a private key\nRemove or --withhold" in refusal(ipo_run)
    finally:
        stray.unlink()


@given(st.sampled_from([b"\n", b"\\n", b"\r\n", b"\\\\n"]), st.integers(0, 500))
def test_the_signing_key_is_known_in_openssh_form_too(line_end, cut):
    def found(key):
        text = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).replace(b"\n", line_end)
        return LeakFinder(KEY).leak([MADE_UP.encode() + bytes(CHUNK) + text[:cut], text[cut:]])

    assert (found(KEY), found(OTHER_KEY)) == ("the private key that signs this bundle", SOME_KEY)


@given(st.lists(st.sampled_from(["/home/me", "~", "/", " ", "hunter2-hunter2", "OPENAI_API_KEY", "\ud800"])))
@example(["/home/me", "/home/me"])
@example(["OPENAI_API_KEY"])
def test_a_redacted_reply_stays_as_it_is_and_passes_the_seal(parts):
    variables = {"HOME": "/home/me", "MY_TOKEN": "hunter2-hunter2", "OPENAI_API_KEY": "OPENAI_API_KEY"}
    with mock.patch.dict(os.environ, variables):
        once = Redactor().text("".join(parts))
        assert Redactor().text(once) == once
        assert LeakFinder(KEY).leak([once.encode()]) is None
