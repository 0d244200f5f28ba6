"""An agent's conversation, from a file in Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from typing import Any

from benchseal.protocols.imported.format import Message, tool_call
from benchseal.protocols.imported.originals import Originals, Shape, read_json, shaped
from benchseal.protocols.imported.results import as_text


class _Call(Shape, frozen=True):
    function_name: str = ""
    arguments: Any = None


class _Observation(Shape, frozen=True):
    results: tuple[dict[str, Any], ...] = ()


class _Turn(Shape, frozen=True):
    source: str
    message: Any = ""
    reasoning_content: str | None = None
    tool_calls: tuple[_Call, ...] | None = None
    observation: _Observation | None = None


class _Trajectory(Shape, frozen=True):
    steps: tuple[_Turn, ...]


def _text(content: object) -> str:
    if not isinstance(content, list):
        return as_text(content or "")
    parts = (part.get("text") or f"[{part.get('type')}]" for part in content if isinstance(part, dict))
    return "\n".join(map(as_text, parts))


def trajectory_messages(originals: Originals, name: str) -> Iterator[Message]:
    for turn in shaped(read_json(originals, name), _Trajectory, name).steps:
        yield {
            "role": "assistant" if turn.source == "agent" else as_text(turn.source),
            "content": _text(turn.message),
            "reasoning_content": _text(turn.reasoning_content),
            "tool_calls": [tool_call(call.function_name, call.arguments) for call in turn.tool_calls or ()],
        }
        for result in turn.observation.results if turn.observation else ():
            yield {"role": "tool", "content": _text(result.get("content"))}
