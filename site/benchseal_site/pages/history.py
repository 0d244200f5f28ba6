"""Each set of like work over its rounds."""

from collections.abc import Iterator, Sequence

from benchseal.analysis.history import distinct, history
from benchseal.errors import CannotProceed
from benchseal_site.build.published import compare_address
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.charts import figure, lines
from benchseal_site.html.markup import Content, aside, clip, heading, link, paragraph, side_by_side, tag
from benchseal_site.html.tables import Cell, Row, Table, linked, listing, state
from benchseal_site.pages.like_work import Result
from benchseal_site.pages.suite_result import ONE_SAMPLE
from benchseal_site.protocols import overall

HISTORY = Place("History", "history.html")


def stage_history(groups: Sequence[Sequence[Result]], staging: Staging) -> Place:
    """Stage the page. Each group is like work, oldest first."""
    return staging.page(
        HISTORY,
        paragraph(
            "Each section holds the runs that did the same tasks, scored in the same way. A row is one run, "
            "called a round, in the order in which they were started. A run sealed twice counts once, "
            "and an unfinished one is left out. ",
            ONE_SAMPLE,
        ),
        [_section(group, staging) for group in groups],
        searched="Scores and flips, round by round",
    )


def _section(group: Sequence[Result], staging: Staging) -> Content:
    rounds = [group[index] for index in distinct([result.side for result in group])]
    scores = [result.entrant.benchmark.scores[0] for result in rounds]
    main, name = scores[0], f"rounds-{rounds[0].work}"
    rows: list[Row] = []
    for index, (result, score) in enumerate(zip(rounds, scores, strict=True)):
        run, total = result.run, overall(score)
        compared = compare_address(rounds[index - 1].run.name, run.name)
        rows.append(
            (
                index + 1,
                linked(result.suite_result.run_label, run.place.path),
                run.date,
                linked(total.text, run.suite(result.entrant.runner).path),
                Cell("", link(compared, f"with round {index}") if index else None),
                Cell("", result.suite_result.line()),
            )
        )
    columns = ("Round", "Run", "Started", clip(main.name, 60).capitalize(), "Compare", "Evidence")
    chart = None
    if main.is_verdict:
        rates = [(number, 100 * overall(score).value) for number, score in enumerate(scores, 1)]
        numbers = Table(("Round", "% of tasks passed"), rates)
        drawn = lines("Passes by round", numbers, "round", "% of tasks passed", {main.name: rates})
        chart = side_by_side(figure(f"{name}.csv", drawn))
    flips = Table(("Task", "Flip", "Round", "Before", "After", "What changed"), list(_flips(rounds, staging)))
    flipped = f"flips-{rounds[0].work}"
    return (
        heading(rounds[0].title, name),
        aside(rounds[0].entrant.benchmark.about) if rounds[0].entrant.benchmark.about else None,
        Table(columns, rows).html(kind="stacked pairs"),
        chart,
        (
            tag("h3", f"Tasks that flipped in {main.name}, against the round before", id=flipped),
            listing("history", flipped, flips, ("Flip", "Round")),
        )
        if flips.rows
        else None,
    )


def _flips(rounds: Sequence[Result], staging: Staging) -> Iterator[Row]:
    try:
        found = history([result.side for result in rounds])
    except CannotProceed:
        # None of its scores is followed over rounds.
        return
    pages = [result.task_pages(staging) for result in rounds]
    own = rounds[0].entrant.benchmark.scores[0].suite
    for flip in (flip for suite in found.suites if suite.name == own for flip in suite.flips):
        was, now = ("failed", "passed") if flip.passed else ("passed", "failed")
        before, after = (one.get(flip.task) for one in pages[flip.round - 2 : flip.round])
        yield (
            flip.task,
            state("gained", "good") if flip.passed else state("lost", "bad"),
            flip.round,
            linked(was, before) if before else was,
            linked(now, after) if after else now,
            ", ".join(flip.changed) or "nothing recorded",
        )
