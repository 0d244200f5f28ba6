"""What runners record of a model and of their calls to it. Frozen with the protocols that use it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, UnsetType

from benchseal.format.evidence import Evidence
from benchseal.format.records import Count, Instant, Record, Sha256

TRANSCRIPT = "exchanges.jsonl"
"""The attachment that holds one `Bodies` a line, in the order of its record's exchanges."""

OWN_PURPOSES = ("warm-up", "probe")
"""The fixed request that asks whether the endpoint works. It is no part of any task."""

OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens")

REQUEST_SECONDS = 600
"""How long a request may take, where a protocol has no limit of its own."""

Temperature = Annotated[float, msgspec.Meta(ge=0, le=10)]

Refusal = Literal["content-filter", "endpoint-refusal"]
"""The endpoint would not let the model answer. That stays in the denominator, apart from wrong answers.

An `endpoint-refusal` is a request that failed the same way each time, although a probe was answered.
"""
REFUSALS: tuple[Refusal, ...] = get_args(Refusal)

Unanswered = Literal["timeout", "content-filter", "endpoint-refusal", "truncated-prompt"]
"""Why there is no reply to grade. Each is shown beside the score, but a truncated prompt leaves none."""
UNANSWERED: tuple[Unanswered, ...] = get_args(Unanswered)

Outcome = Literal[
    "reply",
    "context-exhausted",
    "timeout",
    "refused-parameter",
    "transient",
    "refused",
    "unanswered",
    "cut-off",
    "invalid-output",
    "content-filter",
    "endpoint-refusal",
    "other-model",
    "truncated-prompt",
]

BUSY = frozenset({408, 409, 425, 429, 502, 503, 504, *range(520, 531)})
"""The statuses of a rate limit, an overload or a gateway's error. None is ever a unit's outcome."""

GENERATED: tuple[Outcome, ...] = ("reply", "cut-off", "invalid-output")
"""The model wrote something, even if the server sent an error for it: too long, or not readable as text."""

FINAL: tuple[Outcome, ...] = (*GENERATED, "context-exhausted", *UNANSWERED)
"""The outcomes that a unit keeps. The rest are faults of the endpoint, and are never scored."""


class Prices(Record, frozen=True):
    """Millionths of a dollar for a million tokens."""

    input: Count
    cached_input: Count
    output: Count
    cache_write: Count | UnsetType = UNSET
    """Absent for 1.25 times the price of input."""


class Served(Record, frozen=True):
    """The settings with which `model.serve` gives the same model again."""

    hub_id: str
    revision: str
    """The commit."""
    dtype: str


class ModelIdentity(Record, frozen=True):
    """Part of a plan's spec. All of it is declared by the publisher."""

    name: str
    origin: Literal["served", "command", "local", "remote"]
    """Started by `model.serve` or by the user's command; or found running, on loopback or elsewhere."""
    test_double: bool = False
    service: str | None = None
    """The host of a public service. That of a private machine is never recorded."""
    command: str | None = None
    files: dict[str, Sha256] = msgspec.field(default_factory=dict)
    quantisation: str | None = None
    hardware: dict[str, str] = msgspec.field(default_factory=dict)
    prices: Prices | None = None
    extra_body: dict[str, Any] | UnsetType = UNSET
    """Further fields in every request. Absent if there are none."""
    served: Served | UnsetType = UNSET
    """Absent unless benchseal fetched the model from Hugging Face."""

    def __str__(self) -> str:
        details = ["a test double" if self.test_double else None, self.quantisation, self.service]
        said = ", ".join(detail for detail in details if detail)
        return f"{self.name} ({said})" if said else self.name


class Usage(Record, frozen=True):
    """As the endpoint counted. Cached tokens, read or written, are part of the input; reasoning is output."""

    input_tokens: Count
    output_tokens: Count
    cached_tokens: Count = 0
    reasoning_tokens: Count = 0
    cache_write_tokens: Count | UnsetType = UNSET


class Exchange(Record, frozen=True):
    """One HTTP request and its response. A retry is an exchange of its own."""

    purpose: str
    started: Instant
    duration_ms: Count
    parameters: dict[str, Any]
    """The request as it was sent, less its messages."""
    request_bytes: Count
    request_sha256: Sha256
    response_sha256: Sha256
    status: Count | None
    outcome: Outcome
    refused_parameter: str | None = None
    finish_reason: str | None = None
    usage: Usage | None = None
    answered_by: str | None = None
    """The model that the response names."""
    thinking_characters: Count | UnsetType = UNSET
    """The length of the thinking that the runner split off the reply. Absent if it split off none."""
    first_token_ms: Count | UnsetType = UNSET
    """Absent unless the reply was streamed."""
    provider: str | UnsetType = UNSET
    """Who ran the model, if a gateway names them."""

    @property
    def answerer(self) -> dict[str, str]:
        """The model and the provider, as far as the response names them."""
        names = {"model": self.answered_by, "provider": self.provider}
        return {role: name for role, name in names.items() if name}

    @property
    def thinking_split(self) -> bool:
        return self.thinking_characters is not UNSET

    @property
    def cut_off(self) -> bool:
        return self.finish_reason == "length" or self.outcome == "cut-off"


