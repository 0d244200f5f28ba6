import getpass
import hashlib
import json
import os
import platform
import re
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from benchseal.sealing.redaction import Redactor
from benchseal.secrets.known import secrets_in
from benchseal_runners.host import provenance
from benchseal_runners.host.quotas import cores
from tests.anchors.small_run import write_task
from tests.engine.conftest import project  # noqa: F401
from tests.gpus import pretend_gpus


def git(folder, *arguments):
    identity = ("-c", "user.name=x", "-c", "user.email=x@example.invalid", "-c", "commit.gpgsign=false")
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def process_of(run):
    (path,) = run.glob("processes/*")
    return json.loads(path.read_bytes())


def test_a_run_names_its_machine_code_and_repository(project):
    (project.tree / "prompt").write_text("one\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(project.tree, *arguments)
    (project.tree / "prompt").write_text("two\n")
    project.go()
    process = process_of(project.run)
    commit, tree = git(project.tree, "rev-parse", "HEAD", "HEAD^{tree}").decode().split()
    diff = hashlib.sha256(git(project.tree, "diff", "HEAD", "--binary")).hexdigest()
    assert process["repository"] == {"commit": commit, "tree": tree, "diff_sha256": diff, "dirty": True}
    assert process["python"] == platform.python_version()
    assert process["machine"]["cores"] == cores()
    assert {"benchseal", "msgspec"} < process["packages"].keys()


def test_no_record_holds_a_secret_a_name_or_a_home_path(project, tmp_path):
    write_task(project.tree / "anchors", "tell", "echo $HOME/notes $SERVICE_TOKEN")
    home, secret = tmp_path / "home-of-someone", "do-not-publish-this-value"
    project.go(env=os.environ | {"HOME": str(home), "SERVICE_TOKEN": secret})
    assert next(project.run.glob("*/units/tell-*/command.log")).read_text() == "~/notes [SERVICE_TOKEN]\n"
    everything = "".join(path.read_text() for path in project.run.rglob("*") if path.is_file())
    assert str(home) not in everything
    assert secret not in everything
    process = process_of(project.run)
    assert process["repository"] is None
    words = re.findall(r'"([^"]*)"', json.dumps(process | {"packages": {}}))
    assert {getpass.getuser(), platform.node()}.isdisjoint(words)


def test_the_gpus_are_those_that_the_driver_lists(monkeypatch):
    pretend_gpus(monkeypatch, ("Card A", 81559, 0, 0), ("Card B", None, None, None))
    gpus = provenance.this_machine.__wrapped__().gpus
    assert [(gpu.name, gpu.memory_mib, gpu.driver) for gpu in gpus] == [
        ("Card A", 81559, "580.1"),
        ("Card B", None, "580.1"),
    ]


def test_which_variables_look_secret():
    names = [
        "OPENAI_API_KEY",
        "HF_TOKEN",
        "db_password",
        "TOKENIZERS_PARALLELISM",
        "KEY_FILE",
        "MONKEY",
        "MINE",
    ]
    found = secrets_in(dict.fromkeys(names, "x" * 12) | {"SHORT_KEY": "sk-local"}, also=["MINE"])
    assert list(found) == ["OPENAI_API_KEY", "HF_TOKEN", "db_password", "MINE"]


def test_only_the_home_folder_itself_is_replaced(monkeypatch):
    monkeypatch.setenv("HOME", "/srv/al")
    assert Redactor().text("/srv/al/x '/srv/al' /srv/alice /mnt/srv/al") == "~/x '~' /srv/alice /mnt/srv/al"


@given(st.lists(st.text() | st.just("a-long-secret-value")).map("".join))
def test_redacted_text_holds_no_secret_and_can_be_stored(monkeypatch, text):
    monkeypatch.setenv("A_SECRET", "a-long-secret-value")
    assert b"a-long-secret-value" not in Redactor().text(f"{text}\ud800").encode()
