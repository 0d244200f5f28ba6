"""Imported results: stated and recomputed numbers, the originals, and the samples."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, zip_longest

from benchseal.analysis.imported_samples import sections
from benchseal.analysis.scores import Score
from benchseal.analysis.transcripts import Part
from benchseal.analysis.views.imported import ImportedView
from benchseal.format.evidence import original_path
from benchseal.format.text import counted
from benchseal.protocols.imported import formats
from benchseal.protocols.imported.evidence import ImportedEvidence, ImportedSummary, within
from benchseal.protocols.imported.format import Transcript
from benchseal.protocols.imported.results import Number, Verdict
from benchseal.wording import imported as wording
from benchseal_site.build.staging import Place
from benchseal_site.html.excerpts import Whole, excerpt
from benchseal_site.html.markup import (
    Content,
    Tone,
    aside,
    bullets,
    code,
    facts,
    first_of,
    heading,
    html,
    link,
    notice,
    paragraph,
    tag,
    tiles,
)
from benchseal_site.html.tables import Cell, Row, Table, listing, number, score_cell, state
from benchseal_site.pages.conversation import Chat
from benchseal_site.pages.section import (
    FILE_COLUMNS,
    LARGEST_LINKED,
    SuiteSection,
    file_row,
    rows_where,
)
from benchseal_site.protocols import score_tile

MOST_TILES = 12
MOST_COLUMNS = 12
MOST_PAGES = 2_000
MOST_MESSAGES = 60
MOST_ATTEMPTS = 10

_SHOW = "benchseal show BUNDLE SAMPLE"

Section = SuiteSection[ImportedEvidence]
_TONES: dict[Verdict, Tone] = {
    "equal": "good",
    "differs": "bad",
    "declared": "declared",
    "incomplete": "warn",
    "unstated": "plain",
}


def _tile(score: Score, summary: ImportedSummary) -> Content:
    differing = (number for number in summary.numbers if number.verdict == "differs" and number.score)
    own = (number for number in differing if within(number.task, str(number.score)) == score.name)
    remarks = [
        (" ", state(f"differs: stated as {wording.both_values(number)[0]}", "bad").shown) for number in own
    ]
    return score_tile(score, rows_where("samples"), *remarks[:1])


def _number_row(one: Number, summary: ImportedSummary) -> Row:
    stated, recomputed = wording.both_values(one)
    return (
        one.name,
        Cell(one.stated, stated or number(None)),
        Cell(one.recomputed, recomputed or number(None)),
        state(one.verdict, _TONES[one.verdict]),
        wording.remark(one, summary),
    )


def _with_pages(evidence: ImportedEvidence) -> set[str]:
    """Choose the samples that get a page: the first of each task, then the second of each, and so on."""
    by_task = ([within(task.name, one.id) for one in task.samples] for task in evidence.results.tasks)
    in_turn = (unit for turn in zip_longest(*by_task) for unit in turn if unit is not None)
    return set(islice(in_turn, MOST_PAGES))


def _attempt(transcript: Transcript, whole: Whole) -> Iterator[Content]:
    chat = Chat(whole)
    for section in sections(transcript):
        if isinstance(section, Part):
            yield heading(section.title), section.text and excerpt(section.text, whole)
            continue
        # An agent's last messages say how it ended, so it is the middle of a long conversation that is cut.
        half = MOST_MESSAGES // 2
        left_out = section[half:-half]
        first = [chat.message(message) for message in section[:half]]
        last = [chat.message(message) for message in section[half + len(left_out) :]]
        cut = aside(f"Not shown: {counted(len(left_out), 'message')}. ", code(_SHOW), " prints them all.")
        yield tag("div", first, cut if left_out else None, last, class_="bs-chat")


def _sample_pages(section: Section, chosen: set[str]) -> None:
    evidence = section.evidence
    originals = f"{section.trail[-1].path}#originals"
    attempts: dict[str, list[Content]] = defaultdict(list)
    counts: Counter[str] = Counter()
    for transcript in evidence.transcripts():
        unit = within(transcript.task, transcript.sample)
        counts[unit] += 1
        if unit in chosen and counts[unit] <= MOST_ATTEMPTS:
            attempts[unit] += map(html, _attempt(transcript, section.raw.text))
    for task in evidence.results.tasks:
        for sample in task.samples:
            unit = within(task.name, sample.id)
            if unit not in chosen:
                continue
            scores = evidence.units[unit].result.scores
            shown = [(name, score_cell(scores.get(name)).shown) for name in task.scores]
            more = counts[unit] - MOST_ATTEMPTS
            section.staging.page(
                Place(unit, section.unit_address(unit)),
                facts(*shown, ("It took", wording.usage_text(sample.usage) or None)),
                aside("From ", link(originals, "the harness's own files"), ". Its suite: ", section.context),
                attempts.pop(unit, None) or aside("The files hold no input or output for this sample."),
                aside(code(_SHOW), f" prints {counted(more, 'more attempt')}.") if more > 0 else None,
                trail=section.trail,
            )


def _samples(section: Section) -> Content:
    """Stage the samples' pages, and list every sample."""
    evidence = section.evidence
    chosen = _with_pages(evidence)
    _sample_pages(section, chosen)
    every = list(dict.fromkeys(name for task in evidence.results.tasks for name in task.scores))
    names = every[:MOST_COLUMNS]
    has_tasks = len(evidence.results.tasks) > 1
    rows: list[Row] = []
    for task in evidence.results.tasks:
        for unit in (within(task.name, sample.id) for sample in task.samples):
            cells = (score_cell(evidence.units[unit].result.scores.get(name)) for name in names)
            rows.append(
                (section.unit(unit) if unit in chosen else unit, *([task.name] if has_tasks else []), *cells)
            )
    verdicts = {name for kinds in evidence.types.values() for name, kind in kinds.items() if kind.is_verdict}
    columns = ("Sample", *(["Task"] if has_tasks else []), *names)
    return (
        heading("Samples", "samples"),
        notice(
            "warn",
            f"Only {len(chosen):,} of the {len(rows):,} samples have a page:",
            "the first of each task. " if has_tasks else "the first ones. ",
            "The table lists them all, and ",
            code(_SHOW),
            " prints any of them.",
        )
        if len(chosen) < len(rows)
        else None,
        first_of(len(names), len(every), "scores; benchseal export writes them all"),
        listing(section.folder, "samples", Table(columns, rows), {"Task", *verdicts}),
    )


