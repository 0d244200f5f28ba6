"""A comparison in words, as blocks of plain text for a terminal or Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from benchseal.analysis.blocks import Block, Diff, Heading, TextTable
from benchseal.analysis.kinds import kind_blocks, kind_changes
from benchseal.analysis.likeness import Gap
from benchseal.analysis.pace import pace_blocks, pace_of
from benchseal.analysis.results import Result, Source
from benchseal.analysis.scores import Paired
from benchseal.analysis.statistics import FEWEST_FLIPS
from benchseal.analysis.two_runs import Comparison, Pairing
from benchseal.format.text import LISTED, counted, day, some

MOST_LOGS = 5
MOST_SEEDS = 10
ONE_PAIR = (
    "p is for this pair alone. A leaderboard corrects for all its pairs, so it may not call this significant."
)

_TRUST = {
    "verified": "verified",
    "untrusted": "sealed by a key that you did not give",
    "unsealed": "not sealed",
}
_CAUSES = {
    "missing": "{} is missing",
    "redefined": "{} was redefined",
    "new": "{} is new",
    "unlike": "the runs differ in {}",
    "setting": "the runs differ in {}",
    "unfinished": "{} is unfinished",
    "too-few": "too few tasks to tell",
}


def source_text(source: Source) -> str:
    """Name a run, with its seal, date and commit."""
    repository = source.repository
    commit = f", commit {repository.commit[:12]}" if repository else ""
    diff = f" with {repository.changes(12)}" if repository and repository.dirty else ""
    return f"{source.label} ({_TRUST[source.trust]}, {day(source.created)}{commit}{diff})"


def authorship_notes(results: Iterable[Result]) -> list[str]:
    """Give the lines that go under the models' scores."""
    notes = (result.authorship_note for result in results if result.authorship == "declared")
    return list(dict.fromkeys(filter(None, notes)))


def _change_text(pair: Paired) -> str:
    if pair.interval is None or pair.before.noun:
        return ""
    if pair.is_verdict:
        return pair.interval.as_points()
    return f"{pair.interval.low:+z.3g} to {pair.interval.high:+z.3g}"


