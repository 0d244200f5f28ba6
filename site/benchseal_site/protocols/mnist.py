"""The lesson by seed matrix, curves, confusion matrices and sample grids."""

from collections import Counter
from collections.abc import Iterator

from benchseal.format.records import plain
from benchseal.format.run_folder import Entry
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.protocols.mnist.records import (
    LOG,
    SAMPLES,
    LessonName,
    LessonResult,
    LessonRun,
    MnistSummary,
    unit_id,
)
from benchseal_site.html.markup import (
    Content,
    aside,
    heading,
    image,
    link,
    muted,
    side_by_side,
    tag,
    tile,
    tiles,
)
from benchseal_site.html.tables import Cell, Row, Table, csv_link, duration, exit_code, number, verdict
from benchseal_site.pages.section import DECLARED, NOT_RUN, WITHHELD, SuiteSection, rows_where
from benchseal_site.protocols import Pages, share
from benchseal_site.protocols import mnist_training as training

MnistSection = SuiteSection[MnistEvidence]

_LOSSES: dict[LessonName, str] = {
    "lenet": "eval_loss",
    "mlp": "eval_loss",
    "alexnet": "eval_loss",
    "vae": "val_loss",
    "gan": "g_loss",
    "diffusion": "val_noise_mse",
    "consistency": "val_consistency_mse",
}


def _body(section: MnistSection, summary: MnistSummary) -> Content:
    evidence = section.evidence
    results = {unit_id(result.lesson, result.seed): result for result in summary.results}
    for unit, entry in evidence.units.items():
        _run_page(section, summary, entry, results[unit])
    spec = evidence.plan.spec
    matrix = Table(
        ("Lesson", "Measure", *(f"Seed {seed}" for seed in spec.seeds), "Mean, 95% interval"),
        [_matrix_row(section, lesson, results) for lesson in spec.lessons],
    )
    curves = list(_curves(section))
    grids = [_grid(section, entry) for entry in evidence.units.values() if SAMPLES in entry.attachments]
    spent = sum(result.duration_ms for result in summary.results)
    return (
        tiles(
            tile(
                "Runs passed",
                share(summary.passed, summary.runs),
                "finite metrics, all artifacts",
                rows_where("runs", Outcome="passed"),
            ),
            tile(
                "Data",
                "MNIST" if spec.dataset == "mnist" else "generated",
                "handwritten digits" if spec.dataset == "mnist" else "not real digits",
                section.plan_address,
            ),
            tile("Device", spec.device.upper(), "as declared", section.plan_address),
            tile("Training time", duration(spent), "all runs added up", rows_where("runs")),
        ),
        heading("Lessons by seed", "matrix"),
        matrix.html(),
        aside(
            "Accuracy is counted again from the sealed predictions; losses are as reported. ",
            csv_link(f"{section.folder}/matrix.csv", matrix),
        ),
        [heading("Curves", "curves"), side_by_side(curves)] if curves else None,
        [heading("Samples", "samples"), tag("div", grids, class_="bs-gallery")] if grids else None,
        training.run_list(section, summary),
    )


def _matrix_row(section: MnistSection, lesson: LessonName, results: dict[str, LessonResult]) -> Row:
    classifies = pins.LESSONS[lesson].classifies
    cells, values = [], []
    for seed in section.evidence.plan.spec.seeds:
        unit = unit_id(lesson, seed)
        if (result := results.get(unit)) is None:
            cells.append(Cell(None, NOT_RUN.shown))
            continue
        accuracy = result.correct / result.tested if result.correct is not None and result.tested else None
        value = accuracy if classifies else result.metrics.get(_LOSSES[lesson])
        if value is None or not result.passed:
            cells.append(Cell(None, link(section.unit_address(unit), verdict(result.passed).shown)))
            continue
        values.append(value)
        cells.append(
            Cell(value, link(section.unit_address(unit), f"{value:.2%}" if classifies else number(value)))
        )
    measure = "test accuracy" if classifies else Cell(_LOSSES[lesson], (_LOSSES[lesson], " ", DECLARED))
    # A mean over only the seeds that went well would flatter the lesson.
    mean = training.mean_over_seeds(values, percent=classifies) if len(values) == len(cells) else None
    return lesson, measure, *cells, mean


