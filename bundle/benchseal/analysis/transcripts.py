"""Read a unit's conversation and attachments for display. Nothing checks them, so they may be anything."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchseal.format.evidence import Evidence
from benchseal.format.records import MAX_RECORD_BYTES, Record
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import OWN_PURPOSES, TRANSCRIPT, Bodies, Exchange, exchanges_in
from benchseal.protocols.shared.replies import bodies_in, content_of, message_in, split_thinking

TEXT_SUFFIXES = (".txt", ".log", ".md", ".json", ".jsonl", ".csv", ".py", ".diff")

AnyEvidence = Evidence[Any, Any, Any]


class Part(Record, frozen=True):
    """One piece of what happened in a task: a message, a diff or a log."""

    title: str
    text: str | None = None
    """None if the title says it all."""


def _read(evidence: AnyEvidence, entry: Entry[Any], name: str) -> bytes | None:
    """Read an attachment, unless it is absent, withheld or too large to hold in memory."""
    attached = entry.attachments.get(name)
    if attached is None or attached.size > MAX_RECORD_BYTES:
        return None
    return evidence.attachment(entry, name)


def attached(evidence: AnyEvidence, entry: Entry[Any], name: str, title: str | None = None) -> Part:
    """Give an attachment's text, or say why it is not shown."""
    title = title or name
    if name not in entry.attachments:
        return Part(f"{title}: not recorded")
    path = evidence.attachment_path(entry, name)
    if path in evidence.files.withheld:
        return Part(f"{title}: withheld by the publisher")
    data = _read(evidence, entry, name) if name.endswith(TEXT_SUFFIXES) else None
    if data is None:
        return Part(f"{title}: {entry.attachments[name].size:,} bytes, in {path}")
    return Part(title, data.decode(errors="replace"))


def exchanges_with_bodies(evidence: AnyEvidence, entry: Entry[Any]) -> list[tuple[Exchange, Bodies | None]]:
    """Pair each exchange of a unit with its texts, or with None where the transcript lacks them."""
    exchanges = list(exchanges_in(entry.result))
    if not exchanges:
        return []
    lines = (_read(evidence, entry, TRANSCRIPT) or b"").split(b"\n", len(exchanges))
    lines += [b""] * (len(exchanges) - len(lines))
    return [(exchange, bodies_in(line, exchange)) for exchange, line in zip(exchanges, lines, strict=False)]


class Conversation:
    """A unit's requests and replies. The earlier messages that a request repeats are left out."""

    def __init__(self, evidence: AnyEvidence, entry: Entry[Any]) -> None:
        self._exchanges = exchanges_with_bodies(evidence, entry)
        self._chat: list[tuple[str, str]] = []
        has_transcript = TRANSCRIPT in entry.attachments
        is_withheld = (
            has_transcript and evidence.attachment_path(entry, TRANSCRIPT) in evidence.files.withheld
        )
        self._absence = "withheld by the publisher" if is_withheld else "not in the transcript"

    def parts(self, start: int = 0, stop: int | None = None) -> Iterator[Part]:
        """Give the exchanges from `start` to `stop`, without the probes that ask if the endpoint works."""
        for number, (exchange, bodies) in enumerate(self._exchanges[start:stop], start + 1):
            if exchange.purpose in OWN_PURPOSES:
                continue
            title = f"Request {number} ({_facts(exchange)})"
            if bodies is None:
                yield Part(f"{title}: its texts are {self._absence}")
                continue
            yield Part(title)
            *earlier, last = _messages(bodies.request)
            new = [message for message in earlier if message not in self._chat]
            for role, text in (*new, last):
                yield Part(f"[{role}]", text)
            self._chat += (*new, last)
            yield from self._reply(bodies.response)

    def _reply(self, response: str) -> Iterator[Part]:
        message = message_in(response)
        if message is None:
            yield Part("[the endpoint's response]", response)
            return
        reply = split_thinking(message)
        if reply.thinking:
            yield Part("[the model's thinking]", reply.thinking)
        yield Part("[the model's reply]", reply.answer)
        self._chat.append(("assistant", reply.answer.strip()))


def _facts(exchange: Exchange) -> str:
    facts = [exchange.purpose, f"{exchange.duration_ms / 1000:,.1f} s"]
    if exchange.usage:
        facts.append(f"{exchange.usage.input_tokens:,} tokens in, {exchange.usage.output_tokens:,} out")
    if exchange.cut_off:
        facts.append("cut off")
    elif exchange.outcome != "reply":
        facts.append(exchange.outcome)
    return ", ".join(facts)


def _role(message: Mapping[str, Any]) -> str:
    """JSON can hold half a surrogate pair, which cannot be printed."""
    return str(message["role"]).encode(errors="replace").decode()


def _messages(request: str) -> Sequence[tuple[str, str]]:
    """Give a request's roles and texts, or the whole request if it is no chat."""
    try:
        messages = [(_role(one), content_of(one).strip()) for one in json.loads(request)["messages"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        messages = []
    return messages or [("request", request)]
