"""An RLVR summary in words."""

from collections.abc import Iterator

from benchseal.format.text import counted
from benchseal.protocols.rlvr.records import (
    ARMS,
    Difference,
    Evaluation,
    RlvrEvidence,
    RlvrResult,
    RlvrSpec,
    RlvrSummary,
    Scores,
    Steps,
    WarmStart,
)
from benchseal.protocols.rlvr.schedule import BASE, evaluation_id, has_trained, start_id
from benchseal.protocols.rlvr.summary import grades_of, scope
from benchseal.wording import Meaning

ALGORITHMS = {"grpo": "GRPO", "reinforce++": "REINFORCE++"}
ARM_NAMES = {"trained": "Trained", "control": "Control"}


def evaluation_name(scores: Scores) -> str:
    if scores.arm:
        return f"{ARM_NAMES[scores.arm]}, round {scores.round}"
    return "Base model" if scores.unit == BASE else "Warm start"


def unit_result(result: RlvrResult) -> str:
    """Say in a few words how a unit went."""
    if isinstance(result, Evaluation):
        grades = list(grades_of(result).values())
    elif isinstance(result, Steps) and result.steps:
        grades = [one.grade for groups in result.steps for group in groups for one in group.rollouts]
    elif isinstance(result, Steps | WarmStart) and not has_trained(result):
        return "no program gave a task to train on"
    else:
        return "done"
    return f"{grades.count('correct'):,} of {len(grades):,} correct, {grades.count('malformed'):,} malformed"


def start_name(spec: RlvrSpec) -> str:
    return "the warm start" if spec.training.warm_start_steps else "the base model"


def trained_name(spec: RlvrSpec) -> str:
    """Name the model as it is after training."""
    rewards = "" if spec.training.rewards == "true" else " on shuffled rewards"
    return f"{spec.model.name} after {ALGORITHMS[spec.training.algorithm]}{rewards}"


def p_text(found: Difference) -> str:
    return "p < 0.001" if found.p_millionths < 1000 else f"p = {found.p_millionths / 10**6:.2g}"


def compared(spec: RlvrSpec, summary: RlvrSummary) -> tuple[Scores, Scores, Scores]:
    """Give the scores that a finished run's verdict compares: the start, the trained arm and the control."""
    by_unit = {scores.unit: scores for scores in summary.evaluations}
    trained, control = (by_unit[evaluation_id(arm, summary.rounds)] for arm in ARMS)
    return by_unit[start_id(spec)], trained, control


def verdict_sentence(spec: RlvrSpec, summary: RlvrSummary) -> str:
    """State the verdict with the numbers behind it."""
    if not (summary.verdict and summary.against_start and summary.against_control):
        return f"There is no verdict until both arms have finished round {spec.training.rounds}."
    start, trained, control = (scores.held_out for scores in compared(spec, summary))
    what = "programs pass their tests" if spec.test_time else "held-out answers are correct"
    return (
        f"{summary.verdict.capitalize()}: after {counted(summary.rounds, 'round')}, {trained.correct:,} of "
        f"{trained.asked:,} {what}, against {start.correct:,} for {start_name(spec)} "
        f"({p_text(summary.against_start)}) and {control.correct:,} for the control with shuffled rewards "
        f"({p_text(summary.against_control)})."
    )


def baseline_totals(summary: RlvrSummary) -> dict[str, int]:
    """Give what each baseline gets right, with the best rule for each kind."""
    return {name: sum(best.correct for best in rules.values()) for name, rules in summary.baselines.items()}


def _findings(spec: RlvrSpec, summary: RlvrSummary) -> Iterator[str]:
    yield verdict_sentence(spec, summary)
    if summary.verdict is None:
        return
    start, trained, _ = compared(spec, summary)
    yield (
        f"Well formed: {start.held_out.well_formed:,} of {start.held_out.asked:,} at the start, and "
        f"{trained.held_out.well_formed:,} at the end."
    )
    if totals := baseline_totals(summary):
        yield (
            f"The best constant gets {totals['constant']:,}, and the best copy {totals['copy']:,}. Of the "
            f"{counted(start.non_trivial.asked, 'task')} that neither solves, "
            f"{start.non_trivial.correct:,} were correct at the start, and "
            f"{trained.non_trivial.correct:,} at the end."
        )
    base = next(scores for scores in summary.evaluations if scores.unit == BASE)
    yield (
        f"Of {counted(summary.questions, 'question')} that were never trained on, the base model answered "
        f"{base.second_suite:,}, and the trained one {trained.second_suite:,}."
    )


def _limits(evidence: RlvrEvidence, summary: RlvrSummary) -> Iterator[str]:
    spec = evidence.plan.spec
    if why := scope(evidence)[1]:
        yield why
    if summary.verdict == "no effect shown":
        yield "That training has no effect: a small one would need more tasks to show."
    if summary.verdict == "improved":
        start, trained, _ = (scores.held_out for scores in compared(spec, summary))
        if trained.correct <= max(baseline_totals(summary).values(), default=0):
            yield "More than guessing: the trained model does not beat the best baseline."
        if trained.correct * start.well_formed <= start.correct * trained.well_formed:
            yield "A gain beyond the format: of the well-formed answers, no larger share is correct."
    yield "That another seed gives the same verdict: each arm was trained once."
    if spec.tasks == "ipo":
        yield "That the base model had not seen these problems."


def describe(evidence: RlvrEvidence, summary: RlvrSummary) -> Meaning:
    spec = evidence.plan.spec
    headline = f"no verdict yet: {len(evidence.units):,} of {evidence.planned:,} units done"
    if summary.verdict:
        start, trained, control = (scores.held_out for scores in compared(spec, summary))
        what = "programs passed" if spec.test_time else "held out"
        headline = (
            f"{summary.verdict}: {trained.correct:,}/{trained.asked:,} {what}, from {start.correct:,}; "
            f"control {control.correct:,}"
        )
    return Meaning(
        headline=headline,
        behind=trained_name(spec),
        shows=tuple(_findings(spec, summary)),
        does_not_show=tuple(_limits(evidence, summary)),
        declared=(
            "That the sandbox returned the recorded values. A replay checks it.",
            "That the sealed weights wrote the evaluations' replies. `authorship` checks it.",
            "That those weights were trained on the recorded rollouts and nothing else.",
        ),
    )
