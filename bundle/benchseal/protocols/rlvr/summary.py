"""Scores by round and arm, the baselines, forgetting, and the verdict that follows from them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from benchseal.format.claims import Claim
from benchseal.format.evidence import conclude
from benchseal.protocols.ipo import summary as ipo_summary
from benchseal.protocols.ipo.records import KINDS, Grade, TaskKind
from benchseal.protocols.rlvr.baselines import Guess, right_guesses, trivial_tasks
from benchseal.protocols.rlvr.curriculum import Curriculum, curriculum_of
from benchseal.protocols.rlvr.grading import decode_questions, holds_answer, program_grade
from benchseal.protocols.rlvr.records import (
    ARMS,
    SECOND_SUITE,
    Arm,
    BaselineName,
    Baselines,
    BestRule,
    Curve,
    Evaluation,
    Forgetting,
    Group,
    Question,
    RlvrEvidence,
    RlvrSummary,
    Scores,
    Steps,
    Tally,
    evaluations,
)
from benchseal.protocols.rlvr.schedule import BASELINES, Unit, evaluation_id, schedule, start_id
from benchseal.protocols.rlvr.significance import difference, verdict
from benchseal.protocols.shared.testbed import sandbox_deviations, toolchain_deviations


def scope(evidence: RlvrEvidence) -> tuple[Claim, str]:
    """Give the claim that a complete run earns, and why it is no stronger. The verdict plays no part."""
    spec = evidence.plan.spec
    if spec.training.rewards == "shuffled":
        return "smoke", "What true rewards do: both arms had shuffled ones, as a check of the verdict."
    if spec.tasks == "easy":
        return (
            "smoke",
            "Reasoning: held-out tasks have new names and inputs, but the same four easy programs.",
        )
    ipo = evidence.earlier["ipo"]
    if ipo_summary.summarise(ipo).status != "complete":
        return "smoke", "A result on sound tasks: the IPO run that made them failed."
    claim, why = ipo_summary.scope(ipo)
    if claim == "smoke":
        return claim, why
    if spec.test_time and len(spec.test_time) < len(ipo.plan.spec.problems):
        return "smoke", "A result for the whole set: the publisher chose some of its problems."
    if set(spec.kinds) != set(KINDS) or spec.max_prompt_characters or spec.max_answer_characters:
        return "smoke", "A result for the whole set: tasks were left out by their kind or length."
    return claim, why


def grades_of(evaluation: Evaluation) -> dict[str, Grade]:
    """Give the grade of each held-out task or, at test time, of each problem's program."""
    answers = {answer.task: answer.grade for answer in evaluation.answers}
    return answers | {attempt.problem: program_grade(attempt.tested) for attempt in evaluation.programs}


def passes_of(evaluation: Evaluation) -> dict[str, bool]:
    return {task: earned == "correct" for task, earned in grades_of(evaluation).items()}


def recalled(evaluation: Evaluation, questions: Mapping[str, Question]) -> dict[str, bool]:
    """Say for each question of the second suite whether its reply holds the answer."""
    return {
        one.question: holds_answer(one.reply, questions[one.question].answer)
        for one in evaluation.second_suite
    }


def _tally(grades: Iterable[Grade]) -> Tally:
    counts = Counter(grades)
    return Tally(counts.total(), counts.total() - counts["malformed"], counts["correct"])


def _scores(
    unit: Unit, evaluation: Evaluation, curriculum: Curriculum, trivial: set[str], answered: int
) -> Scores:
    grades, tasks = grades_of(evaluation), curriculum.held_out
    kinds = [kind for kind in KINDS if any(task.kind == kind for task in tasks)]
    return Scores(
        unit=unit.id,
        arm=unit.arm,
        round=unit.round,
        held_out=_tally(grades.values()),
        by_kind={kind: _tally(grades[task.id] for task in tasks if task.kind == kind) for kind in kinds},
        non_trivial=_tally(grades[task.id] for task in tasks if task.id not in trivial),
        second_suite=answered,
    )


