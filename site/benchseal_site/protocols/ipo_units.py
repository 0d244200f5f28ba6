"""The pages of IPO's units: a problem, a program that the model wrote, and an answer that it gave."""

from collections.abc import Sequence
from typing import Any

from benchseal.format.run_folder import Entry
from benchseal.format.text import counted
from benchseal.protocols.ipo.records import LOG, PROGRAM_UNIT, Answer, Extraction, IpoEvidence
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.shared.model import UNANSWERED
from benchseal_site.html.excerpts import excerpt
from benchseal_site.html.markup import aside, chip, code, folded, heading, link, muted, paragraph
from benchseal_site.html.tables import Cell, state, table, verdict
from benchseal_site.pages.conversation import Conversation
from benchseal_site.pages.section import SuiteSection

IpoSection = SuiteSection[IpoEvidence]

VALUE_CHARACTERS = 160


def value(text: str | None) -> Cell | None:
    """A value or a call, cut to fit a table. The CSV file has it whole."""
    if text is None:
        return None
    more = len(text) - VALUE_CHARACTERS
    if more <= 0:
        return Cell(text, code(text))
    return Cell(text, (code(text[:VALUE_CHARACTERS]), muted(f"… and {counted(more, 'more character')}")))


def shortcut(task: IpoTask) -> str:
    return "by a constant" if task.by_constant else "by a copy" if task.by_copy else "no"


def grade(word: str | None) -> Cell:
    return state(str(word), "warn" if word in UNANSWERED else "good" if word == "correct" else "bad")


def problem_page(
    section: IpoSection, entry: Entry[Any], found: Extraction, tasks: Sequence[IpoTask], *, passed: bool
) -> None:
    triples = [
        (
            number,
            one.origin,
            value(one.input),
            value(one.expected_output),
            value(one.actual_output),
            grade("correct" if one.is_correct else "wrong"),
        )
        for number, one in enumerate(found.triples)
    ]
    rejections = [
        (one.reason, one.origin, one.of, value(one.input), value(one.detail)) for one in found.rejections
    ]
    program = f"```python\n{found.shown_program}\n```"
    prompts = [
        folded(
            (
                task.id,
                muted(f" {task.split} "),
                chip(f"trivial {shortcut(task)}", "warn") if task.trivial else None,
            ),
            excerpt(task.prompt.replace(program, "```python\n(the program above)\n```"), section.raw.text),
            aside("One answer that is right:"),
            excerpt(task.answer, section.raw.text),
        )
        for task in tasks
    ]
    written = PROGRAM_UNIT + entry.id
    section.unit_page(
        entry,
        (
            "Program ",
            verdict(passed).shown,
            " Reference on its own tests ",
            verdict(found.reference_passed).shown,
        ),
        heading("Program", "program"),
        aside(link(section.unit_address(written), "Written by the model"))
        if written in section.evidence.units
        else None,
        excerpt(found.program, section.raw.text),
        heading("Triples", "triples"),
        table(("Number", "Origin", "Input", "Expected", "Returned", "Output"), triples, kind="long")
        if triples
        else aside("None."),
        [
            heading("Rejections", "rejections"),
            table(("Reason", "Origin", "In the", "Input", "Detail"), rejections, kind="long"),
        ]
        if rejections
        else None,
        heading("Tasks", "tasks"),
        prompts or aside("None."),
        searched=found.function_name,
        title=f"Problem {entry.id}",
        repeats=(LOG,),
    )


def program_page(section: IpoSection, entry: Entry[Any]) -> None:
    section.unit_page(
        entry,
        "A program that the model wrote.",
        excerpt(entry.result.program, section.raw.text),
        heading("Conversation", "conversation"),
        Conversation(section, entry).show(entry.result.exchanges),
    )


def answer_page(section: IpoSection, entry: Entry[Any], answer: Answer, task: IpoTask) -> None:
    section.unit_page(
        entry,
        (verdict(answer.grade == "correct").shown, " Graded ", grade(answer.grade).shown),
        paragraph("The task ", link(f"{section.unit_address(task.problem)}#tasks", task.id), "."),
        heading("The reply that was graded", "reply"),
        excerpt(answer.completion, section.raw.text),
        heading("One answer that is right", "answer"),
        excerpt(task.answer, section.raw.text),
        heading("Conversation", "conversation"),
        Conversation(section, entry).show(answer.exchanges),
        searched=f"{task.id} {answer.grade}",
    )
