from msgspec.structs import replace

from benchseal.format.files import FolderFiles
from benchseal.verifier.summaries import recompute
from benchseal_runners.polyglot.reports import task_report
from tests.runs import shared_run

FAILED, PASSED = "python/bus-fare", "python/shelf-label"


def test_a_tasks_line_has_its_verdict_cause_and_trouble():
    evidence = recompute(FolderFiles(shared_run("polyglot")), sealed=False).runners["polyglot"].evidence

    def line(unit, run):
        report = task_report(evidence.plan.spec, unit, run)
        return report.verdict, report.passed, report.trouble and report.trouble.what

    failed, passed = (evidence.units[task].result for task in (FAILED, PASSED))
    unedited = tuple(replace(one, edit=replace(one.edit, applied=False)) for one in failed.attempts)
    cheated = replace(passed, audit=replace(passed.audit, altered=("conftest.py",)))
    assert line(PASSED, passed) == ("passed", True, None)
    assert line(f"preflight:{PASSED}", passed) == ("passed", None, None)
    assert line(PASSED, cheated) == ("passed, but failed the audit", True, None)
    assert line(FAILED, failed) == ("failed: wrong-answer", False, None)
    assert line(FAILED, replace(failed, attempts=unedited)) == ("failed: malformed", False, "got no edit")
    assert line(FAILED, replace(failed, out_of_time=True)) == ("failed: timeout", False, "ran out of time")
