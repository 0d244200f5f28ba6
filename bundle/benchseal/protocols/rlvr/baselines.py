"""Rules that answer without reading the program: give one constant, or copy from the prompt.

Each kind's best rule is picked on the held-out tasks themselves, so it is a ceiling for such guessing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from benchseal.protocols.ipo.grading import Abduction, Induction
from benchseal.protocols.ipo.records import TaskKind
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.ipo.values import NotData, read, read_arguments, same, write
from benchseal.protocols.rlvr.grading import in_form, recorded_grade
from benchseal.protocols.rlvr.records import BaselineName, Baselines

CONSTANTS_TRIED = 3
_PLAIN_ARGUMENTS = ("0", "1", "[]", "''")
_PLACES = tuple(product((0, 1, 2), ("", "[0]", "[1]", "[-1]")))
"""An argument, and perhaps one of its items."""


@dataclass(frozen=True)
class Guess:
    """One rule's answer to one task."""

    baseline: BaselineName
    rule: str
    task: IpoTask
    completion: str

    @property
    def key(self) -> str:
        return f"{self.baseline}: {self.rule}"


def _commonest(texts: Iterable[str]) -> list[str]:
    return [text for text, _ in Counter(texts).most_common(CONSTANTS_TRIED)]


def _constants(kind: TaskKind, tasks: Sequence[IpoTask]) -> list[str]:
    if kind == "induction":
        hidden = (task.truth.hidden for task in tasks if isinstance(task.truth, Induction))
        return _commonest(output for pairs in hidden for _, output in pairs)
    usual = _commonest(task.answer for task in tasks)
    return usual if kind == "deduction" else list(dict.fromkeys([*usual, *_PLAIN_ARGUMENTS]))


def _returning(truth: Induction, expression: str) -> str:
    return (
        f"from collections import *\ndef {truth.function_name}(*arguments, **named):\n    return {expression}"
    )


def _copies(task: IpoTask) -> Iterator[tuple[str, str]]:
    """Yield each rule of copying that fits a task, with its answer."""
    truth = task.truth
    if isinstance(truth, Abduction):
        yield "output", truth.output
        yield "[output]", f"[{truth.output}]"
        yield "output, output", f"{truth.output}, {truth.output}"
        return
    arguments = [] if isinstance(truth, Induction) else read_arguments(task.input)[0]
    for place, item in _PLACES:
        rule = f"arguments[{place}]{item}"
        if isinstance(truth, Induction):
            yield rule, _returning(truth, rule)
        elif place < len(arguments) and (not item or type(arguments[place]) in (list, tuple, str)):
            with suppress(IndexError, NotData):
                yield rule, write(arguments[place][int(item[1:-1])] if item else arguments[place])


def guesses(held_out: Sequence[IpoTask]) -> Iterator[Guess]:
    """Yield every rule's answer to every task."""
    for kind in dict.fromkeys(task.kind for task in held_out):
        tasks = [task for task in held_out if task.kind == kind]
        constants = _constants(kind, tasks)
        for task in tasks:
            for constant in constants:
                answer = _returning(task.truth, constant) if isinstance(task.truth, Induction) else constant
                yield Guess("constant", constant, task, in_form(answer))
            yield from (Guess("copy", rule, task, in_form(answer)) for rule, answer in _copies(task))


def right_guesses(held_out: Sequence[IpoTask], recorded: Baselines) -> list[Guess] | None:
    """List the guesses that are correct by the recorded calls. None if those are not grading's calls."""
    right, used = [], 0
    for guess in guesses(held_out):
        returned = recorded.returned.get(guess.key, {}).get(guess.task.id, ())
        used += bool(returned)
        earned = recorded_grade(guess.task.truth, guess.completion, returned)
        if earned is None:
            return None
        if earned == "correct":
            right.append(guess)
    return right if used == sum(map(len, recorded.returned.values())) else None


def _holds(value: object, wanted: object) -> bool:
    if same(value, wanted):
        return True
    if isinstance(value, dict):
        return any(_holds(item, wanted) for item in (*value, *value.values()))
    if isinstance(value, str):
        return isinstance(wanted, str) and len(wanted) == 1 and wanted in value
    return isinstance(value, list | tuple | set | frozenset) and any(_holds(item, wanted) for item in value)


def trivial_tasks(held_out: Sequence[IpoTask], right: Iterable[Guess]) -> set[str]:
    """Name the tasks that IPO marks, that some rule solves, or whose output lies anywhere in their input."""
    trivial = {guess.task.id for guess in right} | {task.id for task in held_out if task.trivial}
    for task in held_out:
        if task.kind == "deduction" and _holds(read_arguments(task.input), read(task.answer)):
            trivial.add(task.id)
    return trivial
