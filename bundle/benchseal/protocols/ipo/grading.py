"""From a completion to its grade. Nothing here runs an answer: that is left to `returns`."""

import re
from collections.abc import Callable, Mapping

from benchseal.format.records import Record
from benchseal.protocols.ipo.records import Grade
from benchseal.protocols.ipo.values import MAX_READ_CHARACTERS, NotData, read_arguments, same_text

REWARDS: Mapping[Grade, float] = {"correct": 1.0, "wrong": -0.5, "malformed": -1.0}

_FENCED = re.compile(r"```(?:[A-Za-z0-9]*[ \t]*\n)?(.*)```", re.DOTALL)


class Call(Record, frozen=True):
    """All that the sandbox is told. It never holds the value that is expected."""

    program: str
    function_name: str
    input: str


class Deduction(Record, frozen=True):
    output: str


class Abduction(Record, frozen=True):
    program: str
    function_name: str
    output: str


class Induction(Record, frozen=True):
    function_name: str
    hidden: tuple[tuple[str, str], ...]


Truth = Deduction | Abduction | Induction


def has_tags(text: str) -> bool:
    return "<answer>" in text or "</answer>" in text


def answer_in(completion: str) -> str | None:
    """Extract the one `<answer>` that follows `<think>`; None for any other form."""
    text = completion.replace("\r\n", "\n").strip()
    _, closed, rest = text.partition("</think>")
    rest = rest.lstrip()
    if not (text.startswith("<think>") and closed and rest.startswith("<answer>")):
        return None
    answer = rest.removeprefix("<answer>").removesuffix("</answer>")
    if not rest.endswith("</answer>") or has_tags(answer):
        return None
    fenced = _FENCED.fullmatch(answer.strip())
    return fenced[1] if fenced else answer


def grade(truth: Truth, completion: str, returns: Callable[[Call], str | None]) -> Grade:
    """Grade a completion as correct, wrong or malformed.

    `returns` gives a call's written value, or None if it has none. No call follows a wrong one.
    """
    answer = answer_in(completion)
    if answer is None:
        return "malformed"
    return "correct" if len(answer) <= MAX_READ_CHARACTERS and _is_right(truth, answer, returns) else "wrong"


def _is_right(truth: Truth, answer: str, returns: Callable[[Call], str | None]) -> bool:
    def gives(program: str, name: str, arguments: str, output: str) -> bool:
        value = returns(Call(program, name, arguments))
        return value is not None and same_text(output, value)

    if isinstance(truth, Deduction):
        return same_text(truth.output, answer)
    if isinstance(truth, Induction):
        code = _unindented(answer)
        return bool(truth.hidden) and all(gives(code, truth.function_name, *pair) for pair in truth.hidden)
    try:
        read_arguments(answer)
    except NotData:
        return False
    return gives(truth.program, truth.function_name, answer, truth.output)


def _unindented(code: str) -> str:
    """Code may follow the tag after a space, or stand indented as a whole on the lines below it."""
    first, *rest = code.rstrip().split("\n")
    if first.strip():
        return "\n".join([first.lstrip(), *rest])
    opening = next((line for line in rest if line.strip()), "")
    margin = opening[: len(opening) - len(opening.lstrip())]
    return "\n".join(line.removeprefix(margin) for line in rest)
