"""Several runs: each beside the last one before it with the same tasks, and every suite over the rounds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from benchseal.analysis import blocks, wording
from benchseal.analysis.history import distinct, history
from benchseal.analysis.records import Comparison, History, Paired
from benchseal.analysis.sides import Side, side_of
from benchseal.analysis.two_runs import compare
from benchseal.analysis.view import AnyView
from benchseal.errors import CannotProceed
from benchseal.format.run_folder import slug
from benchseal_site.build.published import FRONT, Published
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.charts import figure, lines
from benchseal_site.html.markup import Content, heading, notice, paragraph, side_by_side
from benchseal_site.html.tables import Cell, Row, Table, linked, listing, state, table
from benchseal_site.pages.suite_result import ONE_SAMPLE, SuiteResult, suite_results
from benchseal_site.protocols import pages_of

COMPARISONS = Place("Comparisons", "compare/index.html")
HISTORY = Place("History", "history.html")
MAX_LINES = 6

_CLAIM_COLUMNS = ("Run", "Suite", "Claim")
_COLUMNS = ("Runs", "Suite", "Score", "Before", "After", "Gained", "Lost", "Tasks", "p", "What differs")


def stage_comparisons(runs: Sequence[Published], staging: Staging) -> list[Place]:
    """Stage the pages that compare runs, and return them.

    `runs` are oldest first. Returns no page where there is nothing to set side by side.
    """
    sides = [side_of(run.verification, run.name) for run in runs]
    rows: list[Row] = []
    for before, after, found in _pairs(sides):
        place = _comparison_page(runs[before], runs[after], found, staging)
        changed = ", ".join(change.factor for change in found.changes) or "nothing recorded"
        for runner, score in found.runners.items():
            totals = [
                one if score.is_verdict else one / score.shared
                for one in (score.passed_before, score.passed_after)
            ]
            counts = (*totals, len(score.gained), len(score.lost), score.shared)
            suite = runs[before].suite(runner).title
            rows.append(
                (linked(place.title, place.path), suite, score.score, *counts, score.p_value, changed)
            )
    places = []
    if rows:
        about = (
            "Each run, beside the last one before it that has the same tasks. "
            "p is that of exact McNemar, or of the paired t-test for a mean. "
        )
        every = listing(
            staging, "compare", "comparisons", Table(_COLUMNS, rows), ("Suite",), kind="stacked pairs"
        )
        places.append(staging.page(COMPARISONS, paragraph(about, ONE_SAMPLE), every))
    if sum(any(one.evidence.finished for one in side.runners.values()) for side in sides) > 1:
        places.append(_history_page([runs[index] for index in distinct(sides)], history(sides), staging))
    return places


def _pairs(sides: Sequence[Side]) -> Iterator[tuple[int, int, Comparison]]:
    for after in reversed(range(len(sides))):
        left = {view.suite for view in sides[after].runners.values()}
        for before in reversed(range(after)):
            suites = {runner: view.suite for runner, view in sides[before].runners.items()}
            if left.isdisjoint(suites.values()):
                continue
            # It refuses runs that share no task.
            with suppress(CannotProceed):
                found = compare(sides[before], sides[after])
                compared = {suites[runner] for runner in found.runners}
                if not left.isdisjoint(compared):
                    left -= compared
                    yield before, after, found


def _shared(before: Published, after: Published, found: Comparison) -> Iterator[tuple[AnyView, AnyView]]:
    """Both runs' views of each suite that was compared."""
    first, second = side_of(before.verification), side_of(after.verification)
    for runner in found.runners:
        like = second.like(first.runners[runner])
        assert like
        yield first.runners[runner], like


def _blocks(report: Iterable[blocks.Block]) -> Iterator[Content]:
    """In the words of `benchseal compare` and `benchseal history`."""
    for block in report:
        if isinstance(block, blocks.Heading):
            yield heading(block.text)
        elif isinstance(block, blocks.TextTable):
            yield table(block.header, block.rows, kind="stacked pairs" if len(block.header) > 4 else "")
        elif isinstance(block, str):
            warning = block.removeprefix("Warning: ")
            yield paragraph(block) if warning == block else notice("warn", "Warning.", warning)


