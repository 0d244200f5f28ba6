"""The lesson by seed matrix, curves, confusion matrices and sample grids."""

from collections import Counter
from collections.abc import Iterator, Mapping

from benchseal.analysis.scores import Score
from benchseal.analysis.views.mnist import ACCURACY, MnistView
from benchseal.format.records import plain
from benchseal.format.run_folder import PLAN, Entry
from benchseal.protocols.mnist import pins
from benchseal.protocols.mnist.conditions import MnistEvidence
from benchseal.protocols.mnist.records import (
    CHECKPOINT,
    SAMPLES,
    LessonName,
    LessonResult,
    LessonRun,
    MnistSummary,
    unit_id,
)
from benchseal_site.html.charts import Curve, lines
from benchseal_site.html.markup import (
    Content,
    aside,
    code,
    heading,
    image,
    link,
    muted,
    notice,
    side_by_side,
    tag,
    tile,
    under,
)
from benchseal_site.html.tables import Cell, Row, Table, csv_link, exit_code, number, verdict
from benchseal_site.pages.section import DECLARED, NOT_RUN, WITHHELD, SuiteSection
from benchseal_site.protocols import mnist_training as training
from benchseal_site.protocols import result_tiles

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


def body(section: MnistSection, summary: MnistSummary) -> Content:
    evidence = section.evidence
    for result in summary.results:
        _run_page(section, summary, result)
    spec, scores = evidence.plan.spec, {score.name: score for score in MnistView(evidence, summary).scores()}
    matrix = Table(
        ("Lesson", "Measure", *(f"Seed {seed}" for seed in spec.seeds), "Mean", "95% interval"),
        [_matrix_row(section, lesson, scores) for lesson in spec.lessons],
    )
    curves = list(_curves(section))
    grids = [_grid(section, entry) for entry in evidence.units.values() if SAMPLES in entry.attachments]
    digits = ("MNIST", "handwritten digits") if spec.dataset == "mnist" else ("generated", "not real digits")
    return (
        result_tiles(section, summary, "runs", "Outcome", tile("Data", *digits, section.address(PLAN))),
        heading("Lessons by seed", "matrix"),
        matrix.html(),
        aside(
            "Accuracy is counted again from the sealed predictions; losses are as reported. ",
            csv_link(f"{section.folder}/matrix.csv", matrix),
        ),
        _withheld_notice(section),
        [heading("Curves", "curves"), side_by_side(curves)] if curves else None,
        [heading("Samples", "samples"), tag("div", grids, class_="bs-gallery")] if grids else None,
        training.run_list(section, summary),
    )


def _withheld_notice(section: MnistSection) -> Content:
    saved = [entry for entry in section.evidence.units.values() if CHECKPOINT in entry.attachments]
    withheld = sum(section.is_withheld(entry, CHECKPOINT) for entry in saved)
    if not withheld:
        return None
    title = f"Checkpoints withheld: {withheld:,} of {len(saved):,}."
    return notice("absent", title, "Their hashes are signed, but nobody else can evaluate them again.")


def _weights(result: LessonResult) -> Content:
    if not result.weights_sha256:
        return None
    meaning = "A SHA-256 of the tensors, not of their file. Runs with the same hash have the same weights."
    return code(result.weights_sha256), under(meaning)


def _matrix_row(section: MnistSection, lesson: LessonName, scores: Mapping[str, Score]) -> Row:
    metric = ACCURACY if pins.LESSONS[lesson].classifies else _LOSSES[lesson]
    score, passed = scores.get(f"{lesson}/{metric}", Score(metric, {})), scores["runs"].values
    units = [unit_id(lesson, seed) for seed in section.evidence.plan.spec.seeds]

    def cell(unit: str) -> Cell:
        if unit not in passed:
            return Cell(None, NOT_RUN.shown)
        value = score.values.get(unit) if passed[unit] else None
        shown = verdict(bool(passed[unit])).shown if value is None else number(value)
        return Cell(value, link(section.unit_address(unit), shown))

    cells, tally = list(map(cell, units)), score.tally()
    # A mean over only the seeds that went well would flatter the lesson.
    is_whole = all(each.value is not None for each in cells)
    summed = (tally.mean, tally.interval_text or None) if is_whole else (None, None)
    return lesson, Cell(metric, (metric, " ", None if metric == ACCURACY else DECLARED)), *cells, *summed


def _curves(section: MnistSection) -> Iterator[Content]:
    for lesson in section.evidence.plan.spec.lessons:
        runs = (entry.result for entry in section.evidence.units.values() if entry.result.lesson == lesson)
        metric = _LOSSES[lesson]
        series: dict[str, Curve] = {
            f"seed {run.seed}": dict(enumerate((epoch.metrics.get(metric) for epoch in run.epochs), 1))
            for run in runs
        }
        if any(len(values) > 1 for values in series.values()):
            yield section.chart(f"curve-{lesson}", lines(lesson, "epoch", metric, series))


def _grid(section: MnistSection, entry: Entry[LessonRun]) -> Content:
    picture = (
        WITHHELD
        if section.is_withheld(entry, SAMPLES)
        else image(section.attachment_address(entry, SAMPLES), f"Digits drawn by {entry.id}", "bs-samples")
    )
    return tag("div", tag("div", section.unit(entry.id).shown), picture)


def _run_page(section: MnistSection, summary: MnistSummary, result: LessonResult) -> None:
    entry = section.evidence.units[unit_id(result.lesson, result.seed)]
    run, config = entry.result, entry.result.config
    budget = {name: value for name, value in plain(config.budget).items() if value} if config else {}
    accuracy = (
        f"{result.correct / result.tested:.2%}: {result.correct:,} of {result.tested:,} test images"
        if result.correct is not None and result.tested
        else None
    )
    epochs = training.metric_rows([epoch.metrics for epoch in run.epochs], "Epoch")
    about = {
        "Exit code": exit_code(run.exit_code),
        "Accuracy": accuracy,
        "Budget": ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in budget.items()) or None,
        "Device": f"{config.gpu or config.instruction_set}, torch {config.torch}" if config else None,
        "Precision of float32": config.precision if config else None,
        "Weights": _weights(result),
    }
    training.run_page(
        section,
        summary,
        result,
        about,
        [heading("Metrics", "metrics"), epochs.html()] if run.epochs else None,
        _confusion(section, entry),
        [heading("Samples", "samples"), _grid(section, entry)] if SAMPLES in entry.attachments else None,
        searched=accuracy or "",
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
