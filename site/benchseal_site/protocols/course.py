"""A user's own training scripts: the results table, the curves, and how to run them again."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from benchseal.analysis.views.course.table import ResultRow, results_table
from benchseal.format.run_folder import SUMMARY, Entry, slug
from benchseal.format.text import counted
from benchseal.protocols.course import CourseRun, CourseSummary, script_of
from benchseal.protocols.mnist.records import unit_id
from benchseal_site.html.charts import Curve, lines
from benchseal_site.html.markup import (
    Content,
    Tone,
    aside,
    chip,
    code,
    facts,
    folded,
    heading,
    joined,
    link,
    paragraph,
    side_by_side,
    tile,
)
from benchseal_site.html.tables import Cell, Row, number, table, verdict
from benchseal_site.pages.section import NOT_RUN, hashes
from benchseal_site.protocols import mnist_training as training
from benchseal_site.protocols import result_tiles
from benchseal_site.protocols.course_run import (
    CourseSection,
    attached_names,
    attachment,
    commit_text,
    curves,
    is_picture,
    run_page,
)

MAX_CHARTS = 8
MAX_LINES = 6
MAX_SEED_COLUMNS = 10
MAX_PICTURES = 12


def body(section: CourseSection, summary: CourseSummary) -> Content:
    for result in summary.results:
        run_page(section, summary, result)
    rows = results_table(section.evidence)
    first_try = tile(
        "At the first try", summary.first_try_passed, "with no retry or restart", section.address(SUMMARY)
    )
    overview = result_tiles(section, summary, "runs", "Outcome", first_try)
    return (
        _results(section, rows) if rows else None,
        overview,
        _curves(section, rows),
        _pictures(section),
        _reproducing(section),
        _lessons(section, summary),
        training.run_list(section, summary),
    )


def _results(section: CourseSection, rows: Sequence[ResultRow]) -> Content:
    seeds = sorted({seed for row in rows for seed in row.by_seed})
    has_columns = len(seeds) <= MAX_SEED_COLUMNS
    has_baseline = any(row.difference for row in rows)
    listed: list[Row] = []
    for row in rows:
        values = [_value(section, row, seed) for seed in seeds] if has_columns else [row.seeds_text]
        difference = [row.difference_text or None] if has_baseline else []
        mean = Cell(row.mean_text, row.mean_text, row.score.tally().mean)
        listed.append((row.metric, row.label, *values, mean, *difference))
    columns = (
        "Metric",
        "Variant",
        *([f"Seed {seed}" for seed in seeds] if has_columns else ["By seed"]),
        "Mean (95% interval)",
        *([f"Difference from {section.evidence.plan.spec.baseline} (95% interval)"] if has_baseline else []),
    )
    method = "Each value is the last that its run reported. The intervals are Student's, over the seeds."
    pairing = " Differences are paired by seed, with no correction for the number of rows."
    return section.listing("Results", "results", columns, listed), aside(
        method, pairing if has_baseline else None
    )


def _value(section: CourseSection, row: ResultRow, seed: int) -> Cell | None:
    if seed not in row.by_seed:
        return None
    value = row.by_seed[seed]
    shown = chip("none", "bad") if value is None else number(value)
    return Cell(value, link(section.unit_address(unit_id(row.lesson, seed)), shown))


def _curves(section: CourseSection, rows: Sequence[ResultRow]) -> Content:
    """Draw each metric with a line for each variant: the mean of the seeds that have a final value."""
    spec = section.evidence.plan.spec
    baselines = {row.baseline for row in rows}
    groups: dict[tuple[str, str], list[ResultRow]] = defaultdict(list)
    for row in rows:
        if row.score.values:
            own = row.lesson if row.lesson in baselines else script_of(row.lesson, spec.lessons[row.lesson])
            groups[row.metric, row.baseline or own].append(row)
    charts: list[Content] = []
    for (metric, lesson), group in groups.items():
        for start in range(0, len(group), MAX_LINES):
            step, series = _mean_curves(section, metric, group[start : start + MAX_LINES])
            if len(charts) < MAX_CHARTS and any(len(curve) > 1 for curve in series.values()):
                title = f"{metric} of {group[0].label}" if len(group) == 1 else metric
                chart = lines(f"{title}, mean of the seeds", step, metric, series)
                charts.append(section.chart(f"{slug(lesson)}-{slug(metric)}-{start}", chart))
    return (heading("Curves", "curves"), side_by_side(charts)) if charts else None


def _mean_curves(
    section: CourseSection, metric: str, rows: Sequence[ResultRow]
) -> tuple[str, dict[str, Curve]]:
    """A mean is drawn only where every seed has a value."""
    units = [(row, f"{row.lesson}/{seed}") for row in rows for seed in row.score.values]
    step, each = curves([section.evidence.units[unit].result.attempts[-1] for _, unit in units], metric)
    series: dict[str, Curve] = {}
    for row in rows:
        own = [curve for (owner, _), curve in zip(units, each, strict=True) if owner is row]
        series[row.label] = {}
        for place in own[0]:
            values = [
                value for curve in own if (value := curve.get(place)) is not None and abs(value) < 1e100
            ]
            if all(place in curve for curve in own):
                series[row.label][place] = fmean(values) if len(values) == len(own) else None
    return step, series


def _pictures(section: CourseSection) -> Content:
    """Show the pictures of each lesson's first seed."""
    first: dict[str, Entry[CourseRun]] = {}
    for entry in section.evidence.units.values():
        first.setdefault(entry.result.lesson, entry)
    pictures = [
        (entry, name) for entry in first.values() for name in attached_names(entry) if is_picture(name)
    ]
    shown = [
        attachment(section, entry, name, section.unit(entry.id).shown, ": ")
        for entry, name in pictures[:MAX_PICTURES]
    ]
    if not shown:
        return None
    return heading("Plots", "plots"), side_by_side(shown), aside("Each run's page has all that it attached.")


