"""An imported sample as a reader follows it: the conversation, the choices, the target and the grades."""

from collections.abc import Iterator

from benchseal.analysis.transcripts import ChatMessage, Part, chat_messages
from benchseal.protocols.imported.format import Choice, Grade, Transcript
from benchseal.protocols.imported.results import as_number, as_text
from benchseal.wording.imported import value_text


def sections(transcript: Transcript) -> Iterator[Part | list[ChatMessage]]:
    """Give one attempt's parts in order. `show` and the site each have their own way with a conversation."""
    if transcript.attempt:
        yield Part(f"Attempt {transcript.attempt}")
    chat = chat_messages(transcript.messages)
    if chat:
        yield chat
    if transcript.choices:
        yield Part("Choices", "\n".join(map(_choice, transcript.choices)))
    yield from (Part(title, text) for title, text in transcript.texts)
    if transcript.target:
        yield Part("Target", transcript.target)
    if transcript.error:
        yield Part("Error", transcript.error)
    replies = {message.text.strip() for message in chat if message.role == "assistant"}
    yield from (_grade(grade, replies) for grade in transcript.grades)


def _choice(choice: Choice) -> str:
    marks = []
    if choice.is_picked:
        marks.append("the model's pick")
    if choice.is_target:
        marks.append("the right answer")
    if choice.log_likelihood is not None:
        marks.append(f"log-likelihood {choice.log_likelihood[:8]}")
    return f"{choice.text}  [{'; '.join(marks)}]" if marks else choice.text


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "passed" if value else "failed"
    if isinstance(value, dict):
        return ", ".join(f"{as_text(name)} {_value(part)}" for name, part in value.items())
    number = as_number(value)
    return as_text(value)[:200] if number is None else value_text(number)


def _grade(grade: Grade, replies: set[str]) -> Part:
    """Scorers often give the whole reply as their answer or explanation, and it is shown only once."""
    lines = []
    if grade.answer and grade.answer.strip() not in replies:
        lines.append(f"The answer that it graded: {grade.answer}")
    if grade.explanation and grade.explanation.strip() not in replies:
        lines.append(grade.explanation)
    return Part(f"Grade by {grade.scorer}: {_value(grade.value)}", "\n\n".join(lines) or None)
