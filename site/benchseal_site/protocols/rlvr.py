"""RLVR: the verdict, and each curve beside its control."""

from collections.abc import Callable, Iterator, Mapping

from benchseal.format.text import counted
from benchseal.protocols.rlvr.records import ARMS, Curve, RlvrSummary, Scores, Tally
from benchseal.protocols.rlvr.schedule import start_id
from benchseal.wording.rlvr import (
    ALGORITHMS,
    ARM_NAMES,
    baseline_totals,
    compared,
    evaluation_name,
    start_name,
    verdict_sentence,
)
from benchseal_site.html import charts
from benchseal_site.html.markup import (
    Content,
    Tone,
    aside,
    clip,
    code,
    facts,
    heading,
    link,
    notice,
    paragraph,
    side_by_side,
    tile,
    tiles,
)
from benchseal_site.html.tables import Cell, Row, table
from benchseal_site.pages.section import NOT_RUN
from benchseal_site.protocols.rlvr_units import Section, unit_pages

MOST_POINTS = 30
"""A longer training curve is averaged over equal spans of steps."""
_TONES: Mapping[str | None, Tone] = {"improved": "good", "worse": "bad"}


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None


def _by_round(
    section: Section, summary: RlvrSummary, count: Callable[[Scores], int], total: int
) -> dict[str, charts.Curve]:
    """Give each arm's line, from the start that they share."""
    start = start_id(section.evidence.plan.spec)
    return {
        ARM_NAMES[arm]: {
            one.round: _percent(count(one), total)
            for one in summary.evaluations
            if one.arm == arm or one.unit == start
        }
        for arm in ARMS
    }


def _smoothed(curve: Curve, rollouts: int, span: int) -> charts.Curve:
    spans = (slice(first, first + span) for first in range(0, len(curve.step), span))
    return {
        curve.step[one][-1]: _percent(sum(curve.correct[one]), rollouts * len(curve.step[one]))
        for one in spans
    }


