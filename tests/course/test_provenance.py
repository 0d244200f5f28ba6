"""The records say what really ran: which packages, which commit and which files."""

import venv

import pytest

from benchseal.format.records import sha256
from benchseal_runners.course.declaration import load_course
from tests.course.small_run import commit, one_script, records_of, run_course, write_files


@pytest.mark.parametrize("command", ["{python} {script}", "python {script}", "{python} -I {script}"])
def test_the_packages_are_those_of_the_courses_interpreter(tmp_path, command):
    course = one_script(
        tmp_path / "c", "import used", f'interpreter = ".venv/bin/python"\ncommand = "{command}"'
    )
    venv.create(course / ".venv", symlinks=True)
    write_files(
        next(course.glob(".venv/lib/*/site-packages")),
        {
            "used.py": "",
            "My_Lib-1.5.dist-info/METADATA": "Name: My_Lib\nVersion: 1.5\n",
            "My_Lib-1.5.dist-info/RECORD": "used.py,,\n",
            "own-2.dist-info/METADATA": "Name: own\nVersion: 2\n",
            "own-2.dist-info/direct_url.json": "{}",
        },
    )
    assert records_of(run_course(course)[0])[0]["result"]["attempts"][0]["software"] == {
        "packages": {"my-lib": "1.5", "own": "2"},
        "imported": ["my-lib", "own"] if "-I" in command else ["my-lib"],
        "local": ["own"],
    }


def test_the_commit_is_the_courses_own(tmp_path):
    commit(write_files(tmp_path, {".gitignore": "*\n!.gitignore"}))
    course = one_script(tmp_path / "c", "pass")

    def recorded(out):
        run, _ = run_course(course, out=course / out, cwd=tmp_path)
        state = records_of(run)[0]["result"].get("repository")
        return state and (state["commit"], state["dirty"])

    own = commit(course)
    assert recorded("first") == (own, False)
    (course / "t.py").write_text("pass # changed")
    assert recorded("second") == (own, True)
    (course / ".git").rename(tmp_path / "aside")
    assert recorded("third") is None


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("{python} {script} --config conf/a.yaml", ["conf/a.yaml"]),
        ("{python} {script} --config=./conf/a.yaml,conf/1.yaml", ["conf/1.yaml", "conf/a.yaml"]),
        ("{python} {script} conf/{seed}.yaml", ["conf/1.yaml"]),
        ("{python} -m lib.train", ["lib/model.py", "lib/train.py"]),
        ("sh -c '{python} lib/train.py {out} > notes.txt'", ["lib/model.py", "lib/train.py"]),
        ("{python} {script} --log notes.txt --save-path=notes.txt model.pt data.csv ../outside", []),
    ],
)
def test_the_files_that_a_command_names_are_in_the_source_hash(tmp_path, command, named):
    rules = f'command = "{command}"\nseeds = 1\nartifacts = "*.pt"\ndata_sha256."data.csv" = "{sha256(b"")}"'
    files = [
        "conf/a.yaml",
        "conf/1.yaml",
        "lib/train.py",
        "lib/model.py",
        "notes.txt",
        "model.pt",
        "data.csv",
    ]
    course = write_files(one_script(tmp_path / "c", "", rules), dict.fromkeys([*files, "../outside"], ""))
    assert list(load_course(str(course)).files) == [*named, "t.py"]


@pytest.mark.parametrize("edited", ["t.py", "conf.yaml", "data.csv"])
def test_an_input_that_changes_during_the_last_run_stops_it(tmp_path, edited):
    rules = f'command = "{{python}} {{script}} conf.yaml"\ndata_sha256."data.csv" = "{sha256(b"")}"'
    course = one_script(tmp_path / "c", f"open('{edited}', 'a').write('#')", rules, conf_yaml="", data_csv="")
    run, said = run_course(course, expect=2)
    assert edited in said
    assert not records_of(run)
