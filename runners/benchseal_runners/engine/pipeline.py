"""Several runners, one after the other. One that fails does not cost the others' results."""

import signal
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchseal.console import say
from benchseal.errors import BadEvidence
from benchseal.explaining import explain
from benchseal.format.claims import Summary
from benchseal.format.run_folder import RunnerName
from benchseal.sealing.redaction import without_home
from benchseal.secrets.known import known_here
from benchseal.secrets.scanner import Scanner
from benchseal.wording import meaning_of
from benchseal_runners.api import Runner
from benchseal_runners.engine.packing import Packer
from benchseal_runners.engine.readiness import all_checks, require_ready, say_downloads
from benchseal_runners.engine.run_writer import RunnerFolder, announce, has_results
from benchseal_runners.engine.scheduler import execute, leave_out, refuse_to_overwrite
from benchseal_runners.engine.upgrades import move_to_own_folder
from benchseal_runners.registry import kinds, runner_named
from benchseal_runners.settings import Settings


@dataclass(frozen=True)
class RunnerEnd:
    """How one runner ended: with a summary, or with an error."""

    summary: Summary | None = None
    error: str | None = None
    is_wrong: bool = False
    """Whether the evidence is wrong or a gate failed, as opposed to work that could not be done."""


def chosen_runners(settings: Settings, names: Sequence[str] = ()) -> list[Runner]:
    """Make these runners, in the order in which they run. No names means those that `all` runs."""
    wanted = names or [name for name, kind in kinds().items() if kind.in_all(settings)]
    return [runner_named(name, settings) for name in kinds() if name in wanted]


def with_prerequisites(runners: Sequence[Runner]) -> list[Runner]:
    """Add the runners that must go first."""
    names = {runner.name for runner in runners}
    first = [other for runner in runners if (other := runner.prerequisite()) and other.name not in names]
    return sorted([*first, *runners], key=lambda runner: kinds()[runner.name].order)


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP as Ctrl-C, so that a job scheduler or a closed terminal ends a run cleanly."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Under nohup SIGHUP is ignored, and must stay so.
    fatal = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def run_pipeline(
    run: Path,
    asked: Sequence[Runner],
    *,
    resume: bool,
    is_checked: bool = False,
    siblings: Sequence[Path] = (),
) -> dict[RunnerName, RunnerEnd]:
    """Run these runners in order. All their requirements are checked before any starts.

    A sweep has done that already, and gives its earlier runs as `siblings`.
    """
    packer = Packer(asked[0].settings)
    left_out = {runner: why for runner in asked if (why := runner.left_out())}
    for runner, why in left_out.items():
        say(f"{runner.name} stays planned. {why}\n")
    for runner in asked:
        if resume and runner not in left_out:
            move_to_own_folder(run, runner, packer)
        refuse_to_overwrite(run, runner.name, resume=resume)
    needed = with_prerequisites([runner for runner in asked if runner not in left_out])
    active = [runner for runner in needed if runner in asked or not is_finished(run, runner)]
    if not is_checked:
        say_downloads(active)
        require_ready(all_checks(active, run))
    for runner in active:
        runner.siblings = siblings

    announce(run, [*active, *left_out])
    for runner, why in left_out.items():
        leave_out(run, runner, why.cause, packer)
    with interrupted_by_signals():
        return {
            runner.name: _attempt(run, runner, packer, resume=resume or runner not in asked)
            for runner in active
        }


def is_finished(run: Path, runner: Runner) -> bool:
    """Say whether a run folder holds every unit of a runner."""
    folder = RunnerFolder(run, runner, Packer(runner.settings))
    evidence = folder.read().runners[runner.name].evidence if folder.has_plan else None
    return evidence is not None and evidence.finished


def _resume_advice(run: Path, runner: Runner) -> str:
    again = "run it again with --resume and the same --out"
    if not has_results(run, runner.name):
        return f"No task was finished. Fix the cause, in the settings if need be, and {again}."
    return (
        f"Finished tasks are kept. Fix the cause, and {again}. "
        "If you change a setting on which they depend, choose a new --out instead."
    )


def _attempt(run: Path, runner: Runner, packer: Packer, *, resume: bool) -> RunnerEnd:
    try:
        outcome = execute(run, runner, resume=resume, packer=packer)
    except Exception as error:
        known = explain(error)
        text = without_home(str(known) if known else traceback.format_exc())
        text = Scanner(known_here()).redacted_text(text)
        say(f"{runner.name} stopped. {text}")
        # The error's own advice, if it has any, is more specific.
        if "--resume" not in text and "--out" not in text:
            say(_resume_advice(run, runner))
        return RunnerEnd(error=text, is_wrong=isinstance(known, BadEvidence))
    summary, meaning = outcome.summary, meaning_of(outcome)
    if meaning.table:
        say("\n".join(["", *meaning.table_lines(), ""]))
    say(f"{runner.name}: {meaning.headline}; {summary.status}, claim {summary.claim}")
    if summary.status == "failed" and outcome.evidence:
        for line in runner.failures(outcome.evidence):
            say(f"  {line}")
        say(f"  Paths are relative to {run}.")
    for line in runner.last_words(run, outcome):
        say(f"  {line}")
    return RunnerEnd(summary, is_wrong=summary.status == "failed")
