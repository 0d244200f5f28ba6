"""Read a unit's conversation and attachments for display. Nothing checks them, so they may be anything."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from benchseal.analysis.blocks import Block, Code, Diff
from benchseal.format.evidence import AnyEvidence
from benchseal.format.records import MAX_RECORD_BYTES, Record
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import OWN_PURPOSES, TRANSCRIPT, Bodies, Exchange
from benchseal.protocols.shared.replies import content_of, exchanges_with_bodies, message_in, split_thinking

TEXT_SUFFIXES = (".txt", ".log", ".md", ".json", ".jsonl", ".csv", ".py", ".diff")
_TITLES = {
    "reasoning": "the model's thinking",
    "assistant": "the model's reply",
    "response": "the endpoint's response",
}

MAX_LINES = 30
MAX_CHARACTERS = 3000
"""Of an excerpt, so that it fits a comment on a pull request."""


class Part(Record, frozen=True):
    """One piece of what happened in a task: a message, a diff or a log."""

    title: str
    text: str | None = None
    """None if the title says it all."""


class ChatMessage(Record, frozen=True):
    """One message of a conversation, whether benchseal or another harness recorded it."""

    role: str
    """As the chat has it; or `reasoning`, `tool call`, or `request` and `response` for what is no chat."""
    text: str


def chat_messages(messages: Iterable[Mapping[str, Any]]) -> list[ChatMessage]:
    """Read messages in OpenAI's form. An assistant's thinking and tool calls become messages of their own."""
    chat = []
    for message in messages:
        role = _printable(message.get("role", "assistant"))
        if role != "assistant":
            chat.append(ChatMessage(role, content_of(message)))
            continue
        reply, calls = split_thinking(message), message.get("tool_calls")
        if reply.thinking:
            chat.append(ChatMessage("reasoning", reply.thinking))
        if reply.answer or not calls:
            chat.append(ChatMessage(role, reply.answer))
        for call in calls if isinstance(calls, list) else ():
            function = call.get("function", call) if isinstance(call, Mapping) else call
            chat.append(ChatMessage("tool call", _printable(json.dumps(function, ensure_ascii=False))))
    return chat


def request_messages(bodies: Bodies) -> list[ChatMessage]:
    """Give a request's messages as they were sent, or the whole request if it is no chat."""
    try:
        sent = json.loads(bodies.request)["messages"]
        messages = [ChatMessage(_printable(message["role"]), content_of(message)) for message in sent]
    except (ValueError, LookupError, TypeError, RecursionError):
        messages = []
    return messages or [ChatMessage("request", bodies.request)]


def reply_messages(bodies: Bodies) -> list[ChatMessage]:
    """Give the model's thinking and reply, or the whole response if it holds none."""
    message = message_in(bodies.response)
    if message is None:
        return [ChatMessage("response", bodies.response)]
    return chat_messages([{**message, "role": "assistant"}])


def _printable(value: object) -> str:
    """JSON can hold half a surrogate pair, which cannot be printed."""
    return str(value).encode(errors="replace").decode()


def message_parts(messages: Iterable[ChatMessage]) -> Iterator[Part]:
    """Give a conversation as `show` prints it."""
    return (Part(f"[{_TITLES.get(message.role, message.role)}]", message.text) for message in messages)


def attached(evidence: AnyEvidence, entry: Entry[Any], name: str, title: str | None = None) -> Part:
    """Give an attachment's text, or say why it is not shown."""
    title = title or name
    if name not in entry.attachments:
        return Part(f"{title}: not recorded")
    path = evidence.attachment_path(entry, name)
    if path in evidence.files.withheld:
        return Part(f"{title}: withheld by the publisher")
    is_text = name.endswith(TEXT_SUFFIXES) and entry.attachments[name].size <= MAX_RECORD_BYTES
    data = evidence.attachment(entry, name) if is_text else None
    if data is None:
        return Part(f"{title}: {entry.attachments[name].size:,} bytes, in {path}")
    return Part(title, data.decode(errors="replace"))


def excerpts(evidence: AnyEvidence, unit: str, titles: Mapping[str, str]) -> Iterator[Block]:
    """Quote a unit's attachments, given with their titles: the start of a diff, and the end of a log."""
    entry = evidence.units[unit]
    for name, title in titles.items():
        data = evidence.attachment(entry, name)
        if data is None:
            yield f"{title}: withheld."
            continue
        text = data.decode(errors="replace").strip("\n")
        if not text:
            yield f"{title}: empty."
            continue
        is_diff = name.endswith(".diff")
        lines = text.split("\n")
        if is_diff:
            shown = "\n".join(lines[:MAX_LINES])[:MAX_CHARACTERS]
        else:
            shown = "\n".join(lines[-MAX_LINES:])[-MAX_CHARACTERS:]
        if shown == text:
            yield f"{title}:"
        else:
            part = "start" if is_diff else "end"
            yield f"{title}, the {part} of {evidence.attachment_path(entry, name)}:"
        yield Diff(shown) if is_diff else Code(shown)


class Conversation:
    """A unit's requests and replies. The earlier messages that a request repeats are left out."""

    def __init__(self, evidence: AnyEvidence, entry: Entry[Any]) -> None:
        self._exchanges = exchanges_with_bodies(evidence, entry)
        self._chat: set[tuple[str, str]] = set()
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
            *earlier, last = ((message.role, message.text.strip()) for message in request_messages(bodies))
            new = [*(message for message in earlier if message not in self._chat), last]
            reply = reply_messages(bodies)
            yield from (Part(f"[{role}]", text) for role, text in new)
            yield from message_parts(reply)
            self._chat.update(new, ((message.role, message.text.strip()) for message in reply))


def _facts(exchange: Exchange) -> str:
    facts = [exchange.purpose, f"{exchange.duration_ms / 1000:,.1f} s"]
    if exchange.usage:
        facts.append(f"{exchange.usage.input_tokens:,} tokens in, {exchange.usage.output_tokens:,} out")
    if exchange.cut_off:
        facts.append("cut off")
    elif exchange.outcome != "reply":
        facts.append(exchange.outcome)
    return ", ".join(facts)
