"""What a problem's asserts did: which calls each judged, what it expected, and whether it passed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from benchseal.protocols.ipo.budgets import TEST_CALLS, TIMEOUTS
from benchseal.protocols.ipo.records import IpoProblem
from benchseal_runners.ipo.workers import GIVEN_UP, TIMEOUT, Fault, Report, Worker


@dataclass
class SeenCall:
    input: str | None
    """As it was before the call. None if it cannot be written down."""
    value: str | None = None
    """What the reference returned. None if it failed, or if another program's output stood in."""
    fault: Fault | None = None


@dataclass
class Turn:
    """One execution of an assert. One in a loop has several."""

    assertion: int
    calls: list[SeenCall]
    expected: str | None = None
    passed: bool = False
    fault: Fault | None = None


@dataclass
class Watched:
    retry: list[Turn] = field(default_factory=list)
    fault: Fault | None = None
    """The first thing that went wrong outside the asserts."""

    @property
    def passed(self) -> bool:
        return self.fault is None and all(turn.passed for turn in self.retry)


def watch(
    worker: Worker, problem: IpoProblem, name: str, seconds: int, outputs: Mapping[str, str]
) -> Watched:
    """An assert that ends its process does not take the others with it: they go on in a new one.

    If earlier asserts had used some of that process's time, it first gets a process to itself.
    """
    watched = Watched()
    job = {
        "job": "tests",
        "reference": problem.reference,
        "name": name,
        "tests": problem.tests,
        "has_check": problem.has_check,
        "outputs": outputs,
        "most_calls": TEST_CALLS,
    }
    done = 0
    fatal: list[int] = []
    while True:
        report = worker.run({**job, "done": done, "fatal": fatal}, seconds=seconds)
        retry, unfinished, fault = _turns(report)
        watched.retry += retry
        watched.fault = watched.fault or fault
        if unfinished is None or unfinished.assertion in fatal or len(watched.retry) > TEST_CALLS:
            ended_itself = bool(report.findings) and (report.findings[-1].finished or fault is not None)
            watched.fault = watched.fault or (None if ended_itself else report.death)
            return watched
        done = max(finding.turn for finding in report.findings) - 1
        if not retry:
            unfinished.fault = report.death
            watched.retry.append(unfinished)
            fatal.append(unfinished.assertion)
            if sum(turn.fault == TIMEOUT for turn in watched.retry) == TIMEOUTS:
                watched.fault = watched.fault or GIVEN_UP
                return watched


def _turns(report: Report) -> tuple[list[Turn], Turn | None, Fault | None]:
    """The finished turns, the one in which the process ended, and the first fault outside them.

    An assert also judges the calls made since the one before it. If that leaves it none, and it looks at a
    variable, it judges those last made outside an assert.
    """
    retry: list[Turn] = []
    turn, fault = None, None
    call = SeenCall(None)
    pending: list[SeenCall] = []
    latest: list[SeenCall] = []
    uses_names = False
    for finding in report.findings:
        if finding.begin is not None or finding.skipped:
            latest, uses_names = pending or latest, finding.uses_names
            turn = None if finding.begin is None else Turn(finding.begin, pending if uses_names else [])
            pending = []
        elif finding.input is not None or finding.unwritable is not None:
            unwritable = None if finding.unwritable is None else Fault("unwritable-input", finding.unwritable)
            call = SeenCall(finding.input, fault=unwritable)
            if turn:
                turn.calls = [*turn.calls, call]
            else:
                pending.append(call)
        elif finding.value is not None or finding.raised:
            call.value, call.fault = finding.value, finding.raised
        elif turn and finding.expected is not None:
            turn.expected = finding.expected
        elif turn and finding.passed is not None:
            turn.passed, turn.fault = finding.passed, finding.fault
            turn.calls = turn.calls or (latest if uses_names and not turn.fault else [])
            retry.append(turn)
            turn = None
        else:
            fault = fault or finding.fault
    return retry, turn, fault
