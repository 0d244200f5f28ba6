"""A course's results table: each variant and metric over its seeds, and against the baseline."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchseal.analysis.scores import Paired, Score, paired
from benchseal.analysis.spreadsheet import Cell, to_csv
from benchseal.analysis.view import score_of
from benchseal.protocols.course import CourseEvidence, CourseRun, CourseSpec, last_metrics
from benchseal.protocols.items import LARGEST
from benchseal.protocols.shared.rates import Interval


@dataclass(frozen=True)
class ResultRow:
    lesson: str
    label: str
    """Its variant, where that is enough to tell it from the others."""
    metric: str
    by_seed: Mapping[int, float | None]
    """None for a run that gave no final value."""
    score: Score
    baseline: str | None
    difference: Paired | None
    """From the baseline, paired by seed."""

    @property
    def seeds_text(self) -> str:
        return "  ".join(f"{seed}: {_figure(value)}" for seed, value in self.by_seed.items())

    @property
    def mean_text(self) -> str:
        tally = self.score.tally()
        text = f"{_figure(tally.mean)} ({tally.interval_text})" if tally.interval else _figure(tally.mean)
        if tally.tasks and tally.unanswered:
            text += f", of {tally.tasks} of {len(self.by_seed)} seeds"
        return text

    @property
    def difference_text(self) -> str:
        if self.difference is None:
            return ""
        if not self.difference.changes:
            return "no seed in common"
        change, interval = f"{self.difference.change:+z.4g}", self.difference.interval
        if interval is None:
            return change
        p_value = self.difference.p_value
        significance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        return f"{change} ({interval.low:+z.3g} to {interval.high:+z.3g}), {significance}"


def _figure(value: float | None) -> str:
    return "none" if value is None else f"{value:.4g}"


def final_values(run: CourseRun) -> dict[str, float | None]:
    """Give a run's last values. A script that did not end well left only values from along the way."""
    attempt = run.attempts[-1]
    has_ended = attempt.exit_code == 0 and not attempt.killed_background
    return {
        name: value if has_ended and value is not None and abs(value) <= LARGEST else None
        for name, value in last_metrics(attempt.epochs).items()
    }


def labels_of(spec: CourseSpec) -> dict[str, str]:
    uses = Counter(lesson.variant for lesson in spec.lessons.values())
    return {
        name: lesson.variant if lesson.variant and uses[lesson.variant] == 1 else name
        for name, lesson in spec.lessons.items()
    }


def results_table(evidence: CourseEvidence) -> list[ResultRow]:
    """Give a row for each declared metric of each lesson that has run: by metric, and the baseline first."""
    spec = evidence.plan.spec
    values: dict[str, dict[str, dict[int, float | None]]] = defaultdict(lambda: defaultdict(dict))
    for entry in evidence.units.values():
        run, final = entry.result, final_values(entry.result)
        for metric in spec.lessons[run.lesson].metrics:
            values[metric][run.lesson][run.seed] = final.get(metric)
    labels, baselines = labels_of(spec), spec.baselines()
    rows = []
    for metric, lessons in values.items():
        scores = {
            lesson: score_of(
                metric, {str(seed): value for seed, value in by_seed.items()}, {}, is_verdict=False
            )
            for lesson, by_seed in lessons.items()
        }
        for lesson in sorted(lessons, key=lambda name: name in baselines):
            baseline = baselines.get(lesson)
            difference = paired(scores[baseline], scores[lesson]) if baseline in scores else None
            rows.append(
                ResultRow(
                    lesson, labels[lesson], metric, lessons[lesson], scores[lesson], baseline, difference
                )
            )
    return rows


def as_text(rows: Sequence[ResultRow], baseline: str | None) -> tuple[tuple[str, ...], ...]:
    """Give the table for a terminal, with its header first."""
    header = ("metric", "variant", "by seed", "mean (95%)", f"vs {baseline} (95%)")
    cells = [(row.metric, row.label, row.seeds_text, row.mean_text, row.difference_text) for row in rows]
    columns = len(header) if any(row.difference for row in rows) else -1
    return tuple(line[:columns] for line in (header, *cells)) if rows else ()


def as_csv(rows: Sequence[ResultRow]) -> bytes:
    seeds = sorted({seed for row in rows for seed in row.by_seed})
    header = (
        *("metric", "variant", "lesson", *(f"seed_{seed}" for seed in seeds), "seeds", "mean", "low", "high"),
        *("baseline", "difference", "difference_low", "difference_high", "p_value"),
    )
    lines = []
    for row in rows:
        tally = row.score.tally()
        line: list[Cell] = [row.metric, row.label, row.lesson, *map(row.by_seed.get, seeds)]
        line += [tally.tasks, tally.mean, *_ends(tally.interval)]
        change = row.difference
        if change and change.changes:
            line += [
                row.baseline,
                change.change,
                *_ends(change.interval),
                change.p_value if change.interval else None,
            ]
        lines.append([*line, *[None] * (len(header) - len(line))])
    return to_csv(header, lines)


def _ends(interval: Interval | None) -> tuple[float | None, float | None]:
    return (interval.low, interval.high) if interval else (None, None)