def _curves(section: MnistSection) -> Iterator[Content]:
    for lesson in section.evidence.plan.spec.lessons:
        runs = (entry.result for entry in section.evidence.units.values() if entry.result.lesson == lesson)
        metric = _LOSSES[lesson]
        series = {f"seed {run.seed}": [epoch.metrics.get(metric) for epoch in run.epochs] for run in runs}
        if any(len(values) > 1 for values in series.values()):
            yield section.chart(f"curve-{lesson}", training.curves(lesson, "epoch", metric, series))


def _grid(section: MnistSection, entry: Entry[LessonRun]) -> Content:
    picture = (
        WITHHELD
        if section.is_withheld(entry, SAMPLES)
        else image(section.attachment_address(entry, SAMPLES), f"Digits drawn by {entry.id}", "bs-samples")
    )
    return tag("div", tag("div", section.unit(entry.id).shown), picture)


def _run_page(
    section: MnistSection, summary: MnistSummary, entry: Entry[LessonRun], result: LessonResult
) -> None:
    run, config = entry.result, entry.result.config
    budget = {name: value for name, value in plain(config.budget).items() if value} if config else {}
    accuracy = (
        f"{result.correct / result.tested:.2%}: {result.correct:,} of {result.tested:,} test images"
        if result.correct is not None and result.tested
        else None
    )
    epochs = training.metric_rows([epoch.metrics for epoch in run.epochs], "Epoch")
    section.unit_page(
        entry,
        verdict(result.passed).shown,
        training.unmet_conditions(summary, entry.id),
        training.run_facts(
            result,
            run.command,
            ("Exit code", exit_code(run.exit_code)),
            ("Accuracy", accuracy),
            (
                "Budget",
                ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in budget.items()) or None,
            ),
            ("Device", f"{config.gpu or config.instruction_set}, torch {config.torch}" if config else None),
            ("Precision of float32", config.precision if config else None),
        ),
        [heading("Metrics", "metrics"), epochs.html()] if run.epochs else None,
        _confusion(section, entry),
        [heading("Samples", "samples"), _grid(section, entry)] if SAMPLES in entry.attachments else None,
        [heading("Log", "log"), section.attachment(entry, LOG)] if LOG in entry.attachments else None,
        searched=f"{verdict(result.passed).value} {accuracy or ''}",
    )


def confusion(labels: bytes, predictions: str) -> list[list[int]]:
    """How often each true digit, a row, was taken for each digit, a column."""
    pairs = Counter(zip(labels[pins.LABELS_HEADER :], map(int, predictions), strict=False))
    return [[pairs[true, guess] for guess in range(10)] for true in range(10)]


def _confusion(section: MnistSection, entry: Entry[LessonRun]) -> Content:
    if not entry.result.predictions:
        return None
    counts = confusion(section.evidence.inputs[pins.TEST_LABELS], entry.result.predictions)
    worst = max(count for true, row in enumerate(counts) for guess, count in enumerate(row) if guess != true)

    def cell(count: int, right: bool, total: int) -> Cell:
        heat = 45 * count / ((total if right else worst) or 1)
        style, tone = f"--bs-heat: {heat:.0f}%", "plain" if right else "bad"
        return Cell(
            count, tag("span", str(count) if count else muted("·"), class_=f"bs-heat bs-{tone}", style=style)
        )

    rows = [
        (Cell(true, tag("strong", true)), *(cell(n, guess == true, sum(row)) for guess, n in enumerate(row)))
        for true, row in enumerate(counts)
    ]
    numbers = Table(("True", *"0123456789"), rows)
    path = section.unit_address(entry.id).replace(".html", "-confusion.csv")
    return (
        heading("Confusion matrix", "confusion"),
        tag("figure", numbers.html(kind="matrix"), class_="bs-figure"),
        aside("A row is the true digit, a column the predicted one. ", csv_link(path, numbers)),
    )


PAGES = Pages(_body)
