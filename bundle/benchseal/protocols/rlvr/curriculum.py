"""Which tasks are held out, and which are trained on at each step. All of it follows from the plan."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from benchseal.format.records import digest, sha256
from benchseal.protocols.ipo.records import Extraction, IpoEvidence, TaskKind, extractions
from benchseal.protocols.ipo.tasks import IpoTask, TaskRules, make_tasks, split_of
from benchseal.protocols.ipo.values import read, read_arguments
from benchseal.protocols.rlvr.easy import easy_problems
from benchseal.protocols.rlvr.records import (
    HELD_OUT_TASKS,
    TRAINING_TASKS,
    Evaluation,
    Example,
    RlvrEvidence,
    RlvrResult,
    RlvrSpec,
)
from benchseal.protocols.rlvr.schedule import Unit


@dataclass(frozen=True)
class _OwnRules:
    """For triples that no IPO run made."""

    seed: int
    tasks_per_kind: int
    programs: str = "reference"


def _shuffled(tasks: Iterable[IpoTask], salt: str) -> list[IpoTask]:
    return sorted(tasks, key=lambda task: sha256(f"{salt}/{task.id}".encode()))


def _by_kind(tasks: Iterable[IpoTask]) -> list[list[IpoTask]]:
    kinds: dict[TaskKind, list[IpoTask]] = {}
    for task in tasks:
        kinds.setdefault(task.kind, []).append(task)
    return [kinds[kind] for kind in sorted(kinds)]


def _answer_type(task: IpoTask) -> tuple[str, ...]:
    if task.kind == "induction":
        return (task.kind,)
    values = [read(task.answer)] if task.kind == "deduction" else read_arguments(task.answer)[0]
    return (task.kind, *(type(value).__name__ for value in values))


class TaskPool:
    """Training tasks in a seeded order, with the kinds in turn. A kind that runs out starts again."""

    def __init__(self, spec: RlvrSpec, tasks: Sequence[IpoTask], names: Mapping[str, str]) -> None:
        self.tasks = {task.id: task for task in tasks}
        self._spec, self._names = spec, names
        self._kinds = _by_kind(_shuffled(tasks, f"{spec.seed}/train"))

    def _at(self, place: int) -> IpoTask:
        turn, kind = divmod(place, len(self._kinds))
        return self._kinds[kind][turn % len(self._kinds[kind])]

    def batch(self, number: int, step: int) -> list[IpoTask]:
        """Give the prompts of one step of round `number`."""
        training = self._spec.training
        first = ((number - 1) * training.steps + step - 1) * training.prompts
        return [self._at(first + place) for place in range(training.prompts)]

    def examples(self) -> tuple[Example, ...]:
        """Pair tasks with random training answers of the right type, which teaches only the form."""
        if not self.tasks:
            return ()
        training = self._spec.training
        alike: dict[tuple[str, ...], list[IpoTask]] = {}
        for task in self.tasks.values():
            alike.setdefault(_answer_type(task), []).append(task)
        examples = []
        # From the end of the order, so that the first steps do not get the same tasks.
        for place in range(-training.warm_start_steps * training.prompts, 0):
            task = self._at(place)
            others = alike[_answer_type(task)]
            other = others[int(sha256(f"{self._spec.seed}/warm/{place}".encode()), 16) % len(others)]
            answer = other.answer
            if task.kind == "induction":
                parts = re.split(rf"\b{re.escape(self._names[other.problem])}\b", answer, flags=re.ASCII)
                answer = self._names[task.problem].join(parts)
            examples.append(Example(task.id, answer))
        return tuple(examples)


@dataclass(frozen=True)
class Curriculum:
    spec: RlvrSpec
    ipo: IpoEvidence | None
    """None for the built-in family."""

    @cached_property
    def problems(self) -> Mapping[str, Extraction]:
        return extractions(self.ipo) if self.ipo else easy_problems()

    def _tasks(self, rules: TaskRules, found: Mapping[str, Extraction]) -> list[IpoTask]:
        spec = self.spec
        return [
            task
            for task in make_tasks(rules, found)
            if task.kind in spec.kinds
            and len(task.prompt) <= (spec.max_prompt_characters or len(task.prompt))
            and len(task.answer) <= (spec.max_answer_characters or len(task.answer))
        ]

    @cached_property
    def _all_tasks(self) -> list[IpoTask]:
        if self.spec.test_time:
            return []
        return self._tasks(self.ipo.plan.spec if self.ipo else _OwnRules(0, 3), self.problems)

    @cached_property
    def held_out_problems(self) -> frozenset[str]:
        """All that are kept from training, whether or not the evaluation's sample has them."""
        if self.spec.test_time:
            return frozenset()
        return frozenset(
            name for name in self.problems if split_of(name, self.spec.held_out_percent) == "test"
        )

    @cached_property
    def held_out(self) -> list[IpoTask]:
        """The tasks of every evaluation: a seeded sample, with the kinds in turn."""
        tasks = (task for task in self._all_tasks if task.problem in self.held_out_problems)
        turns = zip_longest(*_by_kind(_shuffled(tasks, f"{self.spec.seed}/test")))
        return [task for turn in turns for task in turn if task][: self.spec.eval_tasks]

    @cached_property
    def training(self) -> TaskPool:
        """The tasks of the other problems, less those that repeat a held-out program under another id."""
        kept_back = {self.problems[name].shown_program for name in self.held_out_problems}
        tasks = [
            task for task in self._all_tasks if self.problems[task.problem].shown_program not in kept_back
        ]
        return TaskPool(self.spec, tasks, _names(self.problems))

    def pool(self, unit: Unit, results: Mapping[str, RlvrResult]) -> TaskPool:
        """Give what a unit trains on. At test time, that comes from the programs that its arm wrote last."""
        if not self.spec.test_time:
            return self.training
        last = results[unit.last_evaluation or ""]
        assert isinstance(last, Evaluation)
        found = {attempt.problem: attempt.practice for attempt in last.programs}
        rules = _OwnRules(self.spec.seed, self.ipo.plan.spec.tasks_per_kind if self.ipo else 3)
        return TaskPool(self.spec, self._tasks(rules, found), _names(found))

    def test_inputs(self, problem: str) -> set[str]:
        """Give the inputs with which a problem's tests call its function."""
        return tested_inputs(self.problems[problem])

    def hashes(self) -> dict[str, str]:
        """Hash the prompts and truths, for the plan's inputs."""

        def of(tasks: Iterable[IpoTask]) -> str:
            return digest([(task.id, task.prompt, task.truth) for task in tasks])

        if self.spec.test_time:
            return {
                HELD_OUT_TASKS: digest({name: sorted(self.test_inputs(name)) for name in self.spec.test_time})
            }
        return {TRAINING_TASKS: of(self.training.tasks.values()), HELD_OUT_TASKS: of(self.held_out)}


def _names(found: Mapping[str, Extraction]) -> dict[str, str]:
    return {problem: extraction.function_name for problem, extraction in found.items()}


def tested_inputs(found: Extraction) -> set[str]:
    """Give the inputs that came from a problem's tests, whether or not they gave a triple."""
    inputs = {triple.input for triple in found.triples if triple.origin != "synthetic"}
    return inputs | {item.input for item in found.rejections if item.origin != "synthetic" and item.input}


def curriculum_of(evidence: RlvrEvidence) -> Curriculum:
    spec = evidence.plan.spec
    return Curriculum(spec, evidence.earlier["ipo"] if spec.tasks == "ipo" else None)
