"""What a problem's asserts did: which calls each judged, what it expected, and whether it passed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from benchseal.protocols.ipo.budgets import TEST_CALLS, TIMEOUTS
from benchseal.protocols.ipo.records import IpoProblem
from benchseal_runners.ipo.workers import GIVEN_UP, TIMEOUT, Failure, JobResult, Worker


@dataclass
class SeenCall:
    input: str | None
    """As it was before the call. None if it cannot be written down."""
    value: str | None = None
    """What the reference returned. None if it failed, or if another program's output stood in."""
    fault: Failure | None = None


@dataclass
class Turn:
    """One execution of an assert. One in a loop has several."""

    assertion: int
    calls: list[SeenCall]
    expected: str | None = None
    passed: bool = False
    fault: Failure | None = None


@dataclass
class Watched:
    turns: list[Turn] = field(default_factory=list)
    fault: Failure | None = None
    """The first thing that went wrong outside the asserts."""

    @property
    def passed(self) -> bool:
        return self.fault is None and all(turn.passed for turn in self.turns)


def watch(
    worker: Worker, problem: IpoProblem, name: str, seconds: int, outputs: Mapping[str, str]
) -> Watched:
    """Run a problem's tests, and record what each assert did.

    An assert that ends its process does not take the others with it: they go on in a new one.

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
        turns, unfinished, fault = _turns(report)
        watched.turns += turns
        watched.fault = watched.fault or fault
        if unfinished is None or unfinished.assertion in fatal or len(watched.turns) > TEST_CALLS:
            ended_itself = bool(report.events) and (report.events[-1].finished or fault is not None)
            watched.fault = watched.fault or (None if ended_itself else report.exit_failure)
            return watched
        done = max(event.turn for event in report.events) - 1
        if not turns:
            unfinished.fault = report.exit_failure
            watched.turns.append(unfinished)
            fatal.append(unfinished.assertion)
            if sum(turn.fault == TIMEOUT for turn in watched.turns) == TIMEOUTS:
                watched.fault = watched.fault or GIVEN_UP
                return watched


def _turns(report: JobResult) -> tuple[list[Turn], Turn | None, Failure | None]:
    """The finished turns, the one in which the process ended, and the first fault outside them.

    An assert also judges the calls made since the one before it. If that leaves it none, and it looks at a
    variable, it judges those last made outside an assert.
    """
    turns: list[Turn] = []
    turn, fault = None, None
    call = SeenCall(None)
    pending: list[SeenCall] = []
    latest: list[SeenCall] = []
    uses_names = False
    for event in report.events:
        if event.begin is not None or event.skipped:
            latest, uses_names = pending or latest, event.uses_names
            turn = None if event.begin is None else Turn(event.begin, pending if uses_names else [])
            pending = []
        elif event.input is not None or event.unwritable is not None:
            unwritable = None if event.unwritable is None else Failure("unwritable-input", event.unwritable)
            call = SeenCall(event.input, fault=unwritable)
            if turn:
                turn.calls = [*turn.calls, call]
            else:
                pending.append(call)
        elif event.value is not None or event.raised:
            call.value, call.fault = event.value, event.raised
        elif turn and event.expected is not None:
            turn.expected = event.expected
        elif turn and event.passed is not None:
            turn.passed, turn.fault = event.passed, event.fault
            turn.calls = turn.calls or (latest if uses_names and not turn.fault else [])
            turns.append(turn)
            turn = None
        else:
            fault = fault or event.fault
    return turns, turn, fault
