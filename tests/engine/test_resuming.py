import errno
import json
import signal

import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal_runners.engine import run_writer
from tests.cli import benchseal


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM], ids=lambda one: one.name)
def test_an_ended_run_resumes_without_repeating_or_losing_a_finished_unit(project, ending):
    with project.held_in_the_second_task() as process:
        process.send_signal(ending)
        said = process.communicate()[1].decode()
    if ending != signal.SIGKILL:
        assert (process.returncode, "--resume" in said) == (130, True)
    finished = project.records
    assert len(finished) == 1
    assert verify(project.run).runners["anchors"].status == "incomplete"
    project.go("--resume", "--jobs", "2")
    assert sorted(project.starts) == list("abbc")
    assert finished.items() < project.records.items()
    assert (project.summary["status"], project.summary["passed"]) == ("complete", 3)
    assert [deviation["code"] for deviation in project.summary["deviations"]] == ["resumed", "restarted"]
    events = map(json.loads, (project.run / "anchors/journal.jsonl").read_text().splitlines())
    assert [event["conditions"]["jobs"] for event in events if event["event"] == "opened"] == ["1", "2"]
    assert verify(project.run).verdict == "unsealed"


def test_a_live_run_is_neither_written_by_a_second_process_nor_sealed(project, tmp_path):
    benchseal("keygen", key := tmp_path / "key")
    with project.held_in_the_second_task():
        assert "Another process is working" in project.go("--resume", expect=2).stderr
        assert (
            "live run"
            in benchseal("seal", project.run, "--key", key, "-o", tmp_path / "b.zip", expect=2).stderr
        )
    assert project.starts == "ab"
    benchseal("seal", project.run, "--key", key, "-o", tmp_path / "b.zip")


def test_a_result_is_never_overwritten(project):
    project.go()
    before = project.records
    assert "never overwritten" in project.go(expect=2).stderr
    project.go("--resume")
    assert (project.records, project.starts, project.summary["deviations"]) == (before, "abc", [])


def test_resuming_with_other_settings_or_inputs_names_the_difference(project):
    project.go()
    assert (
        "anchors.repeats changed from 1 to 2"
        in project.go("--resume", "--set", "anchors.repeats=2", expect=2).stderr
    )
    (project.tree / "anchors/c/hint.txt").touch()
    assert "inputs.c changed from" in project.go("--resume", expect=2).stderr
    assert project.summary["status"] == "complete"


@pytest.mark.parametrize("options", [(), ("--resume",)])
def test_a_runner_that_finished_no_unit_starts_again_under_new_settings(project, options):
    with project.held_in_the_second_task("--set", "anchors.tasks=b"):
        pass
    assert not project.records
    assert "starts again under the new settings" in project.go(*options).stderr
    assert (project.summary["passed"], project.summary["deviations"]) == (3, [])
    found = verify(project.run)
    assert (found.verdict, found.warnings) == ("unsealed", ())
    (earlier,) = project.run.glob(".work/anchors.earlier-*/plan.json")
    assert json.loads(earlier.read_bytes())["units"] == ["b/1"]


def test_a_runner_that_finished_no_unit_goes_on_without_resume_and_keeps_its_journal(project):
    with project.held_in_the_second_task("--set", "anchors.tasks=b"):
        pass
    project.go("--set", "anchors.tasks=b")
    assert [deviation["code"] for deviation in project.summary["deviations"]] == ["resumed", "restarted"]


def test_a_refusal_to_resume_does_not_advise_resuming(project):
    project.go()
    assert "--resume" not in project.go("--resume", "--set", "anchors.repeats=2", expect=2).stderr


def test_a_damaged_run_is_not_resumed(project):
    project.go()
    next(project.run.glob("anchors/units/a-*/check.log")).write_text("edited")
    assert "check.log: does not have the hash" in project.go("--resume", expect=1).stderr


@pytest.mark.parametrize("name", ["thesis.tex", "anchors/summary.json"])
def test_a_folder_of_other_files_is_left_alone(project, name):
    (project.run / name).parent.mkdir(parents=True)
    (project.run / name).write_text("mine")
    assert "holds other files" in project.go(expect=2).stderr
    assert [path.read_text() for path in project.run.rglob("*") if path.is_file()] == ["mine"]


def test_a_full_disk_loses_no_finished_unit(project, monkeypatch, capsys):
    write = run_writer.write_durably

    def fill_up(path, data):
        if "b" in project.starts:
            write(path, data[:5])
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    with monkeypatch.context() as patch:
        patch.chdir(project.tree)
        patch.setattr(run_writer, "write_durably", fill_up)
        assert invoke(list(map(str, project.arguments))) == 2
    assert "Free some disk space" in capsys.readouterr().err
    with (project.run / "anchors/journal.jsonl").open("a") as journal:
        journal.write('{"event": "clo')
    assert len(project.records) == 1
    project.go("--resume")
    assert (project.starts, project.summary["passed"]) == ("abbc", 3)
    assert verify(project.run).verdict == "unsealed"
