"""Each set of like work over its rounds."""

from collections.abc import Iterator, Sequence

from benchseal.analysis.history import Round, flips
from benchseal.analysis.likeness import without_copies
from benchseal.analysis.ranking.tables import representative
from benchseal.format.text import counted
from benchseal_site.build.published import compare_address
from benchseal_site.build.staging import Place, Staging
from benchseal_site.html.charts import Curve, figure, lines
from benchseal_site.html.markup import Content, aside, clip, heading, link, paragraph, side_by_side, tag
from benchseal_site.html.tables import Cell, Row, Table, linked, listing, state
from benchseal_site.pages.shown import ONE_SAMPLE, Shown

HISTORY = Place("History", "history.html")


def stage_history(groups: Sequence[Sequence[Shown]], staging: Staging) -> Place:
    """Stage the page. Each group is like work, oldest first."""
    return staging.page(
        HISTORY,
        paragraph(
            "Each section holds the runs that did the same tasks, scored in the same way. A row is one run, "
            "called a round, in the order in which they were started. A run sealed twice counts once, "
            "and one that is unfinished, refuted or retracted is left out. ",
            ONE_SAMPLE,
        ),
        [_section(group, staging) for group in groups],
        searched="Scores and flips, round by round",
    )


def _section(group: Sequence[Shown], staging: Staging) -> Content:
    work = representative([shown.result for shown in group])
    distinct = set(map(id, without_copies(shown.result for shown in group)))
    runs = [shown for shown in group if id(shown.result) in distinct]
    main, anchor = work.main, work.work_sha256[:12]
    rounds = [Round(number, run.result, run.result.by_key[main.key]) for number, run in enumerate(runs, 1)]
    rows: list[Row] = []
    for earlier, shown, now in zip([None, *runs], runs, rounds, strict=False):
        run = shown.published
        compared = earlier and compare_address(earlier.published.name, run.name, work.work_sha256)
        rows.append(
            (
                now.number,
                linked(shown.run_label, run.place.path),
                run.date,
                linked(str(now.score.tally()), shown.place.path),
                Cell("", link(compared, f"with round {now.number - 1}") if compared else None),
                Cell("", shown.line()),
            )
        )
    columns = ("Round", "Run", "Started", clip(main.name, 60).capitalize(), "Compare", "Evidence")
    is_verdict = all(each.score.is_verdict for each in rounds)
    axis, scale = ("% of tasks passed", 100) if is_verdict else (clip(main.name, 60), 1)
    means: Curve = {each.number: scale * each.score.mean for each in rounds if each.score.values}
    drawn = lines("Score by round", "round", axis, {axis: means})
    flipped = list(_flips(runs, rounds, staging)) if is_verdict else []
    flips_table = Table(("Task", "Flip", "Round", "Before", "After", "What changed"), flipped)
    return (
        heading(f"{work.title}: {counted(work.size, 'task')}", f"rounds-{anchor}"),
        aside(work.about) if work.about else None,
        Table(columns, rows).html(kind="stacked pairs"),
        side_by_side(figure(f"rounds-{anchor}.csv", drawn)),
        (
            tag("h3", f"Tasks that flipped in {main.name}, against the round before", id=f"flips-{anchor}"),
            listing("history", f"flips-{anchor}", flips_table, ("Flip", "Round")),
        )
        if flipped
        else None,
    )


def _flips(runs: Sequence[Shown], rounds: Sequence[Round], staging: Staging) -> Iterator[Row]:
    pages = [shown.task_pages(staging) for shown in runs]
    for flip in flips(rounds):
        was, now = ("failed", "passed") if flip.passed else ("passed", "failed")
        last = next(
            index for index in reversed(range(flip.round - 1)) if flip.task in rounds[index].score.values
        )
        yield (
            flip.task,
            state("gained", "good") if flip.passed else state("lost", "bad"),
            flip.round,
            linked(was, pages[last][flip.task]),
            linked(now, pages[flip.round - 1][flip.task]),
            ", ".join(flip.changed) or "nothing recorded",
        )
