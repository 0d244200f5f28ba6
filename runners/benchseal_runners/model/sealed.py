"""Read a unit's sealed calls to the model, and compare them with the calls that the protocol makes."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.evidence import Evidence
from benchseal.format.records import decode
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import FINAL, OUTPUT_LIMITS, OWN_PURPOSES, TRANSCRIPT, Bodies, Exchange
from benchseal.protocols.shared.replies import (
    THINK,
    Message,
    content_of,
    message_in,
    read_transcript,
    split_thinking,
)
from benchseal_runners.model.dialects import is_added
from benchseal_runners.model.responses import read_response
from benchseal_runners.model.tokens import TOKEN_FIELDS, with_empty_thinking

_HOME = r"(?<![\w.)\]~^-])~(?![\w~^=(-])"
_SECRET = r"(?<![\w)\]])\[(?:[A-Z][A-Z0-9]*_[A-Z0-9_]+|(?:API)?KEY|TOKEN|SECRET|PASSWORD|API key)\]"
_MARK = re.compile(f"({_HOME}|{_SECRET})")


def first_mark(text: str) -> int | None:
    """Return the offset of the first thing that reads like a redacted secret or home folder."""
    found = _MARK.search(text)
    return found.start() if found else None


def could_be_redacted(sealed: str, original: str) -> bool:
    """Say whether `sealed` is `original` with something hidden under each of its marks."""
    first, *rest = _MARK.split(sealed)[::2]
    if not rest or not original.startswith(first):
        return False
    at = len(first)
    for kept in rest[:-1]:
        at = original.find(kept, at + 1)
        if at < 0:
            return False
        at += len(kept)
    return len(original) > at and original[at + 1 :].endswith(rest[-1])


def require_same(what: str, sealed: str, expected: str) -> None:
    """Raise `BadEvidence` that shows where two texts part, or `CannotProceed` if redaction explains it."""
    if sealed == expected:
        return
    if could_be_redacted(sealed, expected):
        raise CannotProceed(f"{what} was redacted")
    shared = min(len(sealed), len(expected))
    at = next((at for at in range(shared) if sealed[at] != expected[at]), shared)
    start = max(0, at - 10)
    raise BadEvidence(
        f"{what} has {sealed[start : at + 50]!r} at character {at + 1:,}, "
        f"where it should have {expected[start : at + 50]!r}"
    )


@dataclass(frozen=True)
class SealedCall:
    number: int
    """Its line in the unit's transcript, from 1."""
    exchange: Exchange
    bodies: Bodies
    planned: Collection[str]
    """The request fields that the plan adds with `model.extra_body`."""

    @property
    def message(self) -> Message:
        """The reply as its runner read it. Earlier releases split off no thinking, or only `<think>`."""
        sent = message_in(self.bodies.response) if self.exchange.outcome == "reply" else None
        if sent is None:
            return Message(None, "")
        if not self.exchange.thinking_split:
            return Message(None, content_of(sent))
        message = with_empty_thinking(split_thinking(sent), self.bodies.response)
        if len(message.thinking or "") == self.exchange.thinking_characters:
            return message
        return with_empty_thinking(split_thinking(sent, [THINK]), self.bodies.response)

    @property
    def request_redacted(self) -> bool:
        resized = len(self.bodies.request.encode()) != self.exchange.request_bytes
        return resized and first_mark(self.bodies.request.replace("\\n", "\n")) is not None

    def require_request(self, expected: Mapping[str, Any], tidy: Callable[[str], str] = str) -> None:
        """Raise unless this is the request `expected`. `tidy` takes out what depends on the machine."""
        what = f"request {self.number}"
        try:
            fields = decode(self.bodies.request.encode(), dict[str, Any])
        except BadEvidence as error:
            raise BadEvidence(f"{what} {error.cause}") from None
        messages = fields.pop("messages", None)
        # `verify` reports parameters that are not the protocol's, but sees only those of the record.
        if fields != self.exchange.parameters:
            raise BadEvidence(f"{what} has other parameters than its record states")
        allowed = {*expected, "model", *OUTPUT_LIMITS, *TOKEN_FIELDS, *self.planned}
        added = [name for name, value in fields.items() if name not in allowed and not is_added(name, value)]
        if added:
            raise BadEvidence(f"{what} sets {min(added)!r}, which neither the protocol nor the plan does")
        if not isinstance(messages, list) or len(messages) != len(expected["messages"]):
            raise BadEvidence(f"{what} does not have the protocol's {len(expected['messages'])} messages")
        redacted = None
        for place, (sealed, wanted) in enumerate(zip(messages, expected["messages"], strict=True), 1):
            is_text = isinstance(sealed, dict) and isinstance(sealed.get("content"), str)
            if not is_text or {**sealed, "content": ""} != {**wanted, "content": ""}:
                raise BadEvidence(f"message {place} of {what} is not a plain {wanted['role']} message")
            try:
                require_same(f"message {place} of {what}", tidy(sealed["content"]), tidy(wanted["content"]))
            except CannotProceed as error:
                redacted = error
        if redacted:
            raise redacted


def sealed_calls(
    evidence: Evidence[Any, Any, Any], entry: Entry[Any], exchanges: Sequence[Exchange]
) -> list[SealedCall]:
    """Return the calls whose outcome a unit kept, without probes and failed tries.

    Raises `CannotProceed` if the transcript is withheld, and `BadEvidence` if it is not that of the record.
    """
    if not exchanges:
        return []
    if TRANSCRIPT not in entry.attachments:
        raise BadEvidence("its record names requests, but no transcript")
    transcript = evidence.attachment(entry, TRANSCRIPT)
    if transcript is None:
        raise CannotProceed("its transcript is withheld")
    if transcript.count(b"\n") < len(exchanges):
        raise BadEvidence(f"its transcript lacks some of its {len(exchanges)} requests")
    planned = tuple(getattr(evidence.plan.spec.model, "extra_body", None) or ())
    calls = []
    texts = read_transcript(transcript, exchanges)
    for number, (exchange, bodies) in enumerate(zip(exchanges, texts, strict=True), 1):
        if bodies is None:
            raise BadEvidence(f"request {number} of its transcript does not have the hashes in its record")
        if exchange.purpose in OWN_PURPOSES:
            continue
        if exchange.outcome in FINAL:
            calls.append(SealedCall(number, exchange, bodies, planned))
        elif exchange.status == 200 and read_response(200, bodies.response, {}).outcome == "reply":
            raise BadEvidence(f"request {number} was answered, but is recorded as a fault and asked again")
    return calls
