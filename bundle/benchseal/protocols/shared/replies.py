"""Read a model's reply: split it into thinking and answer, and find it in a unit's transcript."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchseal.errors import BadEvidence
from benchseal.format.evidence import Evidence
from benchseal.format.records import MAX_RECORD_BYTES, decode, sha256
from benchseal.format.run_folder import Entry
from benchseal.protocols.shared.model import TRANSCRIPT, Bodies, Exchange, exchanges_in

OPEN, CLOSE = "<think>", "</think>"
THINKING_FIELDS = ("reasoning_content", "reasoning")


class Tags(NamedTuple):
    """How one family of models marks its thinking, as patterns."""

    opening: str
    closing: str
    answer: str = ""
    """What stands before the answer, with or without thinking."""
    end: str = ""
    """What a server without a parser may leave after it."""


THINK = Tags(OPEN, CLOSE)
_ASSISTANT = r"(?:<\|start\|>assistant)?<\|channel\|>"
TAGS = {
    "Qwen, DeepSeek and most others": THINK,
    "gpt-oss (harmony)": Tags(
        rf"{_ASSISTANT}(?:analysis|commentary)<\|message\|>",
        r"<\|end\|>",
        rf"{_ASSISTANT}final[^\n]{{0,40}}?<\|message\|>",
        r"<\|(?:return|end)\|>",
    ),
    "Gemma 4": Tags(r"<\|channel>thought", r"<channel\|>", end=r"<turn\|>"),
    "Mistral": Tags(r"\[THINK\]", r"\[/THINK\]"),
}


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


def split_thinking(message: str | Mapping[str, Any], families: Iterable[Tags] = TAGS.values()) -> Message:
    """Split a completion's text, or a chat message, into thinking and answer.

    Thinking stands in one of `THINKING_FIELDS` or in parts of its own, or leads the text. There `<think>` is
    missing if the chat template wrote it, and any closing tag if the reply was cut off. Tags further on
    belong to the answer.
    """
    if isinstance(message, str):
        message = {"content": message}
    text = content_of(message)
    fields = [*(message.get(name) for name in THINKING_FIELDS), _thinking_parts(message)]
    thoughts = [field for field in fields if field and isinstance(field, str)][:1]
    for tags in families:
        if tags is not THINK:
            text = _take_thinking(text, tags, thoughts)
    before, closed, after = text.partition(CLOSE)
    if closed and OPEN not in before and not thoughts:
        thoughts.append(before)
        text = after
    # A model that is asked for these tags may write them after its own thinking.
    text = _take_thinking(text, THINK, thoughts)
    if not thoughts:
        return Message(None, text)
    # llama.cpp can send the same thinking both in the field and in the text.
    distinct = dict.fromkeys(thought.strip() for thought in thoughts)
    return Message(_encodable("\n\n".join(distinct).strip()), text.lstrip())


def _take_thinking(text: str, tags: Tags, thoughts: list[str]) -> str:
    """Add the thinking with which a text begins to `thoughts`, and return the rest."""
    block = re.compile(rf"\s*{tags.opening}(.*?)(?:{tags.closing}|\Z)", re.DOTALL)
    position = 0
    while thought := block.match(text, position):
        thoughts.append(thought[1])
        position = thought.end()
    if tags.answer and (header := re.compile(rf"\s*{tags.answer}").match(text, position)):
        position = header.end()
    if position and tags.end:
        return re.sub(rf"{tags.end}\s*\Z", "", text[position:])
    return text[position:]


def _thinking_parts(message: Mapping[str, Any]) -> str:
    """Join the content's parts of the type `thinking`, each of which holds a text or parts of text."""
    content = message.get("content")
    parts = [part for part in content if isinstance(part, Mapping)] if isinstance(content, list) else []
    thinking = [part.get("thinking") for part in parts if part.get("type") == "thinking"]
    return "".join(content_of({"content": inner}) for inner in thinking)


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


def read_transcript(transcript: bytes, exchanges: Sequence[Exchange]) -> list[Bodies | None]:
    """Give each exchange's texts, or None where its line does not hold those whose hashes it gives."""
    lines = transcript.split(b"\n", len(exchanges))
    lines += [b""] * (len(exchanges) - len(lines))
    return [_bodies_in(line, exchange) for line, exchange in zip(lines, exchanges, strict=False)]


def exchanges_with_bodies(
    evidence: Evidence[Any, Any, Any], entry: Entry[Any]
) -> list[tuple[Exchange, Bodies | None]]:
    """Read a unit's transcript for display. One that is withheld or too large to hold has no texts."""
    exchanges = list(exchanges_in(entry.result))
    attached = entry.attachments.get(TRANSCRIPT)
    is_readable = bool(exchanges) and attached is not None and attached.size <= MAX_RECORD_BYTES
    transcript = evidence.attachment(entry, TRANSCRIPT) if is_readable else None
    return list(zip(exchanges, read_transcript(transcript or b"", exchanges), strict=True))


def _bodies_in(line: bytes, exchange: Exchange) -> Bodies | None:
    try:
        bodies = decode(line, Bodies)
    except BadEvidence:
        return None
    found = (sha256(bodies.request.encode()), sha256(bodies.response.encode()))
    return bodies if found == (exchange.request_sha256, exchange.response_sha256) else None


def unsplit_messages(evidence: Evidence[Any, Any, Any], entry: Entry[Any]) -> dict[int, dict[str, Any]]:
    """Find the replies whose thinking the runner did not split off, by their place among the exchanges.

    They are read from the transcript, which may be withheld, so no summary may rest on them.
    """
    unsplit = {}
    for place, (exchange, bodies) in enumerate(exchanges_with_bodies(evidence, entry)):
        if bodies is None or exchange.outcome != "reply" or exchange.thinking_split:
            continue
        message = message_in(bodies.response)
        if message and split_thinking(message).thinking is not None:
            unsplit[place] = message
    return unsplit
