"""A pytest plugin that lists each test's outcome, and prints nothing."""

from pathlib import Path
from typing import Any

OUTCOMES: dict[str, str] = {}


def pytest_runtest_logreport(report: Any) -> None:
    if (report.when == "call" or not report.passed) and OUTCOMES.get(report.nodeid) != "failed":
        OUTCOMES[report.nodeid] = report.outcome


def pytest_sessionfinish() -> None:
    Path("/report/tests").write_text("".join(f"{outcome} {test}\n" for test, outcome in OUTCOMES.items()))
