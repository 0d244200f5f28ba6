"""Read a model's reply: split it into thinking and answer, and find it in a unit's transcript."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchseal.errors import BadEvidence
from benchseal.format.evidence import Evidence
from benchseal.format.records import MAX_RECORD_BYTES, decode, sha256
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import TRANSCRIPT, Bodies, Exchange

OPEN, CLOSE = "<think>", "</think>"
THINKING_FIELDS = ("reasoning_content", "reasoning")

_OPENING = re.compile(rf"\s*{OPEN}")


@dataclass(frozen=True)
class Message:
    """A reply, split so that it is the same wherever the server put the thinking."""

    thinking: str | None
    """None if there was none."""
    answer: str

    @property
    def completion(self) -> str:
        """The reply as one text, in the form `<think>thinking</think>answer`."""
        if self.thinking is None:
            return self.answer
        # Thinking from a field of its own may mention the closing tag, which must not end it.
        thinking = self.thinking.replace(CLOSE, "<\\/think>")
        return f"{OPEN}{thinking}{CLOSE}{self.answer}"


def split_thinking(message: str | Mapping[str, Any]) -> Message:
    """Split a completion's text, or a chat message, into thinking and answer.

    Thinking stands in one of `THINKING_FIELDS`, or leads the text. There it lacks its opening tag if the chat
    template wrote that, and its closing tag if the reply was cut off. Tags further on belong to the answer.
    """
    if isinstance(message, str):
        message = {"content": message}
    text = content_of(message)
    fields = [message.get(name) for name in THINKING_FIELDS]
    thoughts = [field for field in fields if field and isinstance(field, str)][:1]
    position = 0
    before, closed, _ = text.partition(CLOSE)
    if closed and OPEN not in before and not thoughts:
        thoughts.append(before)
        position = len(before) + len(CLOSE)
    # A model that is asked for the tags may write them again after its own thinking.
    while opening := _OPENING.match(text, position):
        end = text.find(CLOSE, opening.end())
        if end < 0:
            end = len(text)
        thoughts.append(text[opening.end() : end])
        position = min(end + len(CLOSE), len(text))
    if not thoughts:
        return Message(None, text)
    # llama.cpp can send the same thinking both in the field and in the text.
    distinct = dict.fromkeys(thought.strip() for thought in thoughts)
    return Message(_encodable("\n\n".join(distinct).strip()), text[position:].lstrip())


def content_of(message: Mapping[str, Any]) -> str:
    """A chat message's `content`, which is a text, a list of parts, or absent."""
    content = message.get("content")
    if isinstance(content, list):
        texts = [part.get("text") for part in content if isinstance(part, Mapping)]
        content = "".join(text for text in texts if isinstance(text, str))
    return _encodable(content) if isinstance(content, str) else ""


def _encodable(text: str) -> str:
    """JSON can hold half a surrogate pair, which no record can."""
    return text.encode(errors="replace").decode()


def message_in(response: str) -> dict[str, Any] | None:
    """The message in the body of a chat completion, or None if the body is something else."""
    try:
        message = json.loads(response)["choices"][0]["message"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return message if isinstance(message, dict) else None


def bodies_in(line: bytes, exchange: Exchange) -> Bodies | None:
    """Read one line of a transcript. None unless it holds the texts whose hashes the exchange gives."""
    try:
        bodies = decode(line, Bodies)
    except BadEvidence:
        return None
    found = (sha256(bodies.request.encode()), sha256(bodies.response.encode()))
    return bodies if found == (exchange.request_sha256, exchange.response_sha256) else None


def unsplit_messages(
    evidence: Evidence[Any, Any, Any], entry: Entry[Any], exchanges: Sequence[Exchange]
) -> dict[int, dict[str, Any]]:
    """Find the replies whose thinking the runner did not split off, by their place among the exchanges.

    They are read from the transcript, which may be withheld, so no summary may rest on them.
    """
    attached = entry.attachments.get(TRANSCRIPT)
    if attached is None or attached.size > MAX_RECORD_BYTES:
        return {}
    lines = (evidence.attachment(entry, TRANSCRIPT) or b"").split(b"\n", len(exchanges))
    found = {}
    for place, (exchange, line) in enumerate(zip(exchanges, lines, strict=False)):
        if exchange.outcome != "reply" or exchange.thinking_split:
            continue
        bodies = bodies_in(line, exchange)
        message = message_in(bodies.response) if bodies else None
        if message and split_thinking(message).thinking is not None:
            found[place] = message
    return found
