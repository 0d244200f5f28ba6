"""`reproduce` runs a course again, from its sealed source or from a checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from benchseal.format.records import sha256
from tests.cli import benchseal, sets
from tests.course.small_run import ablation, commit, one_script, records_of, run_course, write_files
from tests.forgery import PUBLIC, sign

SEAL = "course.seal_source=true"
OWN_PYTHON = f"course.interpreter={sys.executable}"


def published(course, *settings, **options):
    reader = course.parent / "reader"
    reader.mkdir()
    sign(run_course(course, *settings, **options)[0], reader / "bundle.zip")
    return reader


def reproduce(reader, *settings, yes=True, expect=0, out="again", **variables):
    line = ("reproduce", "bundle.zip", "--key", PUBLIC, "--out", out, "--json", *["--yes"] * yes)
    environment = {**os.environ, "XDG_CONFIG_HOME": str(reader.parent / "config"), **variables}
    done = benchseal(*line, *sets("course.device=cpu", *settings), cwd=reader, expect=expect, env=environment)
    return json.loads(done.stdout)["runners"]["course"], done.stderr


def wheel(folder, version):
    info = f"tiny-{version}.dist-info"
    files = {
        "tiny.py": f"VERSION = {version}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"tiny-{version}-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
        archive.writestr(f"{info}/RECORD", "".join(f"{name},,\n" for name in (*files, f"{info}/RECORD")))


@pytest.mark.parametrize("has_lock", [False, True])
def test_it_needs_nothing_but_the_zip_the_key_and_the_data(tmp_path, has_lock):
    offline = {
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(tmp_path / "wheels"),
        "UV_CACHE_DIR": str(tmp_path / "uv"),
    }
    rules = f"""interpreter = ".venv/bin/python"
command = "./go.sh"
metrics.loss.printed = "loss"
data_sha256."../data/x.txt" = "{sha256(b"0.25")}"
"""
    source = "import tiny\nprint('loss', tiny.VERSION + float(open('../data/x.txt').read()))"
    course = one_script(tmp_path / "c", source, rules, go_sh="#!/bin/sh\npython t.py")
    (course / "go.sh").chmod(0o755)
    write_files(tmp_path, {"data/x.txt": "0.25"})
    wheel(tmp_path / "wheels", 1)
    steps = [["venv", "--python", sys.executable, ".venv"], ["pip", "install", "--python", ".venv", "tiny"]]
    if has_lock:
        project = '[project]\nname = "c"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["tiny"]'
        write_files(course, {"pyproject.toml": project})
        steps.append(["lock"])
    for step in steps:
        subprocess.run([find_uv_bin(), "-q", *step], cwd=course, env=os.environ | offline, check=True)
    reader = published(course, SEAL)
    shutil.rmtree(course)
    wheel(tmp_path / "wheels", 2)

    judgement, said = reproduce(reader, yes=False, expect=2, **offline)
    assert judgement["verdict"] == "not judged"
    assert "./go.sh" in said
    assert ("uv.lock" in said) == has_lock
    assert [path.read_text() for path in reader.rglob("t.py")] == [source]
    assert not list(reader.rglob("pyvenv.cfg"))

    write_files(reader, {"other/x.txt": "0.5"})
    assert "x.txt" in reproduce(reader, expect=2, **offline)[0]["cause"]
    write_files(reader, {"downloads/x.txt": "0.25"})
    assert reproduce(reader, **offline)[0]["verdict"] == "identical"
    assert records_of(reader / "again/run")[0]["result"]["attempts"][0]["software"]["packages"]["tiny"] == "1"


@pytest.mark.parametrize(
    ("rules", "shift", "verdict", "expect"),
    [
        ("", 0.01, "reproduced", 0),
        ("", 0.1, "differs", 1),
        ("metrics.acc.tolerance = 0.2", 0.1, "reproduced", 0),
        ("metrics.acc.tolerance = 0.001", 0.01, "differs", 1),
    ],
)
def test_its_tolerance_decides_or_else_the_spread_of_its_seeds(tmp_path, rules, shift, verdict, expect):
    reader = published(ablation(tmp_path / "c", rules), SEAL, "course.lessons=full")
    assert reproduce(reader, OWN_PYTHON, expect=expect, SHIFT=str(shift))[0]["verdict"] == verdict


def test_one_seed_without_a_tolerance_cannot_tell(tmp_path):
    reader = published(ablation(tmp_path / "c"), SEAL, "course.seeds=[2]")
    assert reproduce(reader, OWN_PYTHON, expect=2, SHIFT="0.001")[0]["verdict"] == "not judged"


@pytest.mark.parametrize("sealing", [[], [SEAL]])
def test_a_checkout_must_be_the_source_that_ran(tmp_path, sealing):
    course = ablation(tmp_path / "c")
    revision = commit(course)
    reader = published(course, "course.seeds=[1]", *sealing)
    if not sealing:
        assert revision in reproduce(reader, expect=2)[0]["cause"]
    for name, old, new in [("full.json", "0.9", "0.8"), ("course.toml", "{seed}", "{seed} --lr 3")]:
        text = (course / name).read_text()
        (course / name).write_text(text.replace(old, new))
        cause = reproduce(reader, f"course.dir={course}", expect=2)[0]["cause"]
        assert name in cause
        assert "train.py," not in cause
        (course / name).write_bytes(text.replace("\n", "\r\n").encode())
    assert not (reader / "again/run").exists()
    assert reproduce(reader, f"course.dir={course}", OWN_PYTHON)[0]["verdict"] == "identical"


def test_a_course_of_the_first_release_is_reproduced_from_a_checkout(tmp_path):
    frozen = Path(__file__).parents[1] / "frozen/v1"
    course = shutil.copytree(frozen / "project/course", tmp_path / "course")
    line = ("reproduce", frozen / "course.zip", "--key", frozen / "signer.pub", "--yes", "--json")
    chosen = sets(f"course.dir={course}", "course.device=cpu", OWN_PYTHON)
    environment = {**os.environ, "XDG_CONFIG_HOME": str(tmp_path)}
    done = benchseal(*line, *chosen, "--out", tmp_path / "again", env=environment)
    assert json.loads(done.stdout)["runners"]["mnist"]["verdict"] == "identical"


def test_the_output_may_lie_outside_the_current_folder(tmp_path):
    reader = published(one_script(tmp_path / "c", "print('loss 1')", 'metrics.loss.printed = "loss"'), SEAL)
    assert reproduce(reader, OWN_PYTHON, out="../again")[0]["verdict"] == "identical"
