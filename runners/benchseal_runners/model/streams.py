"""Put a streamed reply together, into the chat completion that the server would have sent whole."""

import json
import time
from typing import Any

from benchseal.protocols.shared.replies import THINKING_FIELDS

_TEXTS = ("content", "refusal", *THINKING_FIELDS)
"""The fields of a message that come in pieces."""


class BrokenStream(Exception):
    """An event is no part of a chat completion."""


class Stream:
    """The events of one response, and when they came. Times are seconds since the request."""

    def __init__(self) -> None:
        self.pieces = 0
        """Events with some of the reply. Most servers send one for each token."""
        self.first_piece = 0.0
        self.last_piece = 0.0
        self.longest_wait = 0.0
        """For a piece, the first one too."""
        self.size = 0
        """About that of the completion so far, in bytes."""
        self.error: dict[str, Any] | None = None
        """The event with which the server gave up."""
        self._began = time.monotonic()
        self._completion: dict[str, Any] = {}
        self._choice: dict[str, Any] = {}
        self._message: dict[str, Any] = {"role": "assistant"}
        self._texts: dict[str, list[Any]] = {}

    @property
    def is_whole(self) -> bool:
        """Only a finish reason shows that. A proxy may add `[DONE]` to a stream that broke behind it."""
        return bool(self._choice.get("finish_reason"))

    @property
    def first_token_ms(self) -> int | None:
        return int(self.first_piece * 1000) if self.pieces else None

    def add(self, data: str) -> None:
        try:
            event = json.loads(data)
            if event.get("error") or event.get("object") == "error":
                self.error = event
                return
            for choice in event.pop("choices", None) or ():
                if not choice.get("index"):
                    self._add_choice(choice)
            event.pop("prompt_progress", None)
            _update(self._completion, event)
        except (ValueError, AttributeError, TypeError, RecursionError):
            raise BrokenStream from None

    def _add_choice(self, choice: dict[str, Any]) -> None:
        delta = choice.pop("delta", None) or {}
        texts = {name: delta.pop(name) for name in _TEXTS if delta.get(name)}
        for name, text in texts.items():
            self._texts.setdefault(name, []).append(text)
        tokens = (choice.pop("logprobs", None) or {}).get("content") or []
        if tokens:
            self._choice.setdefault("logprobs", {"content": []})["content"] += tokens
        _extend(self._message, delta)
        _extend(self._choice, choice)
        self.size += len(json.dumps([*texts.values(), *tokens, *_lists(delta), *_lists(choice)]))
        if texts or tokens:
            self._count_piece()

    def _count_piece(self) -> None:
        now = time.monotonic() - self._began
        if not self.pieces:
            self.first_piece = now
        self.longest_wait = max(self.longest_wait, now - self.last_piece)
        self.last_piece = now
        self.pieces += 1

    def text(self) -> str:
        """Give the completion so far, as JSON."""
        texts = {name: _joined(pieces) for name, pieces in self._texts.items()}
        choice = {**self._choice, "message": {"content": "", **self._message, **texts}}
        completion = {**self._completion, "object": "chat.completion", "choices": [choice]}
        # A character can come as the two halves of its surrogate pair, in two events.
        text = json.dumps(completion, ensure_ascii=False)
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _update(whole: dict[str, Any], part: dict[str, Any]) -> None:
    """Keep each field's last value that is not empty."""
    for name, value in part.items():
        if value or name not in whole:
            whole[name] = value


def _lists(part: dict[str, Any]) -> list[list[Any]]:
    return [value for value in part.values() if isinstance(value, list)]


def _extend(whole: dict[str, Any], part: dict[str, Any]) -> None:
    """Do as `_update`, but join lists, such as vLLM's `token_ids`."""
    for name, value in part.items():
        if isinstance(value, list) and isinstance(whole.get(name), list):
            whole[name] += value
        else:
            _update(whole, {name: value})


def _joined(pieces: list[Any]) -> str | list[Any]:
    """Mistral sends its thinking as lists of parts, and then its answer as plain text."""
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    parts: list[Any] = []
    for piece in pieces:
        parts += piece if isinstance(piece, list) else [{"type": "text", "text": piece}]
    return parts
