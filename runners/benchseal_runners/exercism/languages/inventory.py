"""Which tests ran. The test tool shares a process with the code under test, so this is only its word."""

from collections.abc import Iterable

from benchseal.protocols.shared.testbed import TestInventory
from benchseal_runners.sandbox import TaskFolder

REPORT_LIMIT = 2**21


def inventory_of(outcomes: Iterable[tuple[str, str]]) -> TestInventory:
    """From pairs of an outcome and a name. Sorted, because tests that run in parallel end in any order."""
    names: dict[str, list[str]] = {"passed": [], "failed": [], "skipped": []}
    for outcome, name in outcomes:
        names.get(outcome, []).append(name)
    return TestInventory(**{outcome: tuple(sorted(found)) for outcome, found in names.items()})


def from_report(output: str, report: TaskFolder) -> TestInventory:
    """The file `tests` has a line for each test: `passed`, `failed` or `skipped`, a space, and its name."""
    lines = (report.read("tests", REPORT_LIMIT) or b"").decode(errors="replace").split("\n")
    return inventory_of(line.partition(" ")[::2] for line in lines)
