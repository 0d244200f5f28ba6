"""Find the deviations and contradictions in the records of calls to a model."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from benchseal.format.claims import Deviation
from benchseal.format.records import brief
from benchseal.protocols.shared.model import (
    GENERATED,
    OWN_PURPOSES,
    Abandoned,
    CommandRan,
    Exchange,
    ModelIdentity,
    most_at_once,
)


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


def extra_body_deviations(model: ModelIdentity | None, exchanges: Iterable[Exchange]) -> Iterator[Deviation]:
    """Report the user's own request fields, and each that a request did not carry."""
    if model and model.extra_body:
        yield Deviation("extra-body", "lowering", "", brief(model.extra_body))
        yield from parameter_deviations(model.extra_body, exchanges)


def note_deviations(results: Iterable[object]) -> Iterator[Deviation]:
    """Report tasks at once, a failed `model.after` command, and abandoned attempts."""
    notes, abandoned = list(results), []
    if (at_once := most_at_once(notes)) > 1:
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