def _flipped(word: str, tasks_by_score: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Scores with the same tasks share a line, which names them unless it holds for all."""
    scores_by_tasks: dict[tuple[str, ...], list[str]] = {}
    for score, tasks in tasks_by_score.items():
        if tasks:
            scores_by_tasks.setdefault(tuple(sorted(tasks)), []).append(score)
    for tasks, scores in scores_by_tasks.items():
        label = f" ({', '.join(scores)})" if len(scores) < len(tasks_by_score) else ""
        yield f"{word}{label}: {some(tasks)}"


def _scores(pairing: Pairing) -> Iterator[Block]:
    scores = [pair for pair in pairing.scores if not pair.before.is_part]
    rows = []
    for pair in scores:
        clustered = pair.clustered(pairing.before.clusters)
        p_value = f"{pair.p_value:.3g}" + " (significant)" * pair.is_significant
        figures = (
            pair.before.name,
            pair.before.tally(),
            pair.after.tally(),
            len(pair.gained),
            len(pair.lost),
        )
        rows.append(
            (*map(str, figures), p_value, _change_text(pair), clustered.as_points() if clustered else "")
        )
    tests = " or ".join(dict.fromkeys(pair.test for pair in scores))
    header = (
        "score",
        "before",
        "after",
        "gained",
        "lost",
        f"p, {tests}",
        "change, 95%",
        "clustered by exercise",
    )
    if rows:
        yield TextTable(header, rows).without_empty_columns()
    yield from _flipped("Gained", {pair.before.name: pair.gained for pair in scores})
    yield from _flipped("Lost", {pair.before.name: pair.lost for pair in scores})
    for pair in scores[1:]:
        if len(pair.changes) != len(scores[0].changes):
            yield f"{pair.before.name} is over the {counted(len(pair.changes), 'task')} that have it in both."


def _parts(pairing: Pairing) -> Iterator[Block]:
    """List the scores of single lessons or subtasks. A few numbers, such as seeds, are each given."""
    rows = []
    for pair in (pair for pair in pairing.scores if pair.before.is_part):
        steps = (
            f"{task.rpartition('/')[2]}: {pair.before.value_text(task)} to {pair.after.value_text(task)}"
            for task in pair.changes
        )
        each = "; ".join(steps) if not pair.is_verdict and 1 < len(pair.changes) <= MOST_SEEDS else ""
        rows.append(
            (pair.before.name, str(pair.before.tally()), str(pair.after.tally()), _change_text(pair), each)
        )
    if rows:
        yield TextTable(("part", "before", "after", "change, 95%", "each"), rows).without_empty_columns()


def _pairing(pairing: Pairing, is_combined: bool) -> Iterator[Block]:
    before, after, shared = pairing.before, pairing.after, pairing.shared
    yield from _scores(pairing)
    left_out = len(before.tasks) - len(shared), len(after.tasks) - len(shared)
    if any(left_out):
        yield (
            f"The tasks differ, and are compared on the {len(shared)} that they share. "
            f"Left out: {left_out[0]} from before, {left_out[1]} from after."
        )
    yield from _parts(pairing)
    yield from kind_blocks(before.main.name, kind_changes(before, after, shared))
    if identical := pairing.identical():
        others = [task for task, is_same in identical.items() if not is_same]
        same = f"{len(identical) - len(others):,} of {counted(len(identical), 'task')}"
        differing = f" They differ in {some(others)}." if 0 < len(others) < len(identical) else ""
        yield f"The {before.outputs} are identical in {same}.{differing}"
    yield f"Claim: {before.claim} before, {after.claim} after."
    if pairing.is_like:
        yield from pace_blocks(before, after, shared)
    if is_combined:
        scores = "; ".join(f"{score.name} {score.tally()}" for score in pairing.combined())
        yield f"Combined score, which no single run had: {scores}."
        for result, used in ((before, f"{left_out[0]} kept"), (after, f"{len(shared)} run again")):
            took = pace_of(result).wall_text or "an unknown time"
            yield f"From {result.source.label}: {used}. It took {took}."


def _regressions(comparison: Comparison) -> list[str]:
    return [
        f"{pairing.before.runner}: {text}" for pairing in comparison.pairings for text in pairing.regressions
    ]


def headline(comparison: Comparison) -> str:
    """Give a comparison's verdict in one line."""
    if comparison.verdict == "regression":
        return f"Regression in {_first_few(_regressions(comparison))}"
    if comparison.verdict == "not-judged":
        causes = [_CAUSES[gap.cause].format(gap.name) for gap in comparison.not_judged]
        return f"Not judged: {_first_few(causes) or 'the runs share no finished task'}"
    firsts = (pairing.scores[0] for pairing in comparison.pairings)
    if all(pair.after.gate != "any-loss" and len(pair.changes) < FEWEST_FLIPS for pair in firsts):
        return "Nothing got worse, but there are too few tasks to tell the runs apart"
    return "No regression found"


def _first_few(phrases: Sequence[str]) -> str:
    return some(list(dict.fromkeys(phrases)), 3, "; ")


def _gaps(title: str, gaps: Sequence[Gap]) -> Iterator[Block]:
    if gaps:
        rows = [(gap.runner, gap.name, f"{gap.cause}: {gap.detail}") for gap in gaps[:LISTED]]
        yield TextTable(("suite", title, "why"), rows)
    if len(gaps) > LISTED:
        yield f"And {len(gaps) - LISTED:,} more, which --json lists."


def _verdict(comparison: Comparison) -> Iterator[Block]:
    accepted = f" ({counted(len(comparison.accepted), 'change')} accepted)" if comparison.accepted else ""
    yield Heading(headline(comparison) + accepted)
    is_named = comparison.labels != ("before", "after")
    old, new = (f"with {label}" if is_named else label for label in comparison.labels)
    led = {pairing.before.runner for pairing in comparison.pairings if pairing.main.before.leads}
    for pairing in comparison.pairings[:LISTED]:
        runner, main = pairing.before.runner, pairing.main
        if main.before.leads or runner not in led:
            yield f"{runner}, {main.before.name}: {main.before.tally()} {old}; {main.after.tally()} {new}."
    if len(regressions := _regressions(comparison)) > 3:
        yield from regressions
    yield from _gaps("not judged", comparison.not_judged)
    yield from _gaps("accepted", comparison.accepted)


def _failures(comparison: Comparison) -> Iterator[Block]:
    """Show why each lost task failed."""
    lost = [(task, p.after.tasks[task].excerpts) for p in comparison.pairings for task in p.scores[0].lost]
    quoted = [(task, excerpts) for task, excerpts in lost if excerpts]
    for task, excerpts in quoted[:MOST_LOGS]:
        yield Heading(f"Why {task} fails")
        yield from excerpts
    if len(quoted) > MOST_LOGS:
        more = counted(len(quoted) - MOST_LOGS, "more lost task")
        yield f"The logs of {more} are in {comparison.after[0].source.label}."


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    """Lay out a comparison: the verdict, why tasks were lost, what differs, and each suite's scores."""
    yield from _verdict(comparison)
    yield from _failures(comparison)
    yield Heading("What differs")
    is_pooled = False
    for title, side in (("Before", comparison.before), ("After", comparison.after)):
        sources = dict.fromkeys(run.source for result in side for run in result.runs)
        is_pooled |= len(sources) > 1
        yield f"{title}: {'; '.join(map(source_text, sources))}"
    rows = [(change.factor, detail) for change in comparison.changes for detail in change.details[:LISTED]]
    if rows:
        yield TextTable(("what", "how"), rows)
    elif comparison.pairings:
        yield "No setting that the runs record."
    yield from (f"Warning: {warning}" for warning in comparison.warnings)
    for file in comparison.layer_files:
        if file.diff:
            yield f"Layer {file.layer}, {file.file}:"
            yield Diff(file.diff)
    for pairing in comparison.pairings:
        yield Heading(pairing.before.title)
        yield from _pairing(pairing, comparison.is_combined)
    if any(pairing.main.is_significant for pairing in comparison.pairings):
        yield ONE_PAIR
    if is_pooled:
        yield "Repeats are pooled: each task counts once, with its mean over the runs."
    else:
        yield "One round is one sample: a task can flip with nothing changed."
    yield from authorship_notes([*comparison.before, *comparison.after])
