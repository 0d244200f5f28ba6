"""Imported results: stated and recomputed numbers, the originals, and a page for each sample."""

from collections import defaultdict
from collections.abc import Iterator

from benchseal.analysis.view import Score
from benchseal.analysis.views.imported import ImportedView
from benchseal.format.evidence import original_path
from benchseal.format.text import counted
from benchseal.protocols.imported import wording
from benchseal.protocols.imported.evidence import ImportedEvidence, ImportedSummary, within
from benchseal.protocols.imported.results import Number, Verdict
from benchseal_site.build.staging import Place
from benchseal_site.html.excerpts import excerpt
from benchseal_site.html.markup import (
    Content,
    Tone,
    aside,
    bullets,
    code,
    facts,
    heading,
    html,
    link,
    notice,
    paragraph,
    tile,
    tiles,
)
from benchseal_site.html.tables import Cell, Row, number, rate, size, state, verdict
from benchseal_site.pages.section import LARGEST_LINKED, WITHHELD, SuiteSection, rows_where
from benchseal_site.protocols import HeadlineScore, Pages, overall

MOST_TILES = 12
MOST_COLUMNS = 12

Section = SuiteSection[ImportedEvidence]
_TONES: dict[Verdict, Tone] = {
    "equal": "good",
    "differs": "bad",
    "declared": "declared",
    "incomplete": "warn",
    "unstated": "plain",
}


def _stated_otherwise(view: ImportedView, score: Score) -> str:
    stated = view.differing(score.name)
    return f"stated as {wording.both_values(stated)[0]}" if stated else ""


def _tile(view: ImportedView, score: Score) -> Content:
    stated = _stated_otherwise(view, score)
    count = len(score.values)
    basis = rate(int(sum(score.values.values())), count) if score.is_verdict else f"mean of {count:,}"
    detail = (basis, " ", state(f"differs: {stated}", "bad").shown if stated else None)
    return tile(score.name, overall(score).text, detail, rows_where("samples"))


def _number_row(one: Number, summary: ImportedSummary) -> Row:
    stated, recomputed = wording.both_values(one)
    return (
        one.name,
        Cell(one.stated, stated or number(None)),
        Cell(one.recomputed, recomputed or number(None)),
        state(one.verdict, _TONES[one.verdict]),
        wording.remark(one, summary),
    )


def _cell(value: bool | float | None) -> Cell:
    return verdict(value) if isinstance(value, bool) else Cell(value, number(value))


def _samples(section: Section) -> Content:
    """Stage each sample's page, and list them."""
    evidence = section.evidence
    originals = f"{section.trail[-1].path}#originals"
    texts: dict[str, list[Content]] = defaultdict(list)
    for text in evidence.texts():
        texts[within(text.task, text.sample)].append(html(heading(text.title), excerpt(text.text, originals)))
    names = list(dict.fromkeys(name for task in evidence.results.tasks for name in task.scores))[
        :MOST_COLUMNS
    ]
    has_tasks = len(evidence.results.tasks) > 1
    rows: list[Row] = []
    for task in evidence.results.tasks:
        for sample in task.samples:
            unit = within(task.name, sample.id)
            scores = evidence.units[unit].result.scores
            section.staging.page(
                Place(unit, section.unit_address(unit)),
                facts(*((name, _cell(scores.get(name)).shown) for name in task.scores)),
                aside("From ", link(originals, "the harness's own files"), ". Its suite: ", section.context),
                texts.pop(unit, None) or aside("The files hold no input or output for this sample."),
                trail=section.trail,
            )
            cells = (_cell(scores.get(name)) for name in names)
            rows.append((section.unit(unit), *([task.name] if has_tasks else []), *cells))
    verdicts = {name for kinds in evidence.types.values() for name, kind in kinds.items() if kind.is_verdict}
    columns = ("Sample", *(["Task"] if has_tasks else []), *names)
    return section.listing("Samples", "samples", columns, rows, {"Task", *verdicts})


def _originals(section: Section) -> Iterator[Row]:
    evidence = section.evidence
    spec = evidence.plan.spec
    for name, sha256 in spec.files.items():
        path = original_path(evidence.runner, name)
        if path in evidence.files.withheld:
            yield Cell(name, (name, " ", WITHHELD)), None, Cell(sha256, code(sha256))
            continue
        length = evidence.files.size(path)
        # An archive has no use in a browser, and would be served under another extension.
        stays = length > LARGEST_LINKED or name.lower().endswith(".eval")
        shown = f"{name} (in the bundle)" if stays else link(section.raw.address(path), name)
        yield Cell(name, shown), Cell(length, size(length)), Cell(sha256, code(sha256))


def _redactions(evidence: ImportedEvidence) -> Content:
    lines = [
        (f"{counted(one.secrets, 'secret')} in {name}, whose SHA-256 was ", code(one.original_sha256))
        for name, one in evidence.plan.spec.redacted.items()
    ]
    return notice("warn", "Redacted.", bullets(lines)) if lines else None


def _body(section: Section, summary: ImportedSummary) -> Content:
    view = ImportedView(section.evidence, summary)
    differing = [f"{wording.difference(one)}." for one in summary.numbers if one.verdict == "differs"]
    numbers = [_number_row(one, summary) for one in summary.numbers]
    columns = ("Number", "Stated", "Recomputed", "Verdict", "Remark")
    return (
        notice(
            "warn", "The harness states other values than its samples give.", bullets(differing[:MOST_TILES])
        )
        if differing
        else None,
        tiles(*(_tile(view, score) for score in view.scores()[:MOST_TILES])),
        paragraph(f"Imported from {wording.harness(summary)}. ", wording.GRADING_UNCHECKED),
        section.listing("Stated numbers", "numbers", columns, numbers, ("Verdict",)) if numbers else None,
        _samples(section) if section.evidence.units else None,
        section.listing("Original files", "originals", ("File", "Size", "SHA-256"), _originals(section)),
        _redactions(section.evidence),
    )


def _score(view: ImportedView) -> HeadlineScore:
    if not view.scores():
        return HeadlineScore("no scores", 0)
    main = view.scores()[0]
    score = overall(main)
    stated = _stated_otherwise(view, main)
    return HeadlineScore(f"{score.text} ({stated})", score.value) if stated else score


PAGES = Pages(_score, _body)
