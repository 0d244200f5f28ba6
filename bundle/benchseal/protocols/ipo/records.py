"""What the IPO pipeline records. A value is always the text that `values.write` gives it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, UnsetType

from benchseal.format.claims import Summary
from benchseal.format.evidence import Evidence
from benchseal.format.records import Count, Record
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import (
    Exchange,
    ModelIdentity,
    ModelNote,
    Refusal,
    Temperature,
    Unanswered,
    refusal_in,
)
from benchseal.protocols.shared.model_use import ModelUse
from benchseal.protocols.shared.testbed import SandboxRecord, Toolchain

PROBLEMS = "problems.jsonl"
"""The carried input with one `IpoProblem` a line."""
SAMPLES = "samples.json"
"""The carried input that maps problem ids to the user's programs."""
TRIPLES = "triples.jsonl"
TASKS = "tasks.jsonl"
LOG = "log.jsonl"
"""The attachment with one line for each stage of a problem."""

PROGRAM_UNIT = "program:"
"""Followed by a problem's id. The unit that extracts a problem's triples has the bare id."""
ANSWER_UNIT = "answer:"
"""Followed by a place in the sample of tasks, from 1."""

TaskKind = Literal["deduction", "abduction", "induction"]
KINDS: tuple[TaskKind, ...] = get_args(TaskKind)

Origin = Literal["assert", "listed", "synthetic"]
"""Where an input comes from: a test's call, a list that the problem brings (as in MBPP+), or synthesis."""

Reason = Literal[
    "syntax-error",
    "exception",
    "timeout",
    "memory",
    "exit",
    "crash",
    "steps",
    "nondeterministic",
    "unwritable-input",
    "unwritable-output",
    "no-function",
    "no-call",
    "not-reached",
    "too-many-calls",
    "redacted",
]

Grade = Literal["correct", "wrong", "malformed"]

Split = Literal["train", "test"]


class IpoProblem(Record, frozen=True):
    """A problem in the one shape into which every file format is read."""

    id: str
    prompt: str
    reference: str
    tests: tuple[str, ...]
    """Pieces of code that run in turn after the reference. Setup code is the first."""
    function_name: str | None = None
    """None if the tests must tell."""
    has_check: bool = False
    """Whether the tests define `check(candidate)`, and the prompt is the head of the program."""
    inputs: tuple[str, ...] = ()
    """Further lists of arguments, each as JSON."""


class SkippedRow(Record, frozen=True):
    file: str
    line: Count
    reason: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.reason}"


class IpoSpec(Record, frozen=True):
    source: str
    """The name of a pinned set, `samples` for the built-in problems, or `own`."""
    problems: tuple[str, ...]
    available: Count
    """How many problems the source has, of which `problems` were chosen."""
    programs: Literal["reference", "samples", "model"]
    seed: Count
    synthetic: Annotated[int, msgspec.Meta(ge=0, le=100)]
    """Inputs to synthesise for each problem."""
    tasks_per_kind: Annotated[int, msgspec.Meta(ge=1, le=100)]
    answers: Annotated[int, msgspec.Meta(ge=0, le=100_000)]
    """How many tasks are put to the model."""
    max_tokens: Count
    model: ModelIdentity | None
    sandbox: SandboxRecord
    python: Toolchain
    skipped: tuple[SkippedRow, ...]
    split: Split | UnsetType = UNSET
    """Where the tasks that are put to the model come from. Absent for all tasks, and in version 1."""
    request_seconds: Count | UnsetType = UNSET
    """How long a request may take. Absent without a model, and before version 3."""
    temperature: Temperature | UnsetType = UNSET
    """This and `sampling_seed` are absent at temperature 0."""
    sampling_seed: Count | UnsetType = UNSET

    @property
    def program_units(self) -> tuple[str, ...]:
        return tuple(PROGRAM_UNIT + name for name in self.problems) if self.programs == "model" else ()

    @property
    def answer_units(self) -> tuple[str, ...]:
        return tuple(f"{ANSWER_UNIT}{place}" for place in range(1, self.answers + 1))

    @property
    def units(self) -> tuple[str, ...]:
        return (*self.program_units, *self.problems, *self.answer_units)

    @property
    def sampling(self) -> dict[str, object]:
        if not self.temperature:
            return {"temperature": 0, "max_tokens": self.max_tokens}
        seed = {} if self.sampling_seed is UNSET else {"seed": self.sampling_seed}
        return {"temperature": self.temperature, **seed, "max_tokens": self.max_tokens}


class Triple(Record, frozen=True):
    origin: Origin
    assertion: Count | None
    """Which of the tests' asserts made the call, from 0."""
    input: str
    expected_output: str
    actual_output: str
    is_correct: bool
    within_steps: bool
    """Whether the call kept to the budget of steps. Tasks rest only on those that did."""
    fixed_point: bool
    """Whether the program, given this output as its one argument, returns it."""


class Rejection(Record, frozen=True):
    origin: Origin
    assertion: Count | None
    input: str | None
    of: Literal["reference", "program"]
    """Whether it arose from the problem's own reference and tests, or from the program under test."""
    reason: Reason
    detail: str