def _claim_row(label: str, suite_result: SuiteResult) -> Row:
    run, suite = suite_result.published, suite_result.published.suite(suite_result.runner)
    return (
        label,
        linked(run.name, run.place.path),
        linked(suite.title, suite.path),
        Cell("", suite_result.line()),
    )


def _comparison_page(before: Published, after: Published, found: Comparison, staging: Staging) -> Place:
    name = f"{before.name}-{after.name}"
    flips: list[Row] = []
    claims: list[Row] = []
    for old, new in _shared(before, after, found):
        scores = found.runners[old.evidence.runner]
        pages = _task_pages(before, old), _task_pages(after, new)
        for score in (scores, *scores.other_scores):
            flips += _flips(after.suite(new.evidence.runner).title, score, *pages)
        claims.append(_claim_row("Before", SuiteResult(before, old.evidence.runner)))
        claims.append(_claim_row("After", SuiteResult(after, new.evidence.runner)))
    columns = ("Task", "Suite", "Score", "Flip", "Before", "After")
    return staging.page(
        Place(f"{before.name} to {after.name}", f"compare/{name}.html"),
        table(("Side", *_CLAIM_COLUMNS), claims, kind="stacked pairs"),
        _blocks(wording.comparison_blocks(found)),
        [
            heading("Tasks that flipped", name),
            listing(staging, "compare", name, Table(columns, flips), columns[1:4]),
        ]
        if flips
        else None,
        trail=(FRONT, COMPARISONS),
    )


def _flips(suite: str, score: Paired, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Row]:
    for tasks, gained in ((score.lost, False), (score.gained, True)):
        was, now = ("failed", "passed") if gained else ("passed", "failed")
        if not score.is_verdict:
            was, now = "before", "after"
        flip = state("gained", "good") if gained else state("lost", "bad")
        for task in tasks:
            yield task, suite, score.score, flip, linked(was, old[task]), linked(now, new[task])


def _task_pages(run: Published, view: AnyView) -> dict[str, str]:
    runner = view.evidence.runner
    own_address = pages_of(view.summary.protocol).task_address
    return {
        task: own_address(run.suite(runner).path, task)
        if own_address
        else f"{run.folder}/{runner}/{slug(unit)}.html"
        for task, unit in view.units_by_task().items()
    }


def _history_page(runs: Sequence[Published], found: History, staging: Staging) -> Place:
    rates = {
        suite.name: [None if passed is None else 100 * passed / suite.tasks for passed in suite.passed]
        for suite in found.suites
        if suite.is_verdict
    }
    rows = [
        (index + 1, linked(run.name, run.place.path), *(values[index] for values in rates.values()))
        for index, run in enumerate(runs)
    ]
    # A suite's line runs on through the rounds that left it out.
    series = {
        name: [(number, value) for number, value in enumerate(values, 1) if value is not None]
        for name, values in rates.items()
    }
    longest = sorted(series, key=lambda name: -len(series[name]))[:MAX_LINES]
    drawn = {name: points for name, points in series.items() if name in longest}
    title = "Passes by round" + (
        f" (the {MAX_LINES} suites with the most rounds)" if len(series) > MAX_LINES else ""
    )
    numbers = Table(("Round", "Run", *(f"{name}, %" for name in rates)), rows)
    claims = (
        _claim_row(f"Round {number}", one) for number, run in enumerate(runs, 1) for one in suite_results(run)
    )
    return staging.page(
        HISTORY,
        paragraph("The rounds are the runs, in the order in which they were started. ", ONE_SAMPLE),
        side_by_side(
            figure(staging, "history.csv", lines(title, numbers, "round", "% of tasks passed", drawn))
        )
        if drawn
        else None,
        _blocks(wording.history_blocks(found)),
        heading("Each round's claims", "claims"),
        table(("Round", *_CLAIM_COLUMNS), claims, kind="stacked pairs"),
    )
