"""What runners record of a model and of their calls to it. Frozen with the protocols that use it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, UnsetType

from benchseal.format.claims import Deviation
from benchseal.format.evidence import Evidence
from benchseal.format.records import Count, Instant, Record, Sha256, brief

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


class ModelUse(Record, frozen=True):
    """Totals for a summary."""

    requests: Count = 0
    api_ms: Count = 0
    input_tokens: Count = 0
    output_tokens: Count = 0
    cut_offs: Count = 0
    uncounted: Count = 0
    """Requests that may have been billed, but came with no token counts. They cost their worst case."""
    cost_microusd: Count | None = None
    """None without prices."""


def worst_case(prices: Prices, request_bytes: int, parameters: Mapping[str, Any]) -> int:
    """Give the most that a request can cost: a token for each byte, and all the output that it allows."""
    limits = [limit for name in OUTPUT_LIMITS if type(limit := parameters.get(name)) is int]
    return _microusd(request_bytes * prices.input + max([0, *limits]) * prices.output)


def _microusd(priced_tokens: int) -> int:
    return -(-priced_tokens // 10**6)


def _uncounted(exchange: Exchange) -> bool:
    may_be_billed = exchange.outcome in (*GENERATED, "timeout", "unanswered", "content-filter")
    dropped = exchange.outcome == "endpoint-refusal" and exchange.status is None
    had_begun = exchange.first_token_ms is not UNSET
    return exchange.usage is None and (may_be_billed or dropped or had_begun)


def cost(prices: Prices, exchange: Exchange) -> int:
    """Give a request's cost in millionths of a dollar, rounded up."""
    if usage := exchange.usage:
        written = usage.cache_write_tokens or 0
        write_price = prices.input * 5 // 4 if prices.cache_write is UNSET else prices.cache_write
        fresh = (usage.input_tokens - usage.cached_tokens - written) * prices.input
        cached = usage.cached_tokens * prices.cached_input + written * write_price
        return _microusd(fresh + cached + usage.output_tokens * prices.output)
    return worst_case(prices, exchange.request_bytes, exchange.parameters) if _uncounted(exchange) else 0


def model_use(model: ModelIdentity, exchanges: Iterable[Exchange]) -> ModelUse:
    """Add up all of these requests, whatever they were for."""
    every = list(exchanges)
    usages = [exchange.usage for exchange in every if exchange.usage]
    return ModelUse(
        requests=len(every),
        api_ms=sum(exchange.duration_ms for exchange in every),
        input_tokens=sum(usage.input_tokens for usage in usages),
        output_tokens=sum(usage.output_tokens for usage in usages),
        cut_offs=sum(item.cut_off for item in every if item.purpose not in OWN_PURPOSES),
        uncounted=sum(map(_uncounted, every)),
        cost_microusd=sum(cost(model.prices, exchange) for exchange in every) if model.prices else None,
    )


def task_use(model: ModelIdentity, exchanges: Iterable[Exchange]) -> ModelUse:
    """Add up what tasks used. Every figure that is shown for a task, or for all tasks, is defined here.

    Warm-ups and probes are left out. A failed try counts as a request, and may cost, but is not API time.
    """
    asked = [exchange for exchange in exchanges if exchange.purpose not in OWN_PURPOSES]
    return msgspec.structs.replace(model_use(model, asked), api_ms=api_ms(asked))


def api_ms(exchanges: Iterable[Exchange]) -> int:
    """Add up the time of the tasks' requests, without probes and failed tries."""
    asked = (exchange for exchange in exchanges if exchange.purpose not in OWN_PURPOSES)
    return sum(exchange.duration_ms for exchange in asked if exchange.outcome in FINAL)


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


def parameter_deviations(asked: Mapping[str, Any], exchanges: Iterable[Exchange]) -> Iterator[Deviation]:
    """Report each parameter that the service refused, or that a request did not carry as `asked`."""
    every = list(exchanges)
    refused = {exchange.refused_parameter for exchange in every if exchange.refused_parameter}
    answered = [item for item in every if item.outcome == "reply" and item.purpose not in OWN_PURPOSES]
    for name, value in asked.items():
        sent = Counter(_as_sent(name, value, exchange.parameters) for exchange in answered)
        for how, count in sent.items():
            if how is not None:
                code = "parameter-refused" if name in refused else "parameter-not-as-asked"
                yield Deviation(code, "noted", brief(value), how, name, count, len(answered))


def _as_sent(name: str, value: object, parameters: Mapping[str, Any]) -> str | None:
    if name in parameters:
        return None if parameters[name] == value else brief(parameters[name])
    if name == "max_tokens" and parameters.get("max_completion_tokens") == value:
        return "max_completion_tokens"
    return "absent"


def _most_at_once(notes: Iterable[object]) -> int:
    return max((note.at_once for note in notes if isinstance(note, Ready)), default=1)


def concurrency_of(evidence: Evidence[Any, Any, Any]) -> int:
    """Give the most tasks that any session put to the model at once. Above 1, no times are comparable."""
    return _most_at_once(note.result for note in evidence.notes)


def extra_body_deviations(model: ModelIdentity | None, exchanges: Iterable[Exchange]) -> Iterator[Deviation]:
    """Report the user's own request fields, and each that a request did not carry."""
    if model and model.extra_body:
        yield Deviation("extra-body", "lowering", "", brief(model.extra_body))
        yield from parameter_deviations(model.extra_body, exchanges)


def note_deviations(results: Iterable[object]) -> Iterator[Deviation]:
    """Report tasks at once, a failed `model.after` command, and abandoned attempts."""
    notes, abandoned = list(results), []
    if (at_once := _most_at_once(notes)) > 1:
        yield Deviation("concurrency", "lowering", "1", str(at_once))
    for note in notes:
        if isinstance(note, CommandRan) and note.when == "after" and note.exit_code != 0:
            how = "stopped" if note.exit_code is None else str(note.exit_code)
            yield Deviation("after-command", "noted", "0", how)
        elif isinstance(note, Abandoned) and note.unit not in OWN_PURPOSES:
            abandoned.append(note.unit)
    if abandoned:
        yield Deviation("abandoned", "noted", "", ", ".join(abandoned))


def exchange_contradictions(exchanges: Iterable[Exchange]) -> Iterator[str]:
    """Find contradictions among the exchanges of one unit or note."""
    probed = False
    for number, exchange in enumerate(exchanges, 1):
        if exchange.outcome == "endpoint-refusal" and not probed:
            yield f"request {number} is the endpoint's refusal, but no probe was answered before it"
        probed |= exchange.purpose == "probe" and exchange.outcome in GENERATED
        if exchange.outcome == "reply" and exchange.status != 200:
            yield f"request {number} is a reply, but its status is {exchange.status}"
        if (exchange.outcome == "refused-parameter") != (exchange.refused_parameter is not None):
            yield f"request {number} names a refused parameter without that outcome, or the reverse"
        usage = exchange.usage
        if usage and usage.cached_tokens + (usage.cache_write_tokens or 0) > usage.input_tokens:
            yield f"request {number} has more cached tokens than input tokens"


def declared(model: ModelIdentity) -> tuple[str, ...]:
    """Say what the publisher states about a model, and nobody can check."""
    return (f"That the replies came from {model}, with these token counts and times.",)


def dollars(microusd: int) -> str:
    return f"${microusd / 10**6:,.{2 if microusd >= 10**5 or not microusd else 6}f}"
