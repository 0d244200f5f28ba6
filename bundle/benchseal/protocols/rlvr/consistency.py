"""Find contradictions in an RLVR run's records."""

from collections.abc import Iterator, Mapping
from itertools import islice

from benchseal.format.records import Problem, brief
from benchseal.format.run_folder import Entry
from benchseal.protocols.ipo.consistency import extraction_faults
from benchseal.protocols.ipo.pins import decode_problems
from benchseal.protocols.ipo.records import PROBLEMS, Grade, IpoProblem
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.rlvr.baselines import right_guesses
from benchseal.protocols.rlvr.curriculum import Curriculum, TaskPool, curriculum_of, tested_inputs
from benchseal.protocols.rlvr.grading import completion_of, decode_questions, group_rewards, recorded_grade
from benchseal.protocols.rlvr.records import (
    SECOND_SUITE,
    Answer,
    Attempt,
    Baselines,
    Evaluation,
    Group,
    RlvrEvidence,
    RlvrResult,
    Rollout,
    Steps,
    WarmStart,
)
from benchseal.protocols.rlvr.schedule import Unit, has_trained, schedule, weights_source


def check(evidence: RlvrEvidence) -> Iterator[Problem]:
    """Check the plan, and then each unit in turn. A unit rests on those before it, so it stops at a fault."""
    fault = _plan_fault(evidence)
    if fault:
        yield evidence.contradiction(fault)
        return
    checker = _UnitChecker(evidence)
    if checker.curriculum.hashes().items() - evidence.plan.inputs.items():
        yield evidence.contradiction("has other hashes of its tasks than its problems and settings give")
        return
    for unit, entry in zip(schedule(evidence.plan.spec), evidence.units.values(), strict=False):
        if entry.id != unit.id:
            faults = [f"is finished, but {unit.id}, which comes before it, is not"]
        elif type(entry.result) is not unit.kind:
            faults = ["is the record of another stage"]
        else:
            faults = list(checker.faults(unit, entry))
        if faults:
            yield from (evidence.contradiction(fault, entry) for fault in faults)
            return


def _plan_fault(evidence: RlvrEvidence) -> str | None:
    spec, units = evidence.plan.spec, evidence.plan.units
    if tuple(unit.id for unit in islice(schedule(spec), len(units) + 1)) != units:
        return "has other units than its rounds and steps give"
    if SECOND_SUITE not in evidence.inputs:
        return f"does not carry {SECOND_SUITE}"
    if not spec.model.files:
        return "has no hashes of its base model"
    if spec.tasks == "easy":
        return "has test-time training on the built-in family, which has no tests" if spec.test_time else None
    ipo = evidence.earlier.get("ipo")
    if ipo is None or not ipo.finished:
        return "rests on an IPO run, and the run has no sound and finished one"
    if len(set(spec.test_time) & set(ipo.plan.spec.problems)) != len(spec.test_time):
        return "names a problem for test-time training twice, or one that the IPO run lacks"
    return None


