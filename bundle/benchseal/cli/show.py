from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

from benchseal.analysis.tasks import run_tasks, story_blocks, task_story, tasks_blocks
from benchseal.cli.blocks import show_blocks
from benchseal.cli.options import EVIDENCE, json_option, public_keys_option
from benchseal.console import show_json
from benchseal.errors import BadEvidence
from benchseal.format.locks import live_runners
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.summaries import Run

LIVE_RETRIES = 3

T = TypeVar("T")


@click.command("show")
@click.argument("source", metavar="RUN_OR_BUNDLE", type=EVIDENCE)
@click.argument("task", required=False)
@click.option("--runner", help="Only this runner's tasks.")
@click.option("--failed", is_flag=True, help="List only the tasks that failed.")
@click.option("--all", "everything", is_flag=True, help="Also list the reference solutions that passed.")
@public_keys_option
@json_option
def command(
    source: Path,
    task: str | None,
    runner: str | None,
    failed: bool,
    everything: bool,
    keys: tuple[str, ...],
    as_json: bool,
) -> None:
    """List a run's tasks with their verdicts, or show one task's conversation, diff and test log.

    TASK is an id, or a part of one. A run that is still going shows the tasks that it has finished.
    """
    if task is None:
        listing = _read(source, keys, lambda run: run_tasks(run, runner, live_runners(source), failed=failed))
        document: object = listing
        blocks = tasks_blocks(listing, everything=everything)
    else:
        document = story = _read(source, keys, lambda run: task_story(run, task, runner))
        blocks = story_blocks(story)
    if as_json:
        show_json(document)
    else:
        show_blocks(blocks, markdown=False)


def _read(source: Path, keys: tuple[str, ...], take: Callable[[Run], T], retries: int = LIVE_RETRIES) -> T:
    """Check the evidence, and take something from it. A live run can change under a reading, so try again."""
    was_live = bool(live_runners(source))
    try:
        with open_evidence(source, keys) as found:
            return take(found.sound_run())
    except (BadEvidence, FileNotFoundError):
        if retries and (was_live or live_runners(source)):
            return _read(source, keys, take, retries - 1)
        raise
