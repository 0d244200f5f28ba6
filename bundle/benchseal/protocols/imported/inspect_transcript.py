"""An Inspect log's samples as conversations, for display."""

import re
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

from benchseal.protocols.imported.format import Choice, Grade, Message, Transcript, tool_call
from benchseal.protocols.imported.inspect_log import Log, LoggedSample, Score
from benchseal.protocols.imported.originals import Originals
from benchseal.protocols.imported.results import as_text

_GRADES = {"C": "correct", "I": "incorrect", "P": "partly correct", "N": "no answer"}


def transcripts(originals: Originals) -> Iterator[Transcript]:
    for name in sorted(originals.names):
        spec = Log(originals, name).read_header().eval
        has_epochs = (spec.config.epochs or 1) > 1
        for sample in Log(originals, name).samples():
            scores = sample.scores or ({"score": sample.score} if sample.score else {})
            targets = sample.target if isinstance(sample.target, list) else [sample.target]
            yield Transcript(
                as_text(spec.task),
                as_text(sample.id),
                attempt=sample.epoch if has_epochs else None,
                messages=[_message(sample, message) for message in _logged_messages(sample)],
                choices=_choices(sample, targets, scores),
                target="\n".join(as_text(target) for target in targets if target is not None),
                grades=[_grade(sample, scorer, score) for scorer, score in scores.items()],
                error=as_text((sample.error or {}).get("message") or ""),
            )


def _dicts(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list | tuple) else []


def _logged_messages(sample: LoggedSample) -> list[dict[str, Any]]:
    """What the model saw and wrote. A solver can rewrite the input, so that counts only without messages."""
    messages = _dicts(sample.messages) or _dicts(sample.input) or [{"role": "user", "content": sample.input}]
    if any(message.get("role") == "assistant" for message in _dicts(sample.messages)):
        return messages
    match sample.output:
        case {"choices": [{"message": dict() as reply}, *_]}:
            return [*messages, {"role": "assistant", **reply}]
        case {"completion": completion} if completion:
            return [*messages, {"role": "assistant", "content": completion}]
    return messages


def _message(sample: LoggedSample, logged: dict[str, Any]) -> Message:
    content = logged.get("content") or ""
    thoughts = [part for part in _dicts(content) if part.get("type") == "reasoning"]
    if thoughts:
        content = [part for part in content if part not in thoughts]
    # Redacted reasoning is a cipher text, and may come with a summary.
    thinking = [part.get("summary" if part.get("redacted") else "reasoning") for part in thoughts]
    thinking.append(logged.get("reasoning"))
    text = sample.text_of(content)
    if isinstance(logged.get("error"), dict):
        text = f"{text}\n{as_text(logged['error'].get('message'))}".strip()
    calls = _dicts(logged.get("tool_calls"))
    return {
        "role": as_text(logged.get("role")),
        "content": text,
        "reasoning_content": "\n".join(sample.text_of(thought) for thought in thinking if thought),
        "tool_calls": [tool_call(call.get("function"), call.get("arguments")) for call in calls],
    }


def _choices(sample: LoggedSample, targets: list[Any], scores: dict[str, Score]) -> list[Choice]:
    """Choices go by letters, in a target and in the answer that a scorer found: `B`, or `A, C`."""
    if not isinstance(sample.choices, list):
        return []
    answers = (score.answer for score in scores.values() if isinstance(score.answer, str))
    picked = next((answer for answer in answers if re.fullmatch(r"[A-Z](, ?[A-Z])*", answer)), "")
    return [
        Choice(f"{letter}) {as_text(text)}", letter in picked, letter in targets)
        for letter, text in zip(ascii_uppercase, sample.choices, strict=False)
    ]


def _in_words(value: object) -> object:
    if isinstance(value, dict):
        return {key: _in_words(part) for key, part in value.items()}
    return _GRADES.get(value, value) if isinstance(value, str) else value


def _grade(sample: LoggedSample, scorer: str, score: Score) -> Grade:
    answer, explanation = (sample.text_of(text or "") for text in (score.answer, score.explanation))
    return Grade(as_text(scorer), _in_words(score.value), answer, explanation)
