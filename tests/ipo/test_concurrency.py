import subprocess
import threading

from benchseal import verify
from tests.cli import BENCHSEAL, benchseal, sets
from tests.forgery import edit_json
from tests.model_double import HANG, ModelDouble
from tests.waiting import until


def test_after_sigkill_no_answer_or_call_is_lost_and_concurrency_may_change(tmp_path):
    run, at_once = tmp_path / "run", threading.Barrier(3, timeout=120)
    small = ("ipo.problems=samples", "ipo.ids=1", "ipo.answers=6", "sandbox=bubblewrap")

    def records():
        return {path: path.read_bytes() for path in run.glob("ipo/units/answer-*/record.json")}

    def first_three_then_hang(body):
        if records():
            return HANG
        at_once.wait()
        return "4"

    with ModelDouble(first_three_then_hang) as double:
        command = ("run", "ipo", "--out", run, *sets(*small, *double.settings))
        with subprocess.Popen([*BENCHSEAL, *command, *sets("model.concurrency=3")]) as process:
            try:
                until(lambda: len(records()) == 3 and len(double.requests) == 6)
            finally:
                process.kill()
        before, double.script = records(), lambda body: "4"
        assert "[6/6]" in benchseal(*command, "--resume").stderr
    assert before.items() < records().items()
    report = verify(run).runners["ipo"]
    assert (report.status, report.summary["model_use"]["requests"]) == ("complete", 9 + 2)
    assert {one.code: one.actual for one in report.deviations}["concurrency"] == "3"

    edit_json(run / "ipo/plan.json", lambda plan: plan.update(protocol="ipo-v1"))
    assert "version 1 of the protocol lacks" in verify(run).problems[0].message
    edit_json(run / "ipo/plan.json", lambda plan: plan.update(protocol="ipo-v3"))
    edit_json(run / "ipo/notes/0001/record.json", lambda note: note["result"].pop("concurrency"))
    for record in before:
        edit_json(record, lambda unit: unit["result"]["exchanges"][0].update(started=1, duration_ms=100))
    assert "overlaps another" in verify(run).problems[0].message
