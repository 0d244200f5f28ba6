import json
from pathlib import Path

import pytest

from tests.cli import benchseal
from tests.course.small_run import TRAIN, chosen, write_course
from tests.forgery import OTHER_PUBLIC, PUBLIC, edit_json, sign
from tests.runs import shared_run


def gate(course, *options, expect=0):
    return benchseal("gate", *chosen(course), *options, cwd=course, expect=expect)


def reported(course, *settings):
    benchseal("run", "course", "--out", run := course.parent / "run", *chosen(course, *settings))
    return "--report", sign(run, course.parent / "b.zip"), "--key", PUBLIC


@pytest.fixture
def course(tmp_path):
    return write_course(tmp_path / "course", one=TRAIN, two=TRAIN)


def test_the_projects_own_lessons_pass():
    assert "7 lessons, 0 problems" in benchseal("gate", cwd=Path(__file__).parents[3]).stdout


def test_files_are_missing_then_fresh_then_stale(course):
    assert "evidence/profiles.json:1: is missing" in gate(course, expect=1).stdout
    gate(course, "--write")
    assert {path.name for path in course.glob("evidence/*")} == {"lesson-evidence.json", "profiles.json"}
    profiles = course / "evidence/profiles.json"
    profiles.write_text(json.dumps(json.loads(profiles.read_bytes()), indent=8), "utf-8-sig", newline="\r\n")
    assert "nothing here shows that the lessons have run" in gate(course).stdout
    (course / "one/helper.py").write_text("pass")
    assert "is stale" in gate(course, expect=1).stdout


def test_wording_that_needs_review_fails_with_file_and_line(course):
    (course / "two/README.md").write_text("# Two\n\nIt reaches 99% accuracy.\n")
    gate(course, "--write")
    assert "two/README.md:3: needs review" in gate(course, expect=1).stdout
    lessons = json.loads((course / "evidence/lesson-evidence.json").read_bytes())["lessons"]
    assert [lesson["claim_allowed"] for lesson in lessons.values()] == ["executed", "none"]


def test_an_attestation_is_current_until_the_source_changes(course):
    gate(course, "--write", *reported(course))
    assert json.loads(gate(course, "--json").stdout)["attestation"] == "current"
    (course / "two/train.py").write_text("pass")
    gate(course, "--write")
    found = json.loads(gate(course, "--json").stdout)
    assert (found["attestation"], found["changed_lessons"]) == ("historical", ["two/train.py"])


def test_an_edited_attestation_fails_with_or_without_the_report(course):
    gate(course, "--write", *(report := reported(course)))
    edit_json(course / "evidence/runtime-attestation.json", lambda it: it["attested"].update(hardware="H100"))
    assert "was edited" in gate(course, expect=1).stdout
    assert "was edited" in gate(course, "--write", expect=1).stdout
    assert "is not what this report gives" in gate(course, *report, expect=1).stdout


def test_only_a_whole_trusted_sealed_run_of_these_lessons_is_attested(course):
    _, bundle, *key = reported(course, "course.lessons=one")
    other = sign(shared_run("mnist"), course.parent / "other.zip")
    for options, code, said in [
        ((bundle, *key), 1, "has earned only smoke"),
        ((bundle,), 2, "No key was given"),
        ((bundle, "--key", OTHER_PUBLIC), 1, "sign"),
        ((course.parent / "run", *key), 2, "is not sealed"),
        ((other, *key), 1, "is a run of mnist-real-v1"),
    ]:
        assert said in gate(course, "--write", "--report", *options, expect=code).stderr
    assert not (course / "evidence/runtime-attestation.json").exists()


def test_every_readme_is_read_or_listed(course):
    boast = "All examples reach 99.9% accuracy, beating the paper"
    for name in ("README.md", ".github/readme.rst", "node_modules/x/README.md", "vendor/README.md"):
        (course / name).parent.mkdir(parents=True, exist_ok=True)
        (course / name).write_text(boast)
    (course / "README.fr.md").write_bytes("précis".encode("latin-1"))
    (course / "course.toml").write_text('skip_readmes = "vendor"\n' + (course / "course.toml").read_text())
    gate(course, "--write")
    found = json.loads(gate(course, "--json", expect=1).stdout)
    assert {(one["file"], one["code"]) for one in found["problems"]} == {
        ("README.md", "wording"),
        (".github/readme.rst", "wording"),
        ("README.fr.md", "unread"),
    }
    assert [one["file"] for one in found["unread"]] == ["node_modules/", "vendor/README.md"]


def test_a_waiver_follows_its_line_and_ends_with_its_text(course):
    readme = course / "two/README.md"
    readme.write_text("The paper reports 99% accuracy.\n")
    assert "needs no review" in gate(course, "--waive", "two/README.md:2", "--reason", "x", expect=2).stderr
    gate(course, "--waive", "two/README.md:1", "--reason", "It quotes the paper.")
    readme.write_text("# Two\n\nThe paper reports 99% accuracy.\n")
    assert "with 1 waived line" in gate(course).stdout
    assert '"wording": "reviewed"' in (course / "evidence/lesson-evidence.json").read_text()
    readme.write_text("# Two\n\nWe reach 99% accuracy.\n")
    said = gate(course, expect=1).stdout
    assert "two/README.md:3: needs review" in said
    assert "has lapsed" in said
