"""The page of one lesson and seed of a course, with its curves and what it attached."""

import base64
from collections.abc import Mapping, Sequence
from itertools import pairwise

from benchseal.format.provenance import Repository
from benchseal.format.run_folder import Entry, slug
from benchseal.protocols.course import ATTACHED, Artifact, Attempt, CourseEvidence, CourseRun, CourseSummary
from benchseal.protocols.mnist.records import LessonResult, unit_id
from benchseal_site.html.charts import Curve, lines
from benchseal_site.html.markup import (
    Content,
    code,
    facts,
    heading,
    image,
    muted,
    paragraph,
    side_by_side,
    tag,
    void,
)
from benchseal_site.html.tables import exit_code, table
from benchseal_site.pages.section import DECLARED, FILE_COLUMNS, LARGEST_LINKED, SuiteSection, file_row
from benchseal_site.protocols import mnist_training as training

CourseSection = SuiteSection[CourseEvidence]

MAX_CURVES = 2
"""A course can have hundreds of lessons, and each chart takes a noticeable part of a second."""

_STEPS = ("epoch", "step", "global_step", "iteration", "iter")
_EMBEDDED = {"svg": "svg+xml", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "webp": "webp"}
"""The site serves no such file. Inside an `img`, an SVG can run no script and load nothing."""


def curves(attempts: Sequence[Attempt], metric: str) -> tuple[str, list[Curve]]:
    """Give each attempt's values of a metric by epoch or step, or else in the order in which they came."""
    rows = [[row for row in attempt.epochs if metric in row] for attempt in attempts]
    for step in _STEPS:
        places = [[row.get(step) for row in own] for own in rows]
        known = [[place for place in own if place is not None and abs(place) < 1e100] for own in places]
        if known == places and all(before < after for own in known for before, after in pairwise(own)):
            values = ([row[metric] for row in own] for own in rows)
            return step, [dict(zip(*pair, strict=True)) for pair in zip(known, values, strict=True)]
    return "report", [{number: row[metric] for number, row in enumerate(own, 1)} for own in rows]


def commit_text(repository: Repository) -> Content:
    return code(repository.commit), f", with changes ({repository.changes(12)})" if repository.dirty else None


def run_page(section: CourseSection, summary: CourseSummary, result: LessonResult) -> None:
    entry = section.evidence.units[unit_id(result.lesson, result.seed)]
    run, last = entry.result, entry.result.attempts[-1]
    lesson = section.evidence.plan.spec.lessons[run.lesson]
    charts = []
    for metric in lesson.metrics[:MAX_CURVES]:
        step, (curve,) = curves([last], metric)
        if len(curve) > 1:
            chart = lines(metric, step, metric, {metric: curve})
            charts.append(section.chart(f"{slug(entry.id)}-{slug(metric)}", chart))
    metrics = training.metric_rows(last.epochs, "Row").html(kind="tall narrow")
    attached = [attachment(section, entry, name) for name in attached_names(entry)]
    artifacts = {name: file for written in last.artifacts.values() for name, file in written.items()}
    about: dict[str, Content] = {
        "Exit code": ", then ".join(exit_code(attempt.exit_code) for attempt in run.attempts),
        "Interrupted tries": run.interrupted or None,
        "Data": (lesson.data, " ", DECLARED),
        "Source": code(lesson.source_sha256),
        "Commit": commit_text(run.repository) if run.repository else None,
        "Python": last.python,
    }
    training.run_page(
        section,
        summary,
        result,
        about,
        facts(*((name, code(value)) for name, value in run.data_sha256.items())),
        [heading("Metrics", "metrics"), side_by_side(charts), metrics] if last.epochs else None,
        [heading("Attachments", "attachments"), side_by_side(attached)] if attached else None,
        _hashed("Artifacts, hashed but not sealed", "artifacts", artifacts),
        _hashed("It went on from these files of an interrupted try", "previous", run.previous),
    )


def attached_names(entry: Entry[CourseRun]) -> list[str]:
    return [name for name in entry.attachments if name.startswith(ATTACHED)]


def is_picture(name: str) -> bool:
    return name.rpartition(".")[2].lower() in ("png", *_EMBEDDED)


def attachment(section: CourseSection, entry: Entry[CourseRun], name: str, *caption: Content) -> Content:
    """Show an attached file as a picture or as text. Nothing else of a stranger's is put on a page."""
    path = name.removeprefix(ATTACHED)
    remark = muted(" (there before the run)") if path in entry.result.unwritten else None
    title = tag("figcaption", *caption, path.removeprefix("{out}/"), remark)
    return tag("figure", title, _content(section, entry, name), class_="bs-figure")


def _content(section: CourseSection, entry: Entry[CourseRun], name: str) -> Content:
    elsewhere = paragraph(muted("In the bundle."))
    if section.is_withheld(entry, name):
        return section.attachment(entry, name)
    if section.is_bundle_only(entry, name):
        return elsewhere
    content = section.evidence.attachment(entry, name) or b""
    extension = name.rpartition(".")[2].lower()
    if extension == "png" and content.startswith(b"\x89PNG"):
        return image(section.attachment_address(entry, name), name)
    if extension in _EMBEDDED and len(content) <= LARGEST_LINKED:
        source = f"data:image/{_EMBEDDED[extension]};base64,{base64.b64encode(content).decode()}"
        return void("img", src=source, alt=name)
    if is_picture(name) or extension == "pdf" or b"\0" in content:
        return elsewhere
    return section.attachment(entry, name)


def _hashed(title: str, anchor: str, files: Mapping[str, Artifact]) -> Content:
    rows = [file_row(name, file.size, file.sha256) for name, file in files.items()]
    return (heading(title, anchor), table(FILE_COLUMNS, rows)) if rows else None
