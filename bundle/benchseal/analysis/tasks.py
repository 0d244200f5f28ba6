"""A run's tasks with their verdicts, and what happened in one of them, as `show` gives them."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from msgspec.structs import replace

from benchseal.analysis.blocks import Block, Code, Heading, TextTable
from benchseal.analysis.speed import Speed, TokensPerSecond
from benchseal.analysis.transcripts import Part
from benchseal.analysis.view import AnyView, TaskRow
from benchseal.analysis.views import view_of
from benchseal.errors import CannotProceed
from benchseal.format.claims import Claim, Status
from benchseal.format.records import Record
from benchseal.format.run_folder import Opened, Started
from benchseal.format.text import counted, duration, some
from benchseal.verifier.summaries import Run, RunnerOutcome
from benchseal.wording import meaning_of


class RunnerTasks(Record, frozen=True):
    status: Status
    claim: Claim
    headline: str
    reason: str | None
    model: str | None = None
    tokens_per_second: TokensPerSecond = TokensPerSecond(None, None, None)
    concurrency: int = 1
    tasks: tuple[TaskRow, ...] = ()
    """Those that are finished."""
    live: bool = False
    running: tuple[str, ...] = ()
    """The units that a live run is working on."""
    left: int = 0
    """The units that are not finished, with those that are running."""
    authorship_note: str | None = None


class RunTasks(Record, frozen=True):
    name: str | None
    runners: dict[str, RunnerTasks]


class TaskStory(Record, frozen=True):
    runner: str
    task: TaskRow
    parts: tuple[Part, ...]


def _chosen(run: Run, runner: str | None) -> dict[str, RunnerOutcome]:
    if runner is not None and runner not in run.runners:
        raise CannotProceed(f"This run has no runner {runner!r}.", f"It has {', '.join(run.runners)}.")
    return {name: outcome for name, outcome in run.runners.items() if runner in (None, name)}


def _running(view: AnyView) -> tuple[str, ...]:
    """List the units that the last sitting started and has not finished."""
    started: list[str] = []
    for event in view.evidence.journal:
        if isinstance(event, Opened):
            started.clear()
        elif isinstance(event, Started) and event.unit not in view.evidence.units:
            started.append(event.unit)
    return tuple(dict.fromkeys(started))


def _runner_tasks(outcome: RunnerOutcome, is_live: bool, only_failed: bool) -> RunnerTasks:
    summary, view = outcome.summary, view_of(outcome)
    outline = RunnerTasks(
        summary.status, summary.claim, meaning_of(outcome).headline, summary.reason, live=is_live
    )
    if view is None:
        return outline
    return replace(
        outline,
        model=view.model_name,
        tokens_per_second=sum((task.speed for task in view.tasks.values() if task.use), Speed()).per_second(),
        concurrency=view.concurrency,
        tasks=tuple(row for row in view.task_rows() if row.passed is False or not only_failed),
        running=_running(view) if is_live else (),
        left=view.evidence.planned - len(view.evidence.units),
        authorship_note=view.authorship_note,
    )


def run_tasks(
    run: Run, runner: str | None = None, live: Collection[str] = (), *, failed: bool = False
) -> RunTasks:
    """List the finished tasks of each runner, or of one. `live` names the runners that are at work."""
    outcomes = _chosen(run, runner)
    runners = {name: _runner_tasks(outcome, name in live, failed) for name, outcome in outcomes.items()}
    return RunTasks(run.manifest.name if run.manifest else None, runners)


def task_story(run: Run, wanted: str, runner: str | None = None) -> TaskStory:
    """Find one task by its id, or by a part of it that no other has, and give what happened in it."""
    views = [view for view in map(view_of, _chosen(run, runner).values()) if view]
    rows = [(view, row) for view in views for row in view.task_rows()]
    found = [(view, row) for view, row in rows if row.task == wanted]
    if not found:
        _refuse_unfinished(views, wanted)
        found = [(view, row) for view, row in rows if wanted.casefold() in row.task.casefold()]
    # A self-check has the same ids as the tasks that it vouches for.
    found = [(view, row) for view, row in found if not row.is_check] or found
    if not found:
        near = get_close_matches(wanted, [row.task for _, row in rows], n=1)
        advice = f"Did you mean {near[0]}?" if near else "Leave out TASK to list them."
        raise CannotProceed(f"No finished task is called {wanted!r}.", advice)
    if len(found) > 1:
        names = some([f"{row.task} ({view.evidence.runner})" for view, row in found])
        raise CannotProceed(f"{wanted!r} fits {len(found)} tasks: {names}.", "Give a whole id, or --runner.")
    view, row = found[0]
    _refuse_unfinished(views if row.is_check and runner is None else (), row.task)
    return TaskStory(view.evidence.runner, row, tuple(view.task_parts(row.task)))


def _refuse_unfinished(views: Sequence[AnyView], task: str) -> None:
    for view in views:
        if task in view.evidence.plan.units and task not in view.evidence.units:
            raise CannotProceed(
                f"{view.evidence.runner} has not finished {task}.", "A task is recorded when it ends."
            )


def tasks_blocks(found: RunTasks, *, everything: bool = False) -> Iterator[Block]:
    """Put a run's tasks into words. Beside a model's tasks, checks that passed are only counted."""
    if found.name:
        yield Heading(f"Run {found.name}")
    has_own = any(not row.is_check for runner in found.runners.values() for row in runner.tasks)
    for name, runner in found.runners.items():
        yield Heading(f"{name}: {runner.headline}")
        yield from _facts(runner)
        rows = list(runner.tasks)
        if has_own and not everything:
            rows = [row for row in rows if not (row.is_check and row.passed)]
        if rows:
            yield _table(rows)
        if len(rows) < len(runner.tasks):
            yield f"Not listed: {counted(len(runner.tasks) - len(rows), 'check')} that passed. Add --all."
        if runner.running:
            yield f"Running now: {some(runner.running)}"
        if runner.left > len(runner.running):
            yield f"Still to do: {runner.left - len(runner.running):,}"


def _facts(runner: RunnerTasks) -> Iterator[str]:
    if runner.model:
        yield f"Model: {runner.model}"
    if runner.authorship_note:
        yield runner.authorship_note
    if str(runner.tokens_per_second):
        shared = f" (not comparable: {runner.concurrency} tasks at once)" if runner.concurrency > 1 else ""
        yield f"Speed: {runner.tokens_per_second}{shared}"
    if runner.reason and not runner.live:
        yield f"Reason: {runner.reason}"


def _table(rows: Sequence[TaskRow]) -> TextTable:
    cells = [
        (row.task, row.verdict, duration(row.time_ms) if row.time_ms else "", row.detail) for row in rows
    ]
    return TextTable(("task", "verdict", "time", "detail"), cells).without_empty_columns()


def story_blocks(story: TaskStory) -> Iterator[Block]:
    """Put one task into words, with its verdict first."""
    row = story.task
    detail = f" ({row.detail})" if row.detail else ""
    time = f" in {duration(row.time_ms)}" if row.time_ms else ""
    yield Heading(f"{story.runner} {row.task}: {row.verdict}{detail}{time}")
    for part in story.parts:
        is_empty = part.text is not None and not part.text.strip()
        yield Heading(f"{part.title}: empty" if is_empty else part.title)
        if part.text and not is_empty:
            yield Code(part.text)