def _charts(section: Section, summary: RlvrSummary) -> Iterator[Content]:
    spec, training = section.evidence.plan.spec, section.evidence.plan.spec.training
    x = f"round (0 is {start_name(spec)})"
    asked = summary.evaluations[0].held_out.asked
    correct = _by_round(section, summary, lambda one: one.held_out.correct, asked)
    for name, total in baseline_totals(summary).items():
        correct[f"Best {name}"] = dict.fromkeys(range(summary.rounds + 1), _percent(total, asked))
    title = "Programs that pass" if spec.test_time else "Held-out answers that are correct"
    yield section.chart("held-out", charts.lines(title, x, "%", correct))
    formed = _by_round(section, summary, lambda one: one.held_out.well_formed, asked)
    title = "Programs that define the function" if spec.test_time else "Answers in the right format"
    yield section.chart("format", charts.lines(title, x, "%", formed))
    span = -(-training.rounds * training.steps // MOST_POINTS)
    curves = {
        ARM_NAMES[arm]: _smoothed(curve, training.prompts * training.samples, span)
        for arm, curve in summary.curves.items()
    }
    averaged = f", over each {span} steps" if span > 1 else ""
    if any(curves.values()):
        title = f"Training rollouts that are correct{averaged}"
        yield section.chart("rollouts", charts.lines(title, "step", "%", curves))
    recalled = _by_round(section, summary, lambda one: one.second_suite, summary.questions)
    title = "The second suite, which is never trained on"
    yield section.chart("second-suite", charts.lines(title, x, "%", recalled))


def _tiles(section: Section, summary: RlvrSummary) -> Iterator[Content]:
    spec = section.evidence.plan.spec
    start, trained, control = compared(spec, summary)
    for label, scores, detail in (
        ("Trained", trained, f"after {counted(summary.rounds, 'round')}"),
        ("Start", start, start_name(spec)),
        ("Control", control, "the same steps, with shuffled rewards"),
    ):
        yield tile(label, _correct(scores.held_out).shown, detail, section.unit_address(scores.unit))
    if totals := baseline_totals(summary):
        best = _of(max(totals.values()), start.held_out.asked).shown
        yield tile("Best baseline", best, "one constant, or a copy from the prompt", "#baselines")


def _of(part: int, whole: int) -> Cell:
    return Cell(f"{part} of {whole}", f"{part:,} / {whole:,}", part)


def _correct(tally: Tally) -> Cell:
    return _of(tally.correct, tally.asked)


def _evaluations(section: Section, summary: RlvrSummary) -> Content:
    kinds = list(summary.evaluations[0].by_kind)
    rows = [
        (
            Cell(evaluation_name(one), link(section.unit_address(one.unit), evaluation_name(one))),
            _correct(one.held_out),
            _of(one.held_out.well_formed, one.held_out.asked),
            *(_correct(one.by_kind[kind]) for kind in kinds),
            *([_correct(one.non_trivial)] if kinds else []),
            _of(one.second_suite, summary.questions),
        )
        for one in summary.evaluations
    ]
    split = [*map(str.capitalize, kinds), "Non-trivial"] if kinds else []
    return heading("Evaluations", "evaluations"), table(
        ("Model", "Correct", "Well formed", *split, "Second suite"), rows
    )


def _baselines(summary: RlvrSummary) -> Content:
    asked = summary.evaluations[0].by_kind
    rows = [
        (name, kind, Cell(best.rule, code(clip(best.rule, 80))), _of(best.correct, asked[kind].asked))
        for name, rules in summary.baselines.items()
        for kind, best in rules.items()
    ]
    return (
        heading("Baselines", "baselines"),
        paragraph(
            "The best rule of each sort that ignores the program, picked on the held-out tasks themselves."
        ),
        table(("Baseline", "Kind", "Best rule", "Correct"), rows)
        if rows
        else aside("No rule solves any task."),
    )


def _forgetting(section: Section, summary: RlvrSummary) -> Content:
    names = {scores.unit: evaluation_name(scores) for scores in summary.evaluations}
    rows = [
        (
            ARM_NAMES[arm],
            Cell(found.best, link(section.unit_address(found.best), names[found.best])),
            found.fall,
            ", ".join(found.lost) or "none",
        )
        for arm, found in summary.forgetting.items()
    ]
    columns = ("Arm", "Best on the second suite", "Fall since then", "Answered once, and not at the end")
    return heading("Forgetting", "forgetting"), table(columns, rows)


def _recipe(section: Section) -> Content:
    spec, training = section.evidence.plan.spec, section.evidence.plan.spec.training
    warm = (
        f"{counted(training.warm_start_steps, 'step')} on the format" if training.warm_start_steps else "none"
    )
    return heading("Training", "training"), facts(
        ("Algorithm", f"{ALGORITHMS[training.algorithm]}, at a learning rate of {training.learning_rate:g}"),
        ("Rounds", f"{training.rounds} of {counted(training.steps, 'step')}, fixed in the plan"),
        (
            "A step",
            f"{counted(training.prompts, 'task')} with {training.samples} rollouts each, "
            f"of up to {spec.max_tokens:,} tokens",
        ),
        ("Trained weights", f"a LoRA adapter of rank {training.lora_rank}" if training.lora_rank else "all"),
        ("Warm start", warm),
        ("Thinking", "left out by a prefill" if spec.prefill else "allowed"),
        ("Device", f"{'CUDA' if spec.device == 'cuda' else 'CPU'}, {spec.dtype}"),
    )


def body(section: Section, summary: RlvrSummary) -> Content:
    rows: list[Row] = [*unit_pages(section, summary), *((unit, NOT_RUN) for unit in section.unfinished())]
    verdict, _, numbers = verdict_sentence(section.evidence.plan.spec, summary).partition(": ")
    has_scores = bool(summary.evaluations)
    return (
        notice(_TONES.get(summary.verdict, "absent"), f"{verdict}:" if numbers else verdict, numbers),
        tiles(*_tiles(section, summary)) if summary.verdict else None,
        [side_by_side(*_charts(section, summary)), _evaluations(section, summary)] if has_scores else None,
        _baselines(summary) if has_scores and summary.baselines else None,
        _forgetting(section, summary) if summary.forgetting else None,
        _recipe(section),
        section.listing("Every step of the run", "units", ("Unit", "Result", "Seconds", "Record"), rows),
    )