def _reproducing(section: CourseSection) -> Content:
    spec = section.evidence.plan.spec
    runs = [entry.result for entry in section.evidence.units.values()]
    repositories = dict.fromkeys(run.repository for run in runs if run.repository)
    software = [run.attempts[-1].software for run in runs]
    packages = sorted({pair for own in software if own for pair in own.packages.items()})
    imported = {name for own in software if own for name in own.imported}
    data = {name: sha256 for run in runs for name, sha256 in run.data_sha256.items()}
    files = spec.sealed.files if spec.sealed else spec.files
    return (
        heading("Reproduce it", "reproduce"),
        paragraph(
            "The bundle holds the source."
            if spec.sealed
            else "The source is not sealed, so you need a checkout.",
            " Put the data anywhere in the same folder." if data and spec.sealed else None,
            " Download the bundle, and run the ",
            link(section.trail[1].path, code("benchseal reproduce"), " command of this run"),
            None if spec.sealed else (", with ", code("--set course.dir=CHECKOUT")),
            ". It prints what it would install and run; add ",
            code("--yes"),
            " to do so.",
        ),
        facts(
            *(("Commit", commit_text(repository)) for repository in repositories),
            ("Python", ", ".join(sorted({run.attempts[-1].python or "" for run in runs} - {""})) or None),
            ("Lock", code(spec.sealed.lock) if spec.sealed and spec.sealed.lock else None),
        ),
        folded(f"Source: {counted(len(files), 'file')}", hashes(files)) if files else None,
        folded(f"Data: {counted(len(data), 'file')}", hashes(data)) if data else None,
        folded(
            f"Its interpreter's {counted(len(packages), 'package')}",
            table(
                ("Package", "Version", "Imported"),
                [(name, version, "yes" if name in imported else "no") for name, version in packages],
                kind="tall",
            ),
        )
        if packages
        else None,
    )


def _lessons(section: CourseSection, summary: CourseSummary) -> Content:
    verdicts = {unit_id(result.lesson, result.seed): result.passed for result in summary.results}
    lessons = section.evidence.plan.spec.lessons
    rows: list[Row] = []
    for name, lesson in lessons.items():
        texts, chips = [], []
        for seed in lesson.seeds:
            unit = unit_id(name, seed)
            word = (verdict(verdicts[unit]) if unit in verdicts else NOT_RUN).value
            texts.append(f"{seed} {word}")
            if unit in verdicts:
                tone: Tone = "good" if verdicts[unit] else "bad"
                chips.append(link(section.unit_address(unit), chip(f"{seed}: {word}", tone)))
            else:
                chips.append(chip(f"{seed}: {word}", "absent"))
        trains = "nothing" if lesson.model_free else "a model"
        rows.append((name, lesson.data, trains, Cell(", ".join(texts), joined(chips, " "))))
    columns = ("Lesson", "Declared data", "Trains", "Seeds")
    return section.listing("Lessons by seed", "lessons", columns, rows, ("Declared data",))
