"""`course.seal_source`: what the bundle holds, and what stops it."""

import json
import tarfile

import pytest

from benchseal import verify
from benchseal_runners.course.sealed_source import MAX_BYTES
from tests.course.small_run import commit, one_script, run_course, write_files
from tests.forgery import edit_json

SEAL = "course.seal_source=true"


def sealed_names(run):
    with tarfile.open(run / "course/inputs/source.tar") as archive:
        return archive.getnames()


@pytest.mark.parametrize("is_repository", [True, False])
def test_it_holds_what_git_tracks_or_does_not_ignore(tmp_path, is_repository):
    course = one_script(tmp_path / "c", "open('m.pt', 'w').write('x')", 'artifacts = "m.pt"', uv_lock="")
    write_files(course, {".gitignore": "data/\nuv.lock", "lib/model.py": "", "data/big.bin": ""})
    if is_repository:
        commit(course)
    write_files(
        course, {"new.txt": "", "env/pyvenv.cfg": "", "lib/__pycache__/model.pyc": "", "../private": "x"}
    )
    (course / "link").symlink_to("../private")
    _, said = run_course(course, out=course / "first")
    assert "checkout" in said
    run, said = run_course(course, SEAL, out=course / "second")
    assert sealed_names(run) == [".gitignore", "course.toml", "lib/model.py", "new.txt", "t.py", "uv.lock"]
    assert "checkout" not in said
    assert "links: link" in said


def test_a_course_in_a_subfolder_takes_its_library_and_lock_but_no_more(tmp_path):
    write_files(tmp_path / "repo", {"uv.lock": "", "pyproject.toml": "", "lib/model.py": "", "paper.tex": ""})
    course = one_script(tmp_path / "repo/runs", "", 'sources = "../lib/*.py"')
    commit(course.parent)
    run, _ = run_course(course, SEAL, out=tmp_path / "run")
    assert sealed_names(run) == ["lib/model.py", "pyproject.toml", "runs/course.toml", "runs/t.py", "uv.lock"]
    sealed = json.loads((run / "course/plan.json").read_bytes())["spec"]["sealed"]
    assert (sealed["course_file"], sealed["lock"]) == ("runs/course.toml", "uv.lock")


@pytest.mark.parametrize("name", ["settings.py", ".env", "big.bin"])
def test_a_secret_or_too_much_stops_it_before_anything_runs(tmp_path, name):
    key = "hf_" + "QwErTyUiOpAsDfGhJkLzXcVbNmPoIuYtRe"
    course = one_script(tmp_path / "c", "open('ran', 'w')")
    with (course / name).open("w") as file:
        file.write(f"TOKEN = '{key}'" if name == "settings.py" else "A=1")
        if name == "big.bin":
            file.truncate(MAX_BYTES)
    _, said = run_course(course, SEAL, expect=2)
    assert name in said
    assert key not in said
    assert not (course / "ran").exists()


def test_a_resume_ignores_what_the_scripts_wrote_but_not_an_edit(tmp_path):
    rules = 'command = "{python} {script} {seed} weights.bin"\nseeds = [1, 2]'
    course = one_script(tmp_path / "c", "open('weights.bin', 'w')", rules, api_key_yaml="lr: 1")
    run, _ = run_course(course, SEAL)
    record = next(run.glob("course/units/*/record.json"))
    record.parent.rename(tmp_path / "unfinished")
    (course / "api.key.yaml").write_text("lr: 2")
    assert "api.key.yaml" in run_course(course, SEAL, resume=True, expect=2)[1]
    (course / "api.key.yaml").write_text("lr: 1")
    run_course(course, SEAL, resume=True)
    assert sealed_names(run) == ["api.key.yaml", "course.toml", "t.py"]


def test_an_older_protocol_has_none_of_the_new_fields(tmp_path):
    run, _ = run_course(one_script(tmp_path / "c", ""), SEAL)
    edit_json(run / "course/plan.json", lambda plan: plan.update(protocol="course-v2"))
    places = {
        problem.place.split("/")[-1] for problem in verify(run).problems if problem.code == "contradiction"
    }
    assert places == {"plan.json", "record.json"}