class _UnitChecker:
    def __init__(self, evidence: RlvrEvidence) -> None:
        self.curriculum: Curriculum = curriculum_of(evidence)
        self._evidence, self._spec = evidence, evidence.plan.spec
        self._results = {unit: entry.result for unit, entry in evidence.units.items()}
        self._questions = list(decode_questions(evidence.inputs[SECOND_SUITE]))
        self._problems: Mapping[str, IpoProblem] = {}
        if self._spec.test_time:
            self._problems = decode_problems(evidence.earlier["ipo"].inputs[PROBLEMS])

    def faults(self, unit: Unit, entry: Entry[RlvrResult]) -> Iterator[str]:
        result, file = entry.result, self._spec.training.weights_file
        if (file in entry.attachments) != (unit.keeps_weights and has_trained(result)):
            yield f"lacks {file}, or has one although it ends no training"
        if isinstance(result, Steps | Evaluation):
            yield from self._weights_faults(unit, result.weights)
        if isinstance(result, Baselines):
            if right_guesses(self.curriculum.held_out, result) is None:
                yield "has other calls than grading the baselines' answers makes"
        elif isinstance(result, WarmStart):
            pool = self.curriculum.pool(unit, self._results)
            yield from self._leaks([example.task for example in result.examples], pool)
            if result.examples != pool.examples():
                yield "has other examples than the seed gives"
        elif isinstance(result, Steps):
            yield from self._steps_faults(unit, result)
        else:
            yield from self._evaluation_faults(result)

    def _weights_faults(self, unit: Unit, used: str | None) -> Iterator[str]:
        source = weights_source(unit, self._results)
        if source is None:
            if used is not None:
                yield "names trained weights, but comes before any training"
        elif used != self._evidence.units[source].attachments[self._spec.training.weights_file].sha256:
            yield f"used other weights than those that are sealed with {source}"

    def _leaks(self, tasks: list[str], pool: TaskPool) -> Iterator[str]:
        for task in dict.fromkeys(tasks):
            problem = task.rsplit("_", 2)[0]
            if task not in pool.tasks and problem in self.curriculum.held_out_problems:
                yield f"trained on {task}, although its problem {problem} is held out"

    def _steps_faults(self, unit: Unit, result: Steps) -> Iterator[str]:
        pool = self.curriculum.pool(unit, self._results)
        yield from self._leaks([group.task for groups in result.steps for group in groups], pool)
        if len(result.steps) != (len(unit.steps) if pool.tasks else 0):
            yield f"has {len(result.steps)} steps, which is not what the plan gives"
            return
        for step, groups in zip(unit.steps, result.steps, strict=False):
            tasks = pool.batch(unit.round, step)
            if [group.task for group in groups] != [task.id for task in tasks]:
                yield f"step {step} has other tasks than the seed gives"
                continue
            for place, (group, task) in enumerate(zip(groups, tasks, strict=True)):
                faults = self._group_faults(unit, step, place, group, task)
                yield from (f"step {step}, {task.id}: {fault}" for fault in faults)

    def _group_faults(self, unit: Unit, step: int, place: int, group: Group, task: IpoTask) -> Iterator[str]:
        if len(group.rollouts) != self._spec.training.samples:
            yield f"has {len(group.rollouts)} rollouts, not {self._spec.training.samples}"
        grades: list[Grade] = [rollout.grade for rollout in group.rollouts]
        rewards = group_rewards(self._spec, unit, step, place, grades)
        for number, (rollout, reward) in enumerate(zip(group.rollouts, rewards, strict=True), 1):
            yield from (f"rollout {number} {fault}" for fault in self._grade_faults(rollout, task))
            if rollout.reward != reward:
                yield f"rollout {number} has the reward {rollout.reward:g}, but the grades give {reward:g}"

    def _grade_faults(self, graded: Rollout | Answer, task: IpoTask) -> Iterator[str]:
        earned = recorded_grade(task.truth, completion_of(self._spec, graded.reply), graded.returned)
        if earned is None:
            yield "has other calls than its grading makes"
        elif earned != graded.grade:
            yield f"is graded {graded.grade}, but its reply and the recorded calls make it {earned}"

    def _evaluation_faults(self, result: Evaluation) -> Iterator[str]:
        held_out = self.curriculum.held_out
        if [recall.question for recall in result.second_suite] != self._questions:
            yield "does not answer each question of the second suite once"
        if [answer.task for answer in result.answers] != [task.id for task in held_out]:
            yield "answers other tasks than those that are held out"
        elif tuple(attempt.problem for attempt in result.programs) != self._spec.test_time:
            yield "has programs for other problems than the plan names"
        else:
            for answer, task in zip(result.answers, held_out, strict=True):
                yield from (f"the answer to {task.id} {fault}" for fault in self._grade_faults(answer, task))
            for attempt in result.programs:
                yield from (
                    f"the program for {attempt.problem} {fault}" for fault in self._attempt_faults(attempt)
                )

    def _attempt_faults(self, attempt: Attempt) -> Iterator[str]:
        tested, practice = attempt.tested, attempt.practice
        yield from extraction_faults(tested, practice.program, self._problems[attempt.problem])
        if tested.asserts != self.curriculum.problems[attempt.problem].asserts:
            yield "was judged by another number of asserts than the problem has"
        judging = self.curriculum.test_inputs(attempt.problem) | tested_inputs(tested)
        for triple in practice.triples:
            if triple.input in judging:
                given = brief(triple.input)
                yield f"gives training tasks with the input {given}, which a test that judges it has"
