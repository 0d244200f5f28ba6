"""What the released protocols that ask a model lack, in the records that they all share."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from benchseal.format.claims import Summary
from benchseal.format.evidence import AnyEvidence
from benchseal.format.records import Problem
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import (
    REFUSALS,
    Abandoned,
    AskedAgain,
    Exchange,
    Ready,
    concurrency_of,
    exchanges_in,
)

SummaryT = TypeVar("SummaryT", bound=Summary)

_LACKED = "has an outcome or a field that this version of the protocol lacks"


def was_killed(note: Abandoned) -> bool:
    """Released notes say so only in their reason, and a resumed run keeps them."""
    return bool(note.killed) or note.reason == "the process was killed"


def as_claimed(today: SummaryT, signed: Summary) -> SummaryT:
    """Give a released run's summary by today's rules, but with the status and claim that it earned."""
    return replace(today, status=signed.status, claim=signed.claim)


def later_than_format_2(evidence: AnyEvidence, units: Sequence[Entry[Any]]) -> Iterator[Problem]:
    """Find what `polyglot-v2`, `ipo-v2` and `items-v1` lack."""
    spec = evidence.plan.spec
    planned = [getattr(spec, name, UNSET) for name in ("request_seconds", "temperature", "sampling_seed")]
    if spec.model:
        planned += [spec.model.served, spec.model.prices.cache_write if spec.model.prices else UNSET]
    if any(value is not UNSET for value in planned):
        yield evidence.contradiction(_LACKED)
    for entry in (*units, *evidence.notes):
        if _is_later_note(entry.result) or any(map(_is_later_request, exchanges_in(entry))):
            yield evidence.contradiction(_LACKED, entry)


def _is_later_note(note: object) -> bool:
    if isinstance(note, Ready):
        return note.defaults is not UNSET
    if isinstance(note, Abandoned):
        return note.killed is not UNSET
    return isinstance(note, AskedAgain)


def _is_later_request(exchange: Exchange) -> bool:
    written = exchange.usage.cache_write_tokens if exchange.usage else UNSET
    has_field = (exchange.first_token_ms, exchange.provider, written) != (UNSET, UNSET, UNSET)
    return has_field or exchange.outcome in ("other-model", "truncated-prompt")


def later_than_format_1(evidence: AnyEvidence, units: Sequence[Entry[Any]]) -> Iterator[Problem]:
    """Find what `polyglot-v1` and `ipo-v1` lack beyond that."""
    model = evidence.plan.spec.model
    if concurrency_of(evidence) > 1 or (model and model.extra_body is not UNSET):
        yield evidence.contradiction(
            "has model.concurrency or model.extra_body, which version 1 of the protocol lacks"
        )
    for entry in (*units, *evidence.notes):
        for number, exchange in enumerate(exchanges_in(entry), 1):
            if exchange.outcome in ("cut-off", "invalid-output", *REFUSALS) or exchange.thinking_split:
                lacked = "has an outcome or a field that version 1 of the protocol lacks"
                yield evidence.contradiction(f"request {number} {lacked}", entry)
