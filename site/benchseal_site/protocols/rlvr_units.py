"""A page for each unit of an RLVR run: an evaluation's replies, some steps' rollouts, or the warm start."""

from collections.abc import Iterator, Sequence

from benchseal.analysis.views.rlvr import RlvrView
from benchseal.format.run_folder import slug
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.rlvr.records import (
    PREFILL,
    TOKENS,
    Evaluation,
    RlvrEvidence,
    RlvrSummary,
    Steps,
    WarmStart,
)
from benchseal.protocols.rlvr.schedule import Unit, schedule
from benchseal.protocols.rlvr.summary import grades_of, recalled
from benchseal.wording.rlvr import unit_result
from benchseal_site.html.markup import Content, aside, clip, code, first_of, heading, link, paragraph
from benchseal_site.html.tables import Cell, Row, Table, listing, seconds
from benchseal_site.pages.section import SuiteSection
from benchseal_site.protocols.ipo_units import grade

Section = SuiteSection[RlvrEvidence]

SHOWN_CHARACTERS = 1000
SHOWN_ROLLOUTS = 256
"""Of one unit. A run can have millions, and `benchseal export --format csv` lists them all."""


def _text(text: str) -> Cell:
    shown = clip(text, SHOWN_CHARACTERS)
    return Cell(shown, code(shown))


def _question(task: IpoTask) -> Cell:
    """Every prompt ends with the same words on the format."""
    return _text(task.prompt.rpartition("\n\nReply in")[0])


def _listing(
    section: Section, unit: Unit, title: str, columns: Sequence[str], rows: Sequence[Row]
) -> Content:
    name = f"{slug(unit.id)}-{title.lower().replace(' ', '-')}"
    return heading(title, name), listing(section.folder, name, Table(columns, rows), ["Grade"])


def _evaluation(section: Section, view: RlvrView, unit: Unit, result: Evaluation) -> Iterator[Content]:
    grades, answered = grades_of(result), recalled(result, view.questions)
    if result.answers:
        tasks = view.held_out
        rows: list[Row] = [
            (
                one.task,
                _question(tasks[one.task]),
                _text(one.reply),
                _text(tasks[one.task].answer),
                grade(one.grade),
            )
            for one in result.answers
        ]
        yield _listing(
            section, unit, "Answers", ("Task", "Question", "Reply", "One right answer", "Grade"), rows
        )
    if result.programs:
        rows = [
            (one.problem, _text(one.reply), grade(grades[one.problem]), len(one.practice.triples))
            for one in result.programs
        ]
        yield _listing(section, unit, "Programs", ("Problem", "Reply", "Grade", "Triples to train on"), rows)
    questions = view.questions
    rows = [
        (
            one.question,
            questions[one.question].question,
            _text(one.reply),
            questions[one.question].answer,
            grade("correct" if answered[one.question] else "wrong"),
        )
        for one in result.second_suite
    ]
    yield _listing(section, unit, "Second suite", ("Id", "Question", "Reply", "Answer", "Grade"), rows)


def _steps(section: Section, view: RlvrView, unit: Unit, result: Steps) -> Iterator[Content]:
    results = {name: entry.result for name, entry in section.evidence.units.items()}
    tasks = view.curriculum.pool(unit, results).tasks
    rollouts = [
        (step, group.task, one)
        for step, groups in zip(unit.steps, result.steps, strict=False)
        for group in groups
        for one in group.rollouts
    ]
    rows = [
        (
            step,
            task,
            _question(tasks[task]),
            _text(one.reply),
            _text(tasks[task].answer),
            grade(one.grade),
            one.reward,
        )
        for step, task, one in rollouts[:SHOWN_ROLLOUTS]
    ]
    if unit.arm == "control" or section.evidence.plan.spec.training.rewards == "shuffled":
        yield paragraph("In this arm, the rewards of each task's rollouts are shuffled among them.")
    if rows:
        columns = ("Step", "Task", "Question", "Reply", "One right answer", "Grade", "Reward")
        yield _listing(section, unit, "Rollouts", columns, rows)
    yield first_of(len(rows), len(rollouts), "rollouts. The raw record has all")


def _contents(section: Section, view: RlvrView, unit: Unit) -> Iterator[Content]:
    result = section.evidence.units[unit.id].result
    if isinstance(result, Evaluation | Steps):
        if section.evidence.plan.spec.prefill:
            yield paragraph("Each reply to a task follows the prefill ", code(PREFILL), ".")
        yield aside(f"A text is cut after {SHOWN_CHARACTERS:,} characters. The raw record has it whole.")
    if isinstance(result, Evaluation):
        yield from _evaluation(section, view, unit, result)
    elif isinstance(result, Steps):
        yield from _steps(section, view, unit, result)
    elif isinstance(result, WarmStart):
        yield paragraph(
            "Each task has a random training answer of the right type, so it teaches only the format."
        )
        rows = [(example.task, _text(example.answer)) for example in result.examples[:SHOWN_ROLLOUTS]]
        if rows:
            yield _listing(section, unit, "Examples", ("Task", "Answer shown"), rows)
        yield first_of(len(rows), len(result.examples), "examples. The raw record has all")
    else:
        yield paragraph(
            "The best of these rules are among the ",
            link(f"{section.trail[-1].path}#baselines", "baselines"),
            ".",
        )


def unit_pages(section: Section, summary: RlvrSummary) -> Iterator[Row]:
    """Stage each finished unit's page, and give its row for the runner's page."""
    view = RlvrView(section.evidence, summary)
    for unit, entry in zip(
        schedule(section.evidence.plan.spec), section.evidence.units.values(), strict=False
    ):
        result = unit_result(entry.result)
        section.unit_page(entry, f"{result.capitalize()}.", _contents(section, view, unit), repeats=[TOKENS])
        yield section.unit(unit.id), result, seconds(entry.duration_ms), section.record(entry)
