"""`anchors-v1`: the user's own tasks, each a command and a check whose exit code is the verdict."""

from collections.abc import Iterator

from benchseal.format.claims import Summary
from benchseal.format.evidence import Evidence, Protocol, conclude
from benchseal.format.records import Count, Problem, Record, Sha256


class AnchorTask(Record, frozen=True):
    command: str
    check: str
    timeout_ms: Count
    """For the command, and again for the check."""


class AnchorsSpec(Record, frozen=True):
    tasks: dict[str, AnchorTask]
    repeats: Count


class Step(Record, frozen=True):
    exit_code: int | None
    """None if the time ran out."""
    duration_ms: Count


class Trial(Record, frozen=True):
    """One try at one task. Its attachments are `command.log`, `check.log` and `changes.diff`."""

    command: Step
    check: Step
    diff_sha256: Sha256
    """Of what the command changed in its copy of the working tree."""

    @property
    def passed(self) -> bool:
        return self.check.exit_code == 0


class TaskResult(Record, frozen=True):
    task: str
    trials: Count
    passes: Count
    passed: bool
    """Every repeat was done, and passed."""
    duration_ms: Count


class AnchorsSummary(Summary, frozen=True):
    tasks: Count = 0
    passed: Count = 0
    repeats: Count = 0
    flaky: tuple[str, ...] = ()
    """The tasks that passed some repeats and failed others."""
    results: tuple[TaskResult, ...] = ()


AnchorsEvidence = Evidence[AnchorsSpec, Trial, None]


def trial_id(task: str, repeat: int) -> str:
    return f"{task}/{repeat}"


def task_of(trial: str) -> str:
    return trial.rpartition("/")[0]


def check_input(task: str) -> str:
    """Name the plan's input that hashes the files which a task's check uses, outside its folder."""
    return f"files for the check of {task}"


def trial_ids(spec: AnchorsSpec) -> tuple[str, ...]:
    return tuple(trial_id(task, repeat) for repeat in range(1, spec.repeats + 1) for task in spec.tasks)


def check(evidence: AnchorsEvidence) -> Iterator[Problem]:
    spec, units = evidence.plan.spec, evidence.plan.units
    if len(units) != spec.repeats * len(spec.tasks) or units != trial_ids(spec):
        yield evidence.contradiction("does not list each task once for each repeat")
    for entry in evidence.units.values():
        if entry.result.command.duration_ms + entry.result.check.duration_ms > entry.duration_ms:
            yield evidence.contradiction("its command and check took longer than the whole trial", entry)


def summarise(evidence: AnchorsEvidence) -> AnchorsSummary:
    spec = evidence.plan.spec
    results = []
    for task in spec.tasks:
        planned = (trial_id(task, repeat) for repeat in range(1, spec.repeats + 1))
        done = [evidence.units[trial] for trial in planned if trial in evidence.units]
        passes = sum(entry.result.passed for entry in done)
        took = sum(entry.duration_ms for entry in done)
        results.append(TaskResult(task, len(done), passes, passes == spec.repeats, took))
    return AnchorsSummary(
        **conclude(evidence, "executed"),
        tasks=len(results),
        passed=sum(result.passed for result in results),
        repeats=spec.repeats,
        flaky=tuple(result.task for result in results if 0 < result.passes < result.trials),
        results=tuple(results),
    )


PROTOCOL = Protocol("anchors-v1", "anchors", AnchorsSpec, Trial, None, AnchorsSummary, check, summarise)
PROTOCOLS = (PROTOCOL,)
