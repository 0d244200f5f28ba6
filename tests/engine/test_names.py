import json

import pytest

from benchseal import verify


def manifest(project):
    return json.loads((project.run / "run.json").read_bytes())


def test_a_run_without_a_name_stores_none(project):
    project.go()
    assert manifest(project).keys() == {"format", "created", "runners"}
    assert manifest(project)["format"] == 2


def test_a_name_makes_format_2_outlasts_a_resume_and_can_be_corrected(project):
    project.go("--name", 'Größe "7" = 1')
    assert (manifest(project)["format"], manifest(project)["name"]) == (2, 'Größe "7" = 1')
    project.go("--resume")
    assert manifest(project)["name"] == 'Größe "7" = 1'
    project.go("--resume", "--set", "name=2027")
    assert manifest(project)["name"] == "2027"
    assert verify(project.run).verdict == "unsealed"

    (project.run / "run.json").write_text(json.dumps(manifest(project) | {"format": 1}))
    assert "format 1 has no name" in verify(project.run).problems[0].message


@pytest.mark.parametrize("name", ["", " ", "two\nlines", "end\n", "\x1b[2J", "x" * 65])
def test_a_name_that_is_not_one_short_line_is_refused_before_anything_runs(project, name):
    said = project.go("--name", name, expect=2).stderr
    assert "one line of up to 64 characters" in said
    assert not project.run.exists()
