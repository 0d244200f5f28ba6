"""Deduction, abduction and induction tasks from a problem's triples."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Protocol

from benchseal.format.records import sha256
from benchseal.protocols.ipo.grading import Abduction, Deduction, Induction, Truth, has_tags
from benchseal.protocols.ipo.records import (
    KINDS,
    Extraction,
    IpoSpec,
    Split,
    TaskKind,
    Triple,
    mbpp_id,
    program_passed,
)
from benchseal.protocols.ipo.values import MAX_READ_CHARACTERS, read, read_arguments, same

MAX_PAIR_CHARACTERS = 1000
MAX_PAIRS = 12
MIN_PAIRS = 2
TEST_PERCENT = 10
CONSTANTS = frozenset(
    {"True", "False", "None", "0", "1", "-1", "0.0", "1.0", "''", "[]", "()", "{}", "set()"}
)
"""What one would guess without reading the program."""

_FORM = "Reply in exactly this form:\n<think>your reasoning</think><answer>{}</answer>"
_DEDUCTION = """Here is a Python program.

```python
{program}
```

What does `{name}({input})` return? Give the value as a Python literal, not as an expression.

""" + _FORM.format("the value")
_ABDUCTION = """Here is a Python program.

```python
{program}
```

Find arguments for which `{name}` returns `{output}`. Give them as Python literals, separated by commas, \
as they would stand between the brackets of the call.

""" + _FORM.format("the arguments")
_INDUCTION = """A Python function named `{name}` gives these results.

```
{pairs}
```

Write the function. It will be tested on other inputs.

""" + _FORM.format("the code")


class TaskRules(Protocol):
    """The part of a plan that decides which tasks the triples give."""

    @property
    def seed(self) -> int: ...

    @property
    def tasks_per_kind(self) -> int: ...

    @property
    def programs(self) -> str: ...


@dataclass(frozen=True)
class IpoTask:
    id: str
    problem: str
    kind: TaskKind
    prompt: str
    truth: Truth
    answer: str
    """One answer that is right."""
    by_constant: bool
    by_copy: bool
    input: str = ""
    """The arguments that a deduction shows."""

    @property
    def trivial(self) -> bool:
        return self.by_constant or self.by_copy

    @property
    def split(self) -> Split:
        return split_of(self.problem)


def split_of(problem: str, test_percent: int = TEST_PERCENT) -> Split:
    """Say whether a problem is for training or held out.

    It follows from the id alone, so that no other run or subset moves the problem. `12` goes where `Mbpp/12`
    does, which is what version 1 called it: nothing that it exported for training is held out now.
    """
    return "test" if int(sha256(mbpp_id(problem).encode()), 16) % 100 < test_percent else "train"


def make_tasks(spec: TaskRules, found: Mapping[str, Extraction]) -> list[IpoTask]:
    """Build the deduction, abduction and induction tasks from the triples.

    A problem gives equally many tasks of each kind that it allows, and no prompt is given twice.
    """
    tasks: list[IpoTask] = []
    seen: set[str] = set()
    for problem, extraction in found.items():
        maker = _TaskMaker(spec, problem, extraction)
        kinds = (maker.deductions(), maker.abductions(), maker.inductions())
        offers = [offer for kind in kinds if (offer := _fresh(kind, seen, spec.tasks_per_kind))]
        for offer in offers:
            kept = offer[: min(map(len, offers))]
            tasks += kept
            seen.update(task.prompt for task in kept)
    return tasks


def _fresh(candidates: Iterable[IpoTask], seen: set[str], wanted: int) -> list[IpoTask]:
    fresh: dict[str, IpoTask] = {}
    for task in candidates:
        if task.prompt not in seen and not has_tags(task.answer) and len(task.answer) <= MAX_READ_CHARACTERS:
            fresh.setdefault(task.prompt, task)
        if len(fresh) == wanted:
            break
    return list(fresh.values())


def sample_tasks(spec: IpoSpec, tasks: Sequence[IpoTask]) -> list[IpoTask]:
    """Pick the tasks to ask, from the plan's split: the kinds in turn, seeded, with trivial tasks last."""
    wanted = [task for task in tasks if not spec.split or task.split == spec.split]
    shuffled = sorted(wanted, key=lambda task: (task.trivial, sha256(f"{spec.seed}/{task.id}".encode())))
    by_kind = [[task for task in shuffled if task.kind == kind] for kind in KINDS]
    return [task for turn in zip_longest(*by_kind) for task in turn if task][: spec.answers]


