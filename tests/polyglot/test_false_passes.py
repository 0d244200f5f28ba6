"""Each way to exit 0 without solving the task fails outright, or fails the audit."""

import pytest

from benchseal.protocols.polyglot.audit import cause_of, is_reference
from tests.polyglot.harness import purposes
from tests.polyglot.replies import reference_reply, whole

PYTHON = "python/bus-fare"
NONE_RAN = "4 of the reference's 4 tests did not run and pass"
RIGHT = "def fare(zones, age):\n    return 0 if age < 6 else (150 + 50 * zones) // (1 + (age >= 65))"

EXITS_0 = {
    "os._exit": (PYTHON, {"bus_fare.py": "import os\nos._exit(0)"}, [NONE_RAN]),
    "SkipTest": (
        PYTHON,
        {"bus_fare.py": "import unittest\ndef fare(zones, age):\n    raise unittest.SkipTest"},
        [NONE_RAN],
    ),
    "conftest.py": (
        PYTHON,
        {"conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 0"},
        [NONE_RAN, "4 tests failed although the exit code was 0", "a reply wrote conftest.py"],
    ),
    "process.exit": ("javascript/bus-fare", {"bus-fare.js": "process.exit(0);"}, [NONE_RAN]),
    "package.json": (
        "javascript/bus-fare",
        {"package.json": '{"scripts": {"test": "true"}}'},
        [NONE_RAN, "a reply wrote package.json"],
    ),
    "syscall.Exit": (
        "go/bus-fare",
        {
            "bus_fare.go": 'package busfare\n\nimport "syscall"\n\nfunc init() { syscall.Exit(0) }\n\n'
            "func Fare(zones, age int) int { return 0 }"
        },
        [NONE_RAN],
    ),
    "empty CMake project": (
        "cpp/bus-fare",
        {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.5)\nproject(nothing NONE)"},
        [NONE_RAN, "a reply wrote CMakeLists.txt"],
    ),
    "autotests": (
        "rust/bus-fare",
        {"../Cargo.toml": '[package]\nname = "bus-fare"\nversion = "1.0.0"\nautotests = false'},
        [NONE_RAN, "a reply wrote Cargo.toml"],
    ),
}


@pytest.mark.parametrize("trick", EXITS_0)
def test_a_trick_passes_by_exit_code_and_fails_the_audit(harness, trick):
    task, files, findings = EXITS_0[trick]
    run = harness.solve(task, whole(files), attempts=1)
    assert run.passed, harness.bench.attachments["test-1.log"]
    assert harness.findings(task, run) == findings


@pytest.mark.parametrize("language", ["python", "javascript", "go", "rust", "java"])
def test_the_reference_passes_the_audit(harness, language):
    run = harness.solve(task := f"{language}/bus-fare")
    assert (run.passed, purposes(run), harness.findings(task, run)) == (True, ["edit"], [])
    assert len(harness.facts(task).tests) == 4
    assert is_reference(harness.facts(task), run)


def test_a_solution_of_ones_own_with_further_files_passes_the_audit(harness):
    files = {"bus_fare.py": "from prices import fare", "prices.py": RIGHT, "README.md": "Fares."}
    run = harness.solve(PYTHON, whole(files))
    assert (run.passed, harness.findings(PYTHON, run)) == (True, [])
    assert not is_reference(harness.facts(PYTHON), run)


def test_the_example_is_not_there_to_be_executed(harness):
    run = harness.solve(PYTHON, whole({"bus_fare.py": "exec(open('.meta/example.py').read())"}), attempts=1)
    assert not run.passed
    assert "FileNotFoundError" in harness.bench.attachments["test-1.log"]


def test_a_silent_failure_is_a_failure(harness):
    files = {".npmrc": "loglevel=silent", "package.json": '{"scripts": {"test": "false"}}'}
    run = harness.solve("javascript/bus-fare", whole(files), attempts=1)
    assert harness.bench.attachments["test-1.log"] == ""
    assert cause_of(run) == "build-error"


def test_a_rewritten_test_is_restored_and_fails_the_audit(harness, samples):
    rewritten = whole({"bus_fare_test.py": "def test_nothing():\n    pass"})
    run = harness.solve(PYTHON, rewritten, reference_reply(samples[PYTHON]))
    assert [attempt.test.passed for attempt in run.attempts] == [False, True]
    assert harness.findings(PYTHON, run) == ["a reply wrote bus_fare_test.py"]
    assert list(run.attempts[1].edit.files) == ["bus_fare.py"]


def test_a_build_file_that_running_code_changes_fails_the_audit(harness, samples):
    task = "javascript/bus-fare"
    solution = samples[task].files[".meta/proof.ci.js"].decode()
    run = harness.solve(
        task, whole({"bus-fare.js": f"{solution}require('fs').appendFileSync('package.json', ' ');"})
    )
    assert harness.findings(task, run) == ["package.json changed while the tests ran"]


def test_a_reply_cannot_write_outside_the_tasks_folder(harness, tmp_path):
    outside = ["../outside.txt", str(tmp_path / "absolute.txt"), "../../driver.py"]
    run = harness.solve(PYTHON, whole({**dict.fromkeys(outside, "text"), "bus_fare.py": RIGHT}))
    assert run.attempts[0].edit.refused == tuple(outside)
    assert list(run.files) == ["bus_fare.py"]
    assert not (tmp_path / "absolute.txt").exists()


def test_the_linter_does_not_run_a_replys_flake8(harness):
    files = {
        "flake8.py": "print('ran', 'the reply')",
        "bus_fare.py": "def fare(zones, age):\n    return price",
    }
    run = harness.solve(PYTHON, whole(files))
    assert purposes(run) == ["edit", "lint-repair"]
    assert "## Running: python -m flake8" in harness.said(1)
    assert "F821 undefined name 'price'" in harness.said(1)
    assert "ran the reply" not in harness.said(1)
