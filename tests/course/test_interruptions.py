"""An interruption loses nothing, and is no verdict on the script."""

import os
import pty
import signal
import subprocess

import psutil
import pytest

from benchseal import verify
from benchseal.format.records import sha256
from tests.cli import BENCHSEAL
from tests.course.small_run import chosen, one_script, records_of, run_course, summary_of
from tests.waiting import until

SAVES_WHEN_TOLD = """\
import pathlib, signal, sys, time
out, previous = map(pathlib.Path, sys.argv[1:])
def save(*_):
    time.sleep(0.3)
    (out / "model.ckpt").write_text("90")
    print("saved")
    sys.exit()
if (previous / "model.ckpt").exists():
    (out / "model.ckpt").write_text("100")
    print("began at", (previous / "model.ckpt").read_text())
else:
    signal.signal(signal.SIGTERM, save)
    print("epoch 90")
    pathlib.Path("began").touch()
    time.sleep(600)
"""
RULES = """\
command = "{python} {script} {out} {previous}"
artifacts = "{out}/model.ckpt"
metrics.start.printed = "began at"
"""


def started(course, **options):
    line = (*BENCHSEAL, "run", "course", "--out", course.parent / "run", *chosen(course, "jobs=1"))
    process = subprocess.Popen(line, **{"stderr": subprocess.DEVNULL, **options})
    until((course / "began").exists)
    return process


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL", "only its children"])
def test_a_script_saves_and_goes_on_from_there(tmp_path, stop):
    course = one_script(tmp_path / "c", SAVES_WHEN_TOLD, RULES)
    process = started(course)
    family = psutil.Process(process.pid).children(recursive=True)
    until(lambda: b"epoch 90" in next(tmp_path.glob("run/course.artifacts/*/try-1.log")).read_bytes())
    if stop.startswith("SIG"):
        process.send_signal(getattr(signal, stop))
    else:
        family[0].terminate()
    assert process.wait() not in (0, 1)
    until(lambda: [path for path in tmp_path.glob("run/course.artifacts/*/try-1/*") if path.stat().st_size])
    assert not records_of(tmp_path / "run")

    run, said = run_course(course, resume=True)
    (record,) = records_of(run)
    result = record["result"]
    assert (result["interrupted"], len(result["attempts"])) == (1, 1)
    assert result["previous"] == {"model.ckpt": {"sha256": sha256(b"90"), "size": 2}}
    log = next(run.glob("course/units/*/interrupted-1.log")).read_text()
    assert log == "epoch 90\n" + "saved\n" * (stop != "SIGKILL")
    assert summary_of(run)["results"][0]["metrics"] == {"start": 90}
    assert "continued" in [deviation["code"] for deviation in summary_of(run)["deviations"]]
    assert sorted(path.read_text() for path in run.glob("course.artifacts/*/*/model.ckpt")) == ["100", "90"]
    assert str(run / "course.artifacts") in said
    report = verify(run)
    assert not report.problems
    assert not report.warnings


def test_a_changed_script_does_not_go_on_from_the_old_ones_files(tmp_path):
    course = one_script(tmp_path / "c", SAVES_WHEN_TOLD, RULES)
    process = started(course)
    process.terminate()
    process.wait()
    (course / "t.py").write_text("import os, sys\nprint('began at', len(os.listdir(sys.argv[2])))")
    run, _ = run_course(course, resume=True, expect=1)
    assert summary_of(run)["results"][0]["metrics"] == {"start": 0}
    assert list(run.glob("course.artifacts/*/try-1/model.ckpt"))


def test_a_failure_before_an_interruption_stays_on_the_record(tmp_path):
    source = """import os, sys, time
if not os.path.exists('failed'):
    os.mkdir('failed'); sys.exit(3)
if not os.path.exists('began'):
    os.mkdir('began'); time.sleep(600)
"""
    course = one_script(tmp_path / "c", source, "retries = 1")
    process = started(course)
    process.terminate()
    process.wait()
    (record,) = records_of(run_course(course, resume=True)[0])
    assert [attempt["exit_code"] for attempt in record["result"]["attempts"]] == [3, 0]
    assert record["attachments"].keys() == {"attempt-1.log", "interrupted-1.log", "train.log"}


@pytest.mark.parametrize(("seconds", "grace", "content"), [(0.5, 60, "halfrest"), (600, 1, "half")])
def test_a_background_writer_is_awaited_or_fails_the_run(tmp_path, seconds, grace, content):
    source = f"""import subprocess
open('m.ckpt', 'w').write('half')
subprocess.Popen('sleep {seconds} && printf rest >> m.ckpt', shell=True)
"""
    course = one_script(tmp_path / "c", source, f'artifacts = "m.ckpt"\ngrace = {grace}')
    run, _ = run_course(course, expect=int(content == "half"))
    (attempt,) = records_of(run)[0]["result"]["attempts"]
    assert attempt["artifacts"]["m.ckpt"]["m.ckpt"]["sha256"] == sha256(content.encode())
    assert attempt.get("killed_background", False) == (content == "half")


@pytest.mark.parametrize("opened", [pty.openpty, os.pipe])
def test_a_run_outlives_its_terminal(tmp_path, opened):
    source = "import os, time\nopen('began', 'w')\nwhile not os.path.exists('closed'): time.sleep(0.02)"
    course = one_script(tmp_path / "c", source, 'seeds = [1, 2]\ncommand = "{python} {script} {seed}"')
    ours, theirs = opened()
    process = started(course, stdout=theirs, stderr=theirs, start_new_session=True)
    os.close(ours)
    os.close(theirs)
    (course / "closed").touch()
    assert process.wait() == 0
    assert summary_of(tmp_path / "run")["passed"] == 2
