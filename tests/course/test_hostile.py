"""A course's bundle is a stranger's input: without `--yes` nothing runs, and nothing leaves the output."""

import io
import json
import shutil
import subprocess
import tarfile

import pytest
from hypothesis import HealthCheck, event, example, given, settings
from hypothesis import strategies as st

from benchseal.cli import invoke
from benchseal.format.records import encode, sha256
from tests.course.small_run import one_script, run_course
from tests.forgery import PUBLIC, edit_result, rederive, sign

HERE = "HERE"
"""Stands for the absolute path of the example's own folder."""
PARTS = [
    "..",
    "../../../../..",
    ".",
    "",
    ".git",
    ".GIT",
    "config",
    "a",
    "A",
    "t.py",
    "~",
    "a\\b",
    "x" * 300,
    "é",
]
NAMES = st.lists(st.sampled_from(PARTS), min_size=1, max_size=3).map("/".join) | st.sampled_from(
    [f"{HERE}/victim", "../../../../victim", "a", "a/b", "uv.lock", "sitecustomize.py"]
)
KINDS = [tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.DIRTYPE, tarfile.FIFOTYPE]
MEMBERS = st.lists(st.tuples(NAMES, st.just(tarfile.REGTYPE) | st.sampled_from(KINDS), NAMES), max_size=2)
WORDS = st.sampled_from(
    ["touch", f"{HERE}/ran", f"$(touch {HERE}/ran)", "\x1b[2J", "a\nb", "{nope}", "{out}", "{"]
)


def rarely(values):
    return st.sampled_from([st.none(), st.none(), st.none(), values]).flatmap(lambda chosen: chosen)


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return run_course(one_script(tmp_path_factory.mktemp("honest") / "c", ""), "course.seal_source=true")[0]


def archive_of(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, kind, target in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, target, 0o4777
            member.size = int(kind == tarfile.REGTYPE)
            archive.addfile(member, io.BytesIO(b"x"))
    return buffer.getvalue()


def contents(folder, but):
    paths = (path for path in folder.rglob("*") if not path.is_relative_to(but))
    return {path: path.is_file() and path.read_bytes() for path in paths}


@settings(max_examples=120, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(MEMBERS, st.lists(WORDS, max_size=3), rarely(NAMES), rarely(NAMES), rarely(st.integers(0, 2000)))
@example([], ["touch", f"{HERE}/ran"], None, None, None)
@example([("a", tarfile.SYMTYPE, HERE), ("a/victim", tarfile.REGTYPE, "")], [], None, None, None)
@example([("../../../../victim", tarfile.REGTYPE, "")], [], None, None, None)
def test_without_yes(honest, tmp_path_factory, monkeypatch, capsys, members, command, lock, data, cut):
    folder = tmp_path_factory.mktemp("hostile")

    def placed(text):
        return text and text.replace(HERE, str(folder))

    command, lock, data = list(map(placed, command)), placed(lock), placed(data)
    members = [(placed(name), kind, placed(target)) for name, kind, target in members]
    members += [(name, tarfile.REGTYPE, "") for name in ("course.toml", "t.py")]
    archive = archive_of(members)[:cut]
    pinned = {} if data is None else {data: sha256(b"mine")}

    run = shutil.copytree(honest, folder / "run")
    (run / "course/inputs/source.tar").write_bytes(archive)
    plan = json.loads((run / "course/plan.json").read_bytes())
    plan["carried"]["source.tar"] = sha256(archive)
    plan["spec"]["sealed"].update(lock=lock, files={name: sha256(b"x") for name, _, _ in members})
    plan["spec"]["lessons"]["t.py"].update(command=command, data_sha256=pinned)
    (run / "course/plan.json").write_bytes(encode(plan))
    edit_result(run, "course", "t.py/41", lambda result: result.update(data_sha256=pinned))
    rederive(run)
    bundle, out = sign(run, folder / "bundle.zip"), folder / "out"
    (folder / "victim").write_text("mine")

    before, started = contents(folder, but=out), []
    with monkeypatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(subprocess, "Popen", lambda *arguments, **_: started.append(arguments))
        code = invoke(["reproduce", str(bundle), "--key", PUBLIC, "--out", str(out)])
    said = "".join(capsys.readouterr())
    assert (code, started) == (2, []), said
    assert "Traceback" not in said
    assert "\x1b" not in said
    assert contents(folder, but=out) == before
    unpacked = [path for path in out.rglob("*") if not path.is_dir() or path.is_symlink()]
    assert all(path.is_file() and not path.is_symlink() and ".git" not in path.parts for path in unpacked)
    assert not any(path.stat().st_mode & 0o4111 for path in unpacked)
    event(f"unpacked: {bool(unpacked)}")
    if len(members) == 2 and (lock, data, cut) == (None, None, None):
        assert len(unpacked) == 2
