import os
from types import SimpleNamespace

from benchseal.cli import invoke
from benchseal_runners.sandbox.folder import Space
from tests.cli import sets
from tests.polyglot.replies import whole
from tests.polyglot.small_run import SMALL

FILLER = "with open('log.txt', 'w') as log:\n    while True:\n        log.write('x' * 100_000)"


def test_a_solution_that_fills_its_folder_fails_and_the_next_attempt_can_pass(harness, monkeypatch):
    monkeypatch.setattr("benchseal_runners.exercism.languages.testing.QUOTA", Space(8 * 2**20, 1000))
    run = harness.solve("python/bus-fare", whole({"bus_fare.py": FILLER}))
    assert [attempt.test.exit_code for attempt in run.attempts] == [153, 0]
    assert "passed its quota of 8 MiB" in harness.said(-1)
    assert harness.findings("python/bus-fare", run) == []


def test_a_full_disk_stops_the_run_and_a_resume_does_the_task_again(double, tmp_path, monkeypatch, capsys):
    chosen = sets(*SMALL, *double.settings, "polyglot.tasks=python/bus-fare", "polyglot.preflight=0")
    line = ["run", "polyglot", "--out", str(tmp_path), *chosen]
    real, full = os.statvfs, SimpleNamespace(f_files=0, f_bavail=0, f_frsize=4096)
    with monkeypatch.context() as patch:
        patch.setattr(os, "statvfs", lambda path: full if double.requests else real(path))
        assert invoke(line) == 2
    assert "is full, so nothing was scored" in capsys.readouterr().err
    assert not list(tmp_path.glob("polyglot/units/*"))
    assert invoke([*line, "--resume"]) == 0
    assert "1 of 1 tasks passed" in capsys.readouterr().err