def _best_rules(right: Sequence[Guess]) -> dict[BaselineName, dict[TaskKind, BestRule]]:
    """A kind in which no rule of a baseline solves anything is left out of it."""
    best: dict[BaselineName, dict[TaskKind, BestRule]] = {"constant": {}, "copy": {}}
    for baseline, rules in best.items():
        for kind in KINDS:
            solved = Counter(one.rule for one in right if (one.baseline, one.task.kind) == (baseline, kind))
            if solved:
                rules[kind] = BestRule(*solved.most_common(1)[0])
    return best


def _curve(evidence: RlvrEvidence, arm: Arm) -> Curve:
    spec = evidence.plan.spec
    steps: dict[int, tuple[Group, ...]] = {}
    for unit, entry in zip(schedule(spec), evidence.units.values(), strict=False):
        if unit.arm == arm and isinstance(entry.result, Steps):
            before = (unit.round - 1) * spec.training.steps
            steps.update(zip((before + step for step in unit.steps), entry.result.steps, strict=False))
    grades = [Counter(one.grade for group in groups for one in group.rollouts) for groups in steps.values()]
    mixed = (
        sum(len({one.grade for one in group.rollouts}) > 1 for group in groups) for groups in steps.values()
    )
    return Curve(
        step=tuple(steps),
        correct=tuple(counts["correct"] for counts in grades),
        malformed=tuple(counts["malformed"] for counts in grades),
        mixed_groups=tuple(mixed),
    )


def _forgetting(line: Mapping[str, Mapping[str, bool]]) -> Forgetting:
    """Follow the second suite through one arm's evaluations, as `history` follows a suite through runs."""
    totals = {unit: sum(answers.values()) for unit, answers in line.items()}
    best, last = max(reversed(totals), key=totals.__getitem__), next(reversed(totals))
    lost = (
        name for name, right in line[last].items() if not right and any(one[name] for one in line.values())
    )
    return Forgetting(best, totals[best] - totals[last], tuple(lost))


def summarise(evidence: RlvrEvidence) -> RlvrSummary:
    spec, curriculum, done = evidence.plan.spec, curriculum_of(evidence), evaluations(evidence)
    units = [unit for unit in schedule(spec) if unit.id in done]
    questions = decode_questions(evidence.inputs[SECOND_SUITE])
    answered = {unit: recalled(evaluation, questions) for unit, evaluation in done.items()}
    baselines = evidence.units[BASELINES].result if BASELINES in evidence.units else None
    right = right_guesses(curriculum.held_out, baselines) if isinstance(baselines, Baselines) else None
    trivial = trivial_tasks(curriculum.held_out, right or ())
    problem_of = {task.id: task.problem for task in curriculum.held_out} | {
        name: name for name in spec.test_time
    }
    against_start = against_control = None
    if evidence.finished:
        trained, control = (passes_of(done[evaluation_id(arm, spec.training.rounds)]) for arm in ARMS)
        against_start = difference(passes_of(done[start_id(spec)]), trained, problem_of)
        against_control = difference(control, trained, problem_of)
    curves = {arm: _curve(evidence, arm) for arm in ARMS}
    deviations = (*sandbox_deviations(spec.sandbox), *toolchain_deviations([spec.python]))
    return RlvrSummary(
        **conclude(evidence, scope(evidence)[0], deviations=deviations),
        model=spec.model.name,
        rounds=spec.training.rounds,
        training_tasks=len(curriculum.training.tasks),
        held_out_problems=len(set(problem_of.values())),
        questions=len(questions),
        rollouts=sum(len(curve.step) for curve in curves.values())
        * spec.training.prompts
        * spec.training.samples,
        evaluations=tuple(
            _scores(unit, done[unit.id], curriculum, trivial, sum(answered[unit.id].values()))
            for unit in units
        ),
        baselines={} if right is None else _best_rules(right),
        curves=curves,
        forgetting={
            arm: _forgetting({unit.id: answered[unit.id] for unit in units if unit.arm in (None, arm)})
            for arm in ARMS
            if any(unit.arm == arm for unit in units)
        },
        against_start=against_start,
        against_control=against_control,
        verdict=verdict(against_start, against_control) if against_start and against_control else None,
    )
