"""Several runs: each beside the last one before it with the same tasks, and every suite over the rounds."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from benchseal.comparison import wording
from benchseal.comparison.history import history
from benchseal.comparison.records import Comparison, History, Paired
from benchseal.comparison.sides import Side, side_of
from benchseal.comparison.two_runs import compare
from benchseal.errors import CannotProceed
from benchseal.protocols.ipo.records import Answer
from benchseal.run_format import RunnerName, slug
from benchseal_site.charts import figure, lines
from benchseal_site.markup import Content, heading, notice, paragraph, side_by_side
from benchseal_site.published import FRONT, Published
from benchseal_site.section import rows_where
from benchseal_site.staging import Place, Staging
from benchseal_site.standing import ONE_SAMPLE, Standing, standings
from benchseal_site.tables import Cell, Row, Table, linked, listing, state, table, verdict

COMPARISONS = Place("Comparisons", "compare/index.html")
HISTORY = Place("History", "history.html")
MOST_LINES = 6

_STANDING = ("Run", "Suite", "Standing")
_COLUMNS = ("Runs", "Suite", "Score", "Before", "After", "Gained", "Lost", "Tasks", "p", "What differs")


def stage_comparisons(runs: Sequence[Published], staging: Staging) -> list[Place]:
    """`runs` are oldest first. Returns no page where there is nothing to set side by side."""
    sides = [side_of(run.verification, run.name) for run in runs]
    rows: list[Row] = []
    for before, after, found in _pairs(sides):
        place = _comparison_page(runs[before], runs[after], found, staging)
        changed = ", ".join(change.factor for change in found.changes) or "nothing recorded"
        for runner in _shared(runs[after], found):
            score = found.runners[runner]
            counts = (
                score.passed_before,
                score.passed_after,
                len(score.gained),
                len(score.lost),
                score.shared,
            )
            suite = runs[after].suite(runner).title
            rows.append(
                (linked(place.title, place.path), suite, score.score, *counts, score.p_value, changed)
            )
    places = []
    if rows:
        about = (
            "Each run, beside the last one before it that has the same tasks. p is that of exact McNemar. "
        )
        every = listing(
            staging, "compare", "comparisons", Table(_COLUMNS, rows), ("Suite",), kind="stacked pairs"
        )
        places.append(staging.page(COMPARISONS, paragraph(about, ONE_SAMPLE), every))
    if sum(any(one.evidence.finished for one in side.runners.values()) for side in sides) > 1:
        places.append(_history_page(runs, history(sides), staging))
    return places


def _pairs(sides: Sequence[Side]) -> Iterator[tuple[int, int, Comparison]]:
    for after in reversed(range(len(sides))):
        left: set[str] = set(sides[after].runners)
        for before in reversed(range(after)):
            if left.isdisjoint(sides[before].runners):
                continue
            # It refuses runs that share no task.
            with suppress(CannotProceed):
                found = compare(sides[before], sides[after])
                if not left.isdisjoint(found.runners):
                    left -= found.runners.keys()
                    yield before, after, found


def _shared(run: Published, found: Comparison) -> list[RunnerName]:
    return [runner for runner in run.run.runners if runner in found.runners]


def _blocks(blocks: Iterable[wording.Block]) -> Iterator[Content]:
    """In the words of `benchseal compare` and `benchseal history`."""
    for block in blocks:
        if isinstance(block, wording.Heading):
            yield heading(block.text)
        elif isinstance(block, wording.Table):
            yield table(block.header, block.rows, kind="stacked pairs" if len(block.header) > 4 else "")
        elif isinstance(block, str):
            warning = block.removeprefix("Warning: ")
            yield paragraph(block) if warning == block else notice("warn", "Warning.", warning)


def _standing_row(label: str, standing: Standing) -> Row:
    run, suite = standing.published, standing.published.suite(standing.runner)
    return label, linked(run.name, run.place.path), linked(suite.title, suite.path), Cell("", standing.line())


def _comparison_page(before: Published, after: Published, found: Comparison, staging: Staging) -> Place:
    name = f"{before.name}-{after.name}"
    sides = {"Before": before, "After": after}
    flips = [
        row
        for runner in _shared(after, found)
        for score in (found.runners[runner], *found.runners[runner].other_scores)
        for row in _flips(before, after, runner, score)
    ]
    columns = ("Task", "Suite", "Score", "Flip", "Before", "After")
    claims = (
        _standing_row(side, Standing(run, one))
        for one in _shared(after, found)
        for side, run in sides.items()
    )
    return staging.page(
        Place(f"{before.name} to {after.name}", f"compare/{name}.html"),
        table(("Side", *_STANDING), claims, kind="stacked pairs"),
        _blocks(wording.comparison_blocks(found)),
        [
            heading("Tasks that flipped", name),
            listing(staging, "compare", name, Table(columns, flips), columns[1:4]),
        ]
        if flips
        else None,
        trail=(FRONT, COMPARISONS),
    )


def _flips(before: Published, after: Published, runner: RunnerName, score: Paired) -> Iterator[Row]:
    old, new = _task_pages(before, runner), _task_pages(after, runner)
    for tasks, gained in ((score.lost, False), (score.gained, True)):
        for task in tasks:
            was, now = verdict(not gained), verdict(gained)
            yield (
                task,
                after.suite(runner).title,
                score.score,
                state("gained", "good") if gained else state("lost", "bad"),
                linked(str(was.value), old[task]),
                linked(str(now.value), new[task]),
            )


def _task_pages(run: Published, runner: RunnerName) -> dict[str, str]:
    """A task is a unit, but for an anchor task, which has a trial for each repeat, and for an IPO answer."""
    evidence, suite = run.run.runners[runner].evidence, run.suite(runner)
    assert evidence
    if runner == "anchors":
        return {task: suite.path + rows_where("trials", Task=task) for task in evidence.plan.spec.tasks}
    pages = {unit: f"{run.folder}/{runner}/{slug(unit)}.html" for unit in evidence.units}
    answers = ((unit, entry.result) for unit, entry in evidence.units.items())
    return pages | {str(one.task): pages[unit] for unit, one in answers if isinstance(one, Answer)}


def _history_page(runs: Sequence[Published], found: History, staging: Staging) -> Place:
    rates = {
        suite.name: [None if passed is None else 100 * passed / suite.tasks for passed in suite.passed]
        for suite in found.suites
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
    longest = sorted(series, key=lambda name: -len(series[name]))[:MOST_LINES]
    drawn = {name: points for name, points in series.items() if name in longest}
    title = "Passes by round" + (
        f" (the {MOST_LINES} suites with the most rounds)" if len(series) > MOST_LINES else ""
    )
    numbers = Table(("Round", "Run", *(f"{name}, %" for name in rates)), rows)
    chart = lines(title, numbers, "round", "% of tasks passed", drawn)
    claims = (
        _standing_row(f"Round {number}", one) for number, run in enumerate(runs, 1) for one in standings(run)
    )
    return staging.page(
        HISTORY,
        paragraph("The rounds are the runs, in the order in which they were begun. ", ONE_SAMPLE),
        side_by_side(figure(staging, "history.csv", chart)),
        _blocks(wording.history_blocks(found)),
        heading("The claims behind the rounds", "claims"),
        table(("Round", *_STANDING), claims, kind="stacked pairs"),
    )