class _Result(Record, frozen=True, tag_field="stage"):
    pass


class Written(_Result, frozen=True, tag="program"):
    """A program that the model wrote."""

    program: str
    exchanges: tuple[Exchange, ...]


class Extraction(_Result, frozen=True, tag="triples"):
    """One problem. The id of `triples[n]` is `triple_id(problem, n)`."""

    function_name: str
    program: str
    shown_program: str
    """Without comments and docstrings, whose examples would give a task's answer away."""
    asserts: Count
    reference_passed: bool
    triples: tuple[Triple, ...]
    rejections: tuple[Rejection, ...]


class Answer(_Result, frozen=True, tag="answer"):
    """The model's answer to one task. If the sample is larger than the tasks, `task` is None."""

    task: str | None
    kind: TaskKind | None
    completion: str
    """Since version 2, any thinking leads it as `<think>...</think>`, wherever the server put that."""
    returned: tuple[str | None, ...]
    """What each call that grading made gave; None where it gave no value."""
    grade: Grade | Unanswered | None
    exchanges: tuple[Exchange, ...]


IpoResult = Written | Extraction | Answer
IpoEvidence = Evidence[IpoSpec, IpoResult, ModelNote]


class Accuracy(Record, frozen=True):
    asked: Count
    correct: Count
    malformed: Count
    refused: Count | UnsetType = UNSET
    """By the endpoint. Absent if it refused none."""
    timeouts: Count | UnsetType = UNSET


class IpoSummary(Summary, frozen=True):
    source: str = ""
    programs: str = ""
    problems: Count = 0
    skipped_rows: Count = 0
    references_passed: Count = 0
    programs_passed: Count = 0
    asserts: Count = 0
    asserts_extracted: Count = 0
    """Those that gave a triple. An assert in a loop gives several."""
    rejections: dict[Reason, Count] = msgspec.field(default_factory=dict)
    """The other asserts, by reason."""
    triples: Count = 0
    synthetic_triples: Count = 0
    dropped_inputs: dict[Reason, Count] = msgspec.field(default_factory=dict)
    """Every other input that gave no triple, by reason."""
    valid: Count = 0
    """Triples whose output is correct."""
    tasks: dict[TaskKind, Count] = msgspec.field(default_factory=dict)
    trivial_tasks: dict[TaskKind, Count] = msgspec.field(default_factory=dict)
    """Those that a constant or a copy would solve."""
    model: str | None = None
    accuracy: dict[TaskKind, Accuracy] = msgspec.field(default_factory=dict)
    model_use: ModelUse | None = None
    """Of all requests, with warm-ups, probes and abandoned attempts."""
    use: ModelUse | UnsetType = UNSET
    """By the finished units alone. This and `refusals` are absent in version 1, and without a model."""
    refusals: dict[Refusal, tuple[str, ...]] | UnsetType = UNSET
    """The programs and answers that the endpoint refused, by unit."""
    timeouts: tuple[str, ...] | UnsetType = UNSET
    """The programs and answers whose request ran out of time. Absent if none did."""
    split: Split | UnsetType = UNSET
    """The split that `accuracy` is about. Absent for all tasks."""


def mbpp_id(problem: str) -> str:
    """Give a bare number the name that EvalPlus has for MBPP's problem, such as `Mbpp/2`. Other ids stay."""
    return f"Mbpp/{int(problem)}" if re.fullmatch("[0-9]{1,18}", problem) else problem


def triple_id(problem: str, number: int) -> str:
    return f"{problem}_triple_{number}"


def extractions(evidence: IpoEvidence) -> dict[str, Extraction]:
    """Give the finished problems by id, in the plan's order."""
    return {unit: entry.result for unit, entry in evidence.units.items() if type(entry.result) is Extraction}


def answers(evidence: IpoEvidence) -> list[Answer]:
    """List the answers to the tasks that the model was asked."""
    results = (entry.result for entry in evidence.units.values())
    return [result for result in results if isinstance(result, Answer) and result.task is not None]


def asking_units(evidence: IpoEvidence) -> list[Entry[Any]]:
    """List the finished programs and answers."""
    return [entry for entry in evidence.units.values() if not isinstance(entry.result, Extraction)]


def refused_units(units: Mapping[str, Entry[IpoResult]]) -> dict[str, Refusal]:
    """Give the programs and answers that the endpoint refused, with the kind of refusal."""
    refused = {}
    for unit, entry in units.items():
        if not isinstance(entry.result, Extraction) and (refusal := refusal_in(entry.result.exchanges)):
            refused[unit] = refusal
    return refused


def program_passed(found: Extraction, *, is_reference: bool) -> bool:
    """Say whether a problem's program passed its tests.

    A program other than the reference passes only if every test gave a triple that shows it.
    """
    tested = [triple for triple in found.triples if triple.origin != "synthetic"]
    if not tested or not all(triple.is_correct for triple in tested):
        return False
    if is_reference:
        return found.reference_passed
    return not any(
        (item.origin == "assert" and item.reason != "no-call")
        or (item.origin == "listed" and item.of == "program" and item.reason != "steps")
        for item in found.rejections
    )