class Bodies(Record, frozen=True):
    """The texts whose hashes an exchange holds. With no status, `response` says what went wrong."""

    request: str
    response: str


class Note(Record, frozen=True, tag_field="note"):
    """A runner's own notes derive from this too, each with a `tag`, so that all form one union."""


class CommandRan(Note, frozen=True, tag="model-command"):
    when: Literal["before", "after"]
    command: str
    exit_code: int | None
    """None if it was stopped, at its time limit or by Ctrl-C."""
    duration_ms: Count


class Ready(Note, frozen=True, tag="model-ready"):
    """The endpoint answered its warm-up."""

    load_ms: Count
    warm_up_ms: Count
    context_tokens: Count | None
    """None if the server does not say, so that it could not be checked."""
    exchanges: tuple[Exchange, ...]
    concurrency: Annotated[int, msgspec.Meta(ge=2, le=2**20)] | UnsetType = UNSET
    """How many tasks this session put to the model at once. Absent for one at a time."""
    defaults: dict[str, float] | UnsetType = UNSET
    """The server's own penalties and samplers. Absent if it does not tell them."""

    @property
    def at_once(self) -> int:
        return self.concurrency or 1


class ServerUse(Note, frozen=True, tag="model-server"):
    """A local server during one session. The GPU figures are those of all the machine's GPUs together."""

    samples: Count
    peak_memory_mib: Count | None
    peak_gpu_memory_mib: Count | None
    mean_gpu_percent: Count | None
    exit_code: int | None
    """Set if a server that the run started ended by itself."""


class Abandoned(Note, frozen=True, tag="model-abandoned"):
    """The calls of a unit that was not finished. They count towards the cost, and towards no score."""

    unit: str
    reason: str
    exchanges: tuple[Exchange, ...]
    killed: bool | UnsetType = UNSET
    """Set if a later process wrote this note, for calls that an earlier one made."""


class AskedAgain(Note, frozen=True, tag="model-asked-again"):
    """A finished unit that a resume did again. The note keeps its process, times and attachments."""

    unit: str
    exchanges: tuple[Exchange, ...]


ModelNote = CommandRan | Ready | ServerUse | Abandoned | AskedAgain


def refusal_in(exchanges: Sequence[Exchange]) -> Refusal | None:
    """Give the refusal in which these requests ended, if any."""
    return next((refusal for refusal in REFUSALS if exchanges and exchanges[-1].outcome == refusal), None)


def last_asked(exchanges: Sequence[Exchange]) -> Exchange | None:
    """Give the last request that is no warm-up or probe."""
    return next((item for item in reversed(exchanges) if item.purpose not in OWN_PURPOSES), None)


def unanswered_in(exchanges: Sequence[Exchange]) -> Unanswered | None:
    """Say why these requests ended without a reply, if they did."""
    last = last_asked(exchanges)
    return next((cause for cause in UNANSWERED if last and last.outcome == cause), None)


def mostly_refused(refused: int, units: int) -> bool:
    """Whether the endpoint refused so many of the units that they give no score."""
    return 2 * refused > units


def exchanges_in(value: object) -> Iterator[Exchange]:
    """Yield every exchange at any depth of some records, such as `evidence.units` or `evidence.notes`."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if not value or isinstance(value, (str, int)):
            continue
        if isinstance(value, (tuple, list)):
            waiting += reversed(value)
        elif isinstance(value, Exchange):
            yield value
        elif isinstance(value, Record):
            waiting.append(msgspec.structs.astuple(value))
        elif isinstance(value, Mapping):
            waiting.append(tuple(value.values()))


def most_at_once(notes: Iterable[object]) -> int:
    return max((note.at_once for note in notes if isinstance(note, Ready)), default=1)


def concurrency_of(evidence: Evidence[Any, Any, Any]) -> int:
    """Give the most tasks that any session put to the model at once. Above 1, no times are comparable."""
    return most_at_once(note.result for note in evidence.notes)


def declared(model: ModelIdentity) -> tuple[str, ...]:
    """Say what the publisher states about a model, and nobody can check."""
    return (f"That the replies came from {model}, with these token counts and times.",)