def is_usable(triple: Triple) -> bool:
    """Say whether a triple is quick and short enough to make a task from."""
    return triple.within_steps and len(triple.input) + len(triple.actual_output) <= MAX_PAIR_CHARACTERS


def _varied(triples: Iterable[Triple]) -> list[Triple]:
    """One triple for each output, then a second for each, and so on."""
    by_output: dict[str, list[Triple]] = {}
    for triple in triples:
        by_output.setdefault(triple.actual_output, []).append(triple)
    return [triple for turn in zip_longest(*by_output.values()) for triple in turn if triple]


def _copied_from(triple: Triple) -> set[int]:
    """The places of the arguments that are the output."""
    if triple.actual_output not in triple.input:
        return set()
    positional, named = read_arguments(triple.input)
    output = read(triple.actual_output)
    return {place for place, value in enumerate([*positional, *named.values()]) if same(value, output)}


class _TaskMaker:
    def __init__(self, spec: TaskRules, problem: str, found: Extraction) -> None:
        self.spec, self.problem, self.found = spec, problem, found
        self.name, self.program = found.function_name, found.shown_program
        usable: dict[str, Triple] = {}
        for triple in found.triples:
            if is_usable(triple):
                usable.setdefault(triple.input, triple)
        self.triples = _varied(usable.values())
        self.outputs = Counter(triple.actual_output for triple in self.triples)

    def _task(
        self,
        kind: TaskKind,
        number: int,
        prompt: str,
        truth: Truth,
        answer: str,
        *,
        constant: bool,
        copy: bool,
    ) -> IpoTask:
        return IpoTask(
            f"{self.problem}_{kind}_{number}", self.problem, kind, prompt, truth, answer, constant, copy
        )

    def _is_usual(self, output: str) -> bool:
        return self.outputs[output] > max(1, len(self.triples) // 2)

    def deductions(self) -> Iterator[IpoTask]:
        for number, triple in enumerate(self.triples):
            output = triple.actual_output
            prompt = _DEDUCTION.format(program=self.program, name=self.name, input=triple.input)
            constant, copy = output in CONSTANTS or self._is_usual(output), bool(_copied_from(triple))
            task = self._task(
                "deduction", number, prompt, Deduction(output), output, constant=constant, copy=copy
            )
            yield replace(task, input=triple.input)

    def abductions(self) -> Iterator[IpoTask]:
        for number, triple in enumerate(self.triples[: len(self.outputs)]):
            output = triple.actual_output
            prompt = _ABDUCTION.format(program=self.program, name=self.name, output=output)
            truth = Abduction(self.program, self.name, output)
            constant = output in CONSTANTS or self._is_usual(output) or not triple.input
            copy = triple.fixed_point or bool(_copied_from(triple))
            yield self._task("abduction", number, prompt, truth, triple.input, constant=constant, copy=copy)

    def inductions(self) -> Iterator[IpoTask]:
        passed = program_passed(self.found, is_reference=self.spec.programs == "reference")
        if not passed or len(self.triples) < MIN_PAIRS:
            return
        for number in range(2 * self.spec.tasks_per_kind):
            salt = f"{self.spec.seed}/{self.problem}/{number}/"
            shuffled = sorted(self.triples, key=lambda triple: sha256((salt + triple.input).encode()))
            # Dealing equal outputs in a row puts each output on both sides, where it occurs twice.
            chosen = _varied(shuffled)[:MAX_PAIRS]
            pairs = sorted(chosen, key=lambda triple: sha256((salt + triple.actual_output).encode()))
            shown, hidden = pairs[number % 2 :: 2], pairs[1 - number % 2 :: 2]
            lines = sorted(f"{self.name}({triple.input}) -> {triple.actual_output}" for triple in shown)
            prompt = _INDUCTION.format(name=self.name, pairs="\n".join(lines))
            truth = Induction(self.name, tuple((triple.input, triple.actual_output) for triple in hidden))
            constant = len({triple.actual_output for triple in hidden}) == 1
            copy = bool(set.intersection(*map(_copied_from, hidden)))
            yield self._task("induction", number, prompt, truth, self.program, constant=constant, copy=copy)
