"""Polyglot: the three scores, where the time went, failures by cause, and the tasks."""

from collections.abc import Iterable

from benchseal.format.records import brief, plain
from benchseal.format.text import counted
from benchseal.protocols.polyglot.records import PREFLIGHT, PolyglotEvidence, task_of
from benchseal.protocols.polyglot.summary import PolyglotSummary, TaskResult, Times
from benchseal.protocols.shared.corpus import language_of
from benchseal.protocols.shared.rates import wilson
from benchseal_site.html.charts import Bar, Chart, bars, counts
from benchseal_site.html.markup import (
    Content,
    aside,
    facts,
    folded,
    heading,
    notice,
    side_by_side,
    tag,
    tile,
)
from benchseal_site.html.tables import Cell, Row, Table, Value, duration, linked, seconds, verdict
from benchseal_site.pages.conversation import model_facts
from benchseal_site.pages.section import NOT_RUN, SuiteSection, rows_where
from benchseal_site.pages.testbed import setup
from benchseal_site.protocols import result_tiles
from benchseal_site.protocols.polyglot_task import audit_state, task_page

PolyglotSection = SuiteSection[PolyglotEvidence]

_COLUMNS = ("Task", "Language", "First", "Final", "Audited", "Cause", "Seconds", "Tokens out", "Record")


def body(section: PolyglotSection, summary: PolyglotSummary) -> Content:
    spec, finished, times = section.evidence.plan.spec, section.evidence.finished, summary.times
    left = section.unfinished()
    rows = _rows(section, summary.results, "", [unit for unit in left if not unit.startswith(PREFLIGHT)])
    preflight = _rows(
        section, summary.preflight, PREFLIGHT, [unit for unit in left if unit.startswith(PREFLIGHT)]
    )

    spread = f"the median; P95 {duration(times.p95_ms)}"
    causes = {
        cause: linked(len(tasks), rows_where("tasks", Cause=cause))
        for cause, tasks in summary.failures.items()
    }
    return (
        result_tiles(
            section,
            summary,
            "tasks",
            "Final",
            tile("A task", duration(times.median_ms), spread, rows_where("tasks")),
        ),
        aside(
            "A pass is audited if all of the reference's tests ran, and no test or build file was changed."
        ),
        _doubts(section, summary),
        side_by_side(
            section.chart("languages", _by_language(summary)) if finished else None,
            tag(
                "div",
                section.chart("failures", counts("Failures by cause", "Cause", "tasks", causes))
                if causes
                else None,
                section.chart("time", _time(times)),
            ),
        ),
        section.listing("Tasks", "tasks", _COLUMNS, rows, ("Language", "First", "Final", "Audited", "Cause")),
        [
            section.listing("Preflight", "preflight", _COLUMNS, preflight),
            aside("These ran first, to try the setup. They are no part of any score."),
        ]
        if preflight
        else None,
        heading("Model use", "model"),
        facts(
            *model_facts(spec.model, summary.use, summary.total_use),
            ("Answered", ", ".join(f"{count:,} {purpose}" for purpose, count in summary.requests.items())),
        ),
        setup(spec.sandbox, spec.toolchains, ("Corpus", str(spec.corpus)), ("Aider", spec.aider.version)),
        folded("Rules", facts(*((name, brief(value)) for name, value in plain(spec.rules).items()))),
    )


def _rows(
    section: PolyglotSection, results: Iterable[TaskResult], prefix: str, left: Iterable[str]
) -> list[Row]:
    rows: list[Row] = []
    for result in results:
        entry = section.evidence.units[prefix + result.task]
        task_page(section, entry, result)
        rows.append(
            (
                section.unit(entry.id),
                language_of(result.task),
                verdict(result.first_pass),
                verdict(result.final_pass),
                audit_state(result),
                result.cause,
                seconds(result.duration_ms),
                result.use.output_tokens,
                section.record(entry),
            )
        )
    return rows + [(unit, language_of(task_of(unit)), NOT_RUN, NOT_RUN) for unit in left]


def _doubts(section: PolyglotSection, summary: PolyglotSummary) -> Content:
    doubts = {
        "Passed, but failed the audit:": [result.task for result in summary.results if result.findings],
        "Passed with the stub unchanged:": summary.untouched,
    }
    identical = [result.task for result in summary.results if result.identical]

    return (
        [notice("warn", title, section.units(tasks)) for title, tasks in doubts.items() if tasks],
        folded(f"{counted(len(identical), 'solution')} identical to the reference", section.units(identical))
        if identical
        else None,
    )


def _by_language(summary: PolyglotSummary) -> Chart:
    rows: list[Row] = []
    series: dict[str, list[Bar]] = {"first attempt": [], "final": [], "audited": []}
    for one in summary.languages:
        row: list[Cell | Value] = [one.language, one.tasks]
        passes = {"First": one.first_pass, "Final": one.final_pass, "Audited": one.audited_pass}
        for (column, passed), drawn in zip(passes.items(), series.values(), strict=True):
            interval = wilson(passed, one.tasks)
            address = rows_where("tasks", Language=one.language, **{column: "passed"})
            row += [linked(passed, address), interval.as_percent()]
            ends = 100 * interval.low, 100 * interval.high
            drawn.append(Bar(100 * passed / max(one.tasks, 1), f"{passed}/{one.tasks}", ends))
        rows.append(row)
    columns = ("Language", "Tasks", "First", "First, 95%", "Final", "Final, 95%", "Audited", "Audited, 95%")
    names = [one.language for one in summary.languages]
    return bars("Passes by language, with 95% intervals", Table(columns, rows), "% of tasks", names, series)


def _time(times: Times) -> Chart:
    inside = {
        "model": times.api_ms,
        "tests": times.test_ms,
        "audit": times.audit_ms,
        "endpoint faults and probes": times.lost_ms,
    }
    inside["Aider and the rest"] = max(0, times.wall_ms - sum(inside.values()))
    before = {
        "install": times.install_ms,
        "model load": times.load_ms,
        "warm-up": times.warm_up_ms,
        "preflight": times.preflight_ms,
    }
    rows = [
        (name, seconds(spent), included)
        for parts, included in ((inside, "yes"), (before, "no"))
        for name, spent in parts.items()
    ]
    series = {"seconds": [Bar(spent / 1000, duration(spent)) for spent in inside.values()]}
    return bars(
        "Where the time went",
        Table(("Part", "Seconds", "In the tasks' time"), rows),
        "seconds",
        list(inside),
        series,
    )
