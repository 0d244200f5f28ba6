"""Read the questions that are never trained on: the built-in ones, or the user's file."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from benchseal.errors import CannotProceed
from benchseal.protocols.rlvr.grading import holds_answer
from benchseal.protocols.rlvr.records import Question
from benchseal_runners.ipo.row_files import BadRow, read_rows

BUILT_IN = Path(__file__).with_name("questions.jsonl")
_EXAMPLE = 'A row is like {"question": "What is the capital of Peru?", "answer": "Lima"}.'


class _Row(msgspec.Struct):
    question: str
    answer: str | int | float
    id: str | int | None = None


def _question(row: object, number: int, redact: Callable[[str], str]) -> Question:
    if isinstance(row, BadRow):
        raise row
    try:
        given = msgspec.convert(row, _Row)
    except msgspec.ValidationError as error:
        raise BadRow(str(error)) from None
    texts = (f"Question/{number}" if given.id is None else given.id, given.question, given.answer)
    name, question, answer = (str(text).replace("\r\n", "\n").strip() for text in texts)
    answer = " ".join(answer.split())  # A pasted no-break space would match no reply.
    if not (name and question and answer):
        raise BadRow("has an empty id, question or answer")
    if holds_answer(question, answer):
        raise BadRow("has its answer in its question, so that repeating the question would pass")
    if any(redact(text) != text for text in (name, question, answer)):
        raise BadRow("holds a secret, the path of your home folder or a broken character")
    return Question(name, question, answer)


def load_questions(file: str | None, redact: Callable[[str], str]) -> list[Question]:
    """Read a second suite. A bad row stops the run before it starts, since a night's training rests on it."""
    path = Path(file).expanduser() if file else BUILT_IN
    questions: dict[str, Question] = {}
    for line, row in read_rows(path):
        try:
            question = _question(row, len(questions) + 1, redact)
            if questions.setdefault(question.id, question) is not question:
                raise BadRow(f"repeats the id {question.id}")
        except BadRow as error:
            raise CannotProceed(f"{path}:{line}: {error}.", _EXAMPLE) from None
    if not questions:
        raise CannotProceed(f"{path} has no question.", _EXAMPLE)
    return list(questions.values())
