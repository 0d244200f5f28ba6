"""A user's own training scripts."""

from benchseal.format.run_folder import Entry, slug
from benchseal.protocols.course import Attempt, CourseEvidence, CourseRun, CourseSummary
from benchseal.protocols.mnist.records import LOG, LessonResult, unit_id
from benchseal_site.html.markup import (
    Content,
    chip,
    code,
    facts,
    heading,
    joined,
    link,
    side_by_side,
    tile,
    tiles,
)
from benchseal_site.html.tables import Cell, Row, exit_code, size, table, verdict
from benchseal_site.pages.section import DECLARED, NOT_RUN, SuiteSection, rows_where
from benchseal_site.protocols import Pages, share
from benchseal_site.protocols import mnist_training as training

MAX_CURVES = 2
"""A course can have hundreds of lessons, and each chart takes a noticeable part of a second."""


def _body(section: SuiteSection[CourseEvidence], summary: CourseSummary) -> Content:
    results = {unit_id(result.lesson, result.seed): result for result in summary.results}
    for unit, entry in section.evidence.units.items():
        _run_page(section, summary, entry, results[unit])
    lessons = section.evidence.plan.spec.lessons
    rows: list[Row] = []
    for name, lesson in lessons.items():
        seeds = [(seed, results.get(unit_id(name, seed))) for seed in lesson.seeds]
        states = [(seed, verdict(result.passed) if result else NOT_RUN, result) for seed, result in seeds]
        shown = (
            link(
                section.unit_address(unit_id(name, seed)),
                chip(f"{seed}: {cell.value}", "good" if result.passed else "bad"),
            )
            if result
            else chip(f"{seed}: {cell.value}", "absent")
            for seed, cell, result in states
        )
        text = ", ".join(f"{seed} {cell.value}" for seed, cell, _ in states)
        rows.append(
            (name, lesson.data, "nothing" if lesson.model_free else "a model", Cell(text, joined(shown, " ")))
        )
    return (
        tiles(
            tile(
                "Runs passed",
                share(summary.passed, summary.runs),
                "exit code, artifacts and metrics",
                rows_where("runs", Outcome="passed"),
            ),
            tile(
                "At the first try",
                summary.first_try_passed,
                "with no retry or restart",
                section.summary_address,
            ),
            tile("Lessons", len(lessons), "in the course's inventory", rows_where("lessons")),
        ),
        section.listing(
            "Lessons by seed",
            "lessons",
            ("Lesson", "Declared data", "Trains", "Seeds"),
            rows,
            ("Declared data",),
        ),
        training.run_list(section, summary),
    )


def _run_page(
    section: SuiteSection[CourseEvidence],
    summary: CourseSummary,
    entry: Entry[CourseRun],
    result: LessonResult,
) -> None:
    run, last = entry.result, entry.result.attempts[-1]
    lesson = section.evidence.plan.spec.lessons[run.lesson]
    charts = [
        section.chart(
            f"{slug(entry.id)}-{slug(name)}",
            training.curves(name, "row", "", {name: values}),
        )
        for name in lesson.metrics[:MAX_CURVES]
        if len(values := [row[name] for row in last.epochs if name in row]) > 1
    ]
    section.unit_page(
        entry,
        verdict(result.passed).shown,
        training.unmet_conditions(summary, entry.id),
        training.run_facts(
            result,
            run.command,
            ("Exit code", ", then ".join(exit_code(attempt.exit_code) for attempt in run.attempts)),
            ("Data", (lesson.data, " ", DECLARED)),
            ("Source", code(lesson.source_sha256)),
        ),
        facts(*((name, code(value)) for name, value in run.data_sha256.items())),
        [heading("Metrics", "metrics"), side_by_side(charts), _metrics(last)] if last.epochs else None,
        _artifacts(last),
        [heading("Log", "log"), section.attachment(entry, LOG)] if LOG in entry.attachments else None,
        searched=str(verdict(result.passed).value),
    )


def _metrics(attempt: Attempt) -> Content:
    return training.metric_rows(attempt.epochs, "Row").html(kind="tall narrow")


def _artifacts(attempt: Attempt) -> Content:
    files = {name: file for written in attempt.artifacts.values() for name, file in written.items()}
    rows = [
        (name, Cell(file.size, size(file.size)), Cell("", code(file.sha256))) for name, file in files.items()
    ]
    if not rows:
        return None
    return heading("Artifacts, hashed but not kept", "artifacts"), table(("File", "Size", "SHA-256"), rows)


PAGES = Pages(_body)
