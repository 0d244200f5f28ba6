"""Keep an endpoint's faults out of the score, and report the settings that really applied."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import UnsetType

from benchseal.format.claims import Deviation
from benchseal.format.evidence import AnyEvidence
from benchseal.format.records import Problem, brief, encode_line
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import (
    BUSY,
    FINAL,
    OWN_PURPOSES,
    REQUEST_SECONDS,
    AskedAgain,
    Exchange,
    Ready,
    exchanges_in,
    last_asked,
)
from benchseal.protocols.shared.samplers import defaults_applied


def scored_faults(evidence: AnyEvidence, units: Sequence[Entry[Any]]) -> Iterator[Problem]:
    """Find the units whose result rests on a fault of the endpoint."""
    for entry in units:
        exchanges = list(exchanges_in(entry))
        last = last_asked(exchanges)
        if last and last.outcome not in FINAL:
            yield evidence.contradiction("was scored after an endpoint error", entry)
        for exchange in exchanges:
            if exchange.outcome == "endpoint-refusal" and exchange.status in BUSY:
                yield evidence.contradiction(f"counts HTTP {exchange.status} as a refusal", entry)
            if exchange.outcome == "other-model":
                yield evidence.contradiction("went on after another model had answered", entry)


def truncated_units(units: Iterable[Entry[Any]]) -> list[str]:
    """List the units of which the server cut a prompt. The run has no score until they are asked again."""
    return [
        entry.id
        for entry in units
        if any(exchange.outcome == "truncated-prompt" for exchange in exchanges_in(entry))
    ]


def request_deviations(seconds: int | UnsetType, temperature: float | UnsetType) -> Iterator[Deviation]:
    """Report the user's own time limit and temperature."""
    if seconds and seconds != REQUEST_SECONDS:
        yield Deviation("request-seconds", "lowering", str(REQUEST_SECONDS), str(seconds))
    if temperature:
        yield Deviation("temperature", "lowering", "0", brief(temperature))


def endpoint_deviations(evidence: AnyEvidence, units: Sequence[Entry[Any]]) -> Iterator[Deviation]:
    """Report what the server did of its own accord, and the units that were asked again."""
    by_session: dict[str, list[Exchange]] = defaultdict(list)
    for entry in units:
        by_session[entry.process] += filter(_is_task_reply, exchanges_in(entry))
    replies = [reply for session in by_session.values() for reply in session]

    for role in ("model", "provider"):
        names = sorted({reply.answerer[role] for reply in replies if role in reply.answerer})
        if len(names) > 1:
            yield Deviation("answered-by", "lowering", "", ", ".join(names), subject=role)

    for note in evidence.notes:
        if isinstance(note.result, Ready) and note.result.defaults:
            applied: dict[str, float] = {}
            for reply in by_session[note.process]:
                applied |= defaults_applied(note.result.defaults, reply.parameters)
            if applied:
                yield Deviation("server-defaults", "noted", "", encode_line(applied).decode().strip())

    told_not_to = [reply for reply in replies if reply.parameters.get("reasoning_effort") == "none"]
    if thought := sum(map(_holds_thinking, told_not_to)):
        yield Deviation("unwanted-thinking", "noted", "none", "", count=thought, total=len(told_not_to))

    if truncated := truncated_units(units):
        yield Deviation("truncated-prompt", "noted", "", ", ".join(truncated))

    if again := [note.result.unit for note in evidence.notes if isinstance(note.result, AskedAgain)]:
        yield Deviation("asked-again", "noted", "", ", ".join(again))


def _is_task_reply(exchange: Exchange) -> bool:
    return exchange.outcome == "reply" and exchange.purpose not in OWN_PURPOSES


def _holds_thinking(reply: Exchange) -> bool:
    return bool(reply.thinking_characters or (reply.usage and reply.usage.reasoning_tokens))
