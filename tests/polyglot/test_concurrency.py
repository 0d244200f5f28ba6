import dataclasses
import json
import threading
import time

from msgspec.structs import replace

from benchseal import verify
from benchseal.format.files import FolderFiles
from benchseal.protocols.polyglot.deviations import deviations
from benchseal.protocols.shared.model import Ready
from benchseal.protocols.shared.overlaps import overlaps
from benchseal.verifier.summaries import recompute
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.polyglot import attempts
from tests.cli import benchseal, sets
from tests.model_double import ModelDouble
from tests.polyglot.replies import References
from tests.polyglot.small_run import SMALL, WRONG
from tests.runs import shared_run

TASK = "python/bus-fare"


def first_requests(run):
    return {
        path.parent.name: json.loads(path.read_bytes())["result"]["attempts"][0]["exchanges"][0][
            "request_sha256"
        ]
        for path in run.glob("polyglot/units/python-*/record.json")
    }


def verdicts(run):
    results = verify(run).runners["polyglot"].summary["results"]
    return [(one["task"], one["audited_pass"], one["attempts"], one["cause"]) for one in results]


def test_tasks_at_once_get_the_same_prompts_and_verdicts(samples, tmp_path):
    """The preflight's task is in flight beside its namesake, which takes a second Aider."""
    waiting, all_in_flight = [1, 2, 3], threading.Barrier(3, timeout=240)

    def script(body):
        if waiting and waiting.pop():
            all_in_flight.wait()
            # The last to arrive must stay for longer than the rounding that `overlaps` forgives.
            time.sleep(0.05)
        return References(samples.values(), WRONG)(body)

    run = tmp_path / "run"
    with ModelDouble(script, context=32768) as double:
        chosen = sets(*SMALL, *double.settings, "model.concurrency=3", "polyglot.preflight=1")
        benchseal("run", "polyglot", "--out", run, *chosen)
    assert not all_in_flight.broken
    assert verdicts(run) == verdicts(shared_run("polyglot"))
    assert first_requests(run) == first_requests(shared_run("polyglot")) != {}
    report = verify(run).runners["polyglot"]
    assert ("concurrency", "lowering", "3") in [
        (one.code, one.effect, one.actual) for one in report.deviations
    ]
    assert any("not comparable" in line for line in report.meaning.shows)

    evidence = recompute(FolderFiles(run), sealed=False).runners["polyglot"].evidence
    for stated in (1, 2):
        notes = [
            replace(note, result=replace(note.result, concurrency=stated))
            if type(note.result) is Ready
            else note
            for note in evidence.notes
        ]
        forged = dataclasses.replace(evidence, notes=tuple(notes))
        assert any("overlaps" in problem.message for problem in overlaps(forged, forged.units.values()))


def test_tests_that_time_out_beside_others_run_again_alone(harness, monkeypatch):
    limits, run_tests = [0.001, 180], attempts.run_tests
    monkeypatch.setattr(attempts, "run_tests", lambda *args, timeout: run_tests(*args, timeout=limits.pop(0)))
    harness.processor = SoloRetry(2)
    run = harness.solve(TASK)
    assert (run.passed, len(run.attempts), limits) == (True, 1, [])
    assert "first-try-1.log" in harness.bench.attachments


def test_a_self_check_from_another_machine_is_noted():
    evidence = recompute(FolderFiles(shared_run("polyglot")), sealed=False).runners["polyglot"].evidence
    selfcheck = evidence.earlier["selfcheck"]
    moved = {
        name: replace(process, machine=replace(process.machine, id="f" * len(process.machine.id)))
        for name, process in selfcheck.processes.items()
    }
    elsewhere = dataclasses.replace(
        evidence, earlier={"selfcheck": dataclasses.replace(selfcheck, processes=moved)}
    )
    assert [one.code for one in set(deviations(elsewhere)) - set(deviations(evidence))] == [
        "selfcheck-elsewhere"
    ]