def _originals(section: Section) -> Iterator[Row]:
    evidence = section.evidence
    spec = evidence.plan.spec
    for name, sha256 in spec.files.items():
        path = original_path(evidence.runner, name)
        if path in evidence.files.withheld:
            yield file_row(name, None, sha256)
            continue
        length = evidence.files.size(path)
        # An archive has no use in a browser, and would be served under another extension.
        is_archive = name.lower().endswith(".eval")
        stays = length > LARGEST_LINKED or is_archive or formats.is_for_display(spec.format, name)
        shown = f"{name} (in the bundle)" if stays else link(section.raw.address(path), name)
        yield file_row(name, length, sha256, shown)


def _redactions(evidence: ImportedEvidence) -> Content:
    lines = [
        (f"{counted(one.secrets, 'secret')} in {name}, whose SHA-256 was ", code(one.original_sha256))
        for name, one in evidence.plan.spec.redacted.items()
    ]
    return notice("warn", "Redacted.", bullets(lines)) if lines else None


def body(section: Section, summary: ImportedSummary) -> Content:
    view = ImportedView(section.evidence, summary)
    scores = view.scores()
    differing = [f"{wording.difference(one)}." for one in summary.numbers if one.verdict == "differs"]
    numbers = [_number_row(one, summary) for one in summary.numbers]
    columns = ("Number", "Stated", "Recomputed", "Verdict", "Remark")
    return (
        notice(
            "warn",
            "The harness states other values than its samples give.",
            bullets(differing[:MOST_TILES]),
            first_of(MOST_TILES, len(differing), "such numbers"),
        )
        if differing
        else None,
        notice("warn", f"These numbers were {wording.cleared(section.evidence)}.")
        if section.evidence.cleared
        else None,
        tiles(*(_tile(score, summary) for score in scores[:MOST_TILES])),
        first_of(MOST_TILES, len(scores), "scores"),
        paragraph(f"Imported from {wording.harness(summary)}. ", wording.GRADING_UNCHECKED),
        section.listing("Stated numbers", "numbers", columns, numbers, ("Verdict",)) if numbers else None,
        _samples(section) if section.evidence.units else None,
        section.listing("Original files", "originals", FILE_COLUMNS, _originals(section)),
        _redactions(section.evidence),
    )
