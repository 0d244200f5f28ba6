"""What a Polyglot run records: its plan, each task's attempts, and its notes."""

from typing import Annotated, Literal

import msgspec

from benchseal.format.evidence import Evidence
from benchseal.format.records import Count, Record, Sha256, sha256
from benchseal.protocols.shared.corpus import CorpusRecord
from benchseal.protocols.shared.model import Exchange, ModelIdentity, ModelNote, Note
from benchseal.protocols.shared.testbed import TIMEOUT_SECONDS, SandboxRecord, TestRun, Toolchain

PURPOSES = ("edit", "lint-repair", "format-repair", "summary")
PREFLIGHT = "preflight:"
"""Begins the id of a unit that is kept apart from the score."""

EditFormat = Literal["whole", "diff", "diff-fenced", "udiff"]


class Rules(Record, frozen=True):
    """The defaults are the protocol. Any other value is a deviation that can lower the claim."""

    edit_format: EditFormat = "whole"
    map_tokens: Count = 0
    attempts: Count = 2
    lint: bool = True
    header_language: Literal["cpp", "c"] = "cpp"
    format_repair: bool = True
    summaries: bool = True
    history_tokens: Count = 2048
    temperature: float = 0.0
    top_p: float = 0.95
    seed: int = 20261015
    reasoning_effort: str = "none"
    context_tokens: Count = 32768
    output_tokens: Count = 8192
    task_seconds: Count = 600
    test_seconds: Count = TIMEOUT_SECONDS

    @property
    def parameters(self) -> dict[str, object]:
        """What every request carries beside its model and messages."""
        effort = {"reasoning_effort": self.reasoning_effort} if self.reasoning_effort else {}
        sampling = {"temperature": self.temperature, "top_p": self.top_p, "seed": self.seed}
        return {**sampling, "max_tokens": self.output_tokens, **effort}


class AiderRecord(Record, frozen=True):
    version: str
    source_sha256: Sha256
    packages: dict[str, str]


class TaskFacts(Record, frozen=True):
    """What the audit needs to know of a task. `replay` checks it against the corpus."""

    solution: tuple[str, ...]
    """The files that the model is offered."""
    fixed: tuple[str, ...]
    """The task's other files: its tests, their support and its build."""
    reference: dict[str, Sha256]
    """The `text_sha256` of each file of the official solution."""
    tests: tuple[str, ...]
    """Those that the reference passed in the self-check."""


class PolyglotSpec(Record, frozen=True):
    model: ModelIdentity
    rules: Rules
    aider: AiderRecord
    prompts: dict[str, Sha256]
    corpus: CorpusRecord
    sandbox: SandboxRecord
    toolchains: tuple[Toolchain, ...]
    preflight: tuple[str, ...]
    order: tuple[str, ...]
    tasks: dict[str, TaskFacts]


class Edit(Record, frozen=True):
    """What Aider made of one message, with its repairs."""

    files: dict[str, str]
    """Each file that the replies changed, by its path in the task's folder."""
    applied: bool
    """Whether any reply held an edit, even one that changed nothing."""
    refused: tuple[str, ...]
    """The paths outside the task's folder that replies named."""
    malformed: Count
    over_limit: bool
    """A request was not sent, because it was over the limit for input."""
    summaries_skipped: Count
    """Times that the history stayed whole, because its summary was empty or would not fit."""
    crash: str | None
    error_outputs: Count
    user_asks: Count
    lazy_comments: Count


class Attempt(Record, frozen=True, omit_defaults=True):
    """Attempt N has the attachments `chat-N.md`, `changes-N.diff` and `test-N.log`."""

    exchanges: tuple[Exchange, ...]
    edit: Edit
    edit_ms: Count
    """All the time in Aider, with its requests."""
    lost_ms: Count
    """The part of that which went on the endpoint's faults."""
    test: TestRun
    missing_dependency: bool
    """Whether the log says that an import was not found."""
    syntax_errors: Count
    indentation_errors: Count
    denied: bool = False
    """Whether the tests failed on something that Landlock denies, and that another sandbox may allow."""


class Audit(Record, frozen=True):
    altered: tuple[str, ...]
    """The task's build and support files that had changed by the end of the passing test."""
    duration_ms: Count


class TaskRun(Record, frozen=True):
    """Its attachment `exchanges.jsonl` holds the bodies of all its attempts' exchanges."""

    attempts: Annotated[tuple[Attempt, ...], msgspec.Meta(min_length=1)]
    out_of_time: bool
    audit: Audit | None
    """None unless the task passed."""

    @property
    def passed(self) -> bool:
        return self.attempts[-1].test.passed

    @property
    def exchanges(self) -> list[Exchange]:
        return [exchange for attempt in self.attempts for exchange in attempt.exchanges]

    @property
    def files(self) -> dict[str, str]:
        """The last text of each file that a reply changed."""
        return {path: text for attempt in self.attempts for path, text in attempt.edit.files.items()}

    @property
    def lost_ms(self) -> int:
        return sum(attempt.lost_ms for attempt in self.attempts)

    @property
    def test_ms(self) -> int:
        return sum(attempt.test.duration_ms for attempt in self.attempts)

    @property
    def audit_ms(self) -> int:
        return self.audit.duration_ms if self.audit else 0


class Installed(Note, frozen=True, tag="installed"):
    """What one session spent before it turned to the model."""

    install_ms: Count
    aider_start_ms: Count


PolyglotNote = ModelNote | Installed
PolyglotEvidence = Evidence[PolyglotSpec, TaskRun, PolyglotNote]


def unit_ids(spec: PolyglotSpec) -> tuple[str, ...]:
    return (*(PREFLIGHT + task for task in spec.preflight), *spec.order)


def task_of(unit: str) -> str:
    return unit.removeprefix(PREFLIGHT)


def text_sha256(text: str) -> str:
    """Hash a solution's text.

    Line ends, and white space around the whole, do not survive a reply, and so do not count.
    """
    return sha256("\n".join(text.strip().splitlines()).encode())
