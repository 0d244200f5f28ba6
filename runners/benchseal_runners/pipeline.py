"""Several runners, one after the other. One that fails does not cost the others' results."""

import signal
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchseal.claims import Summary
from benchseal.cli import DONE, NOT_DONE, WRONG, exit_code, explain
from benchseal.cli.output import say
from benchseal.run_format import RUNNERS, RunnerName
from benchseal_runners.readiness import all_checks, require_ready, say_downloads
from benchseal_runners.run_writer import RunnerFolder, announce, has_results
from benchseal_runners.runner import Runner, runner_named
from benchseal_runners.scheduler import execute, leave_out, refuse_to_overwrite
from benchseal_runners.settings import Settings
from benchseal_runners.units import Packer


@dataclass(frozen=True)
class Report:
    """How one runner ended."""

    exit_code: int
    summary: Summary | None = None
    error: str | None = None


def chosen_runners(settings: Settings, names: Sequence[str] = ()) -> list[Runner]:
    """In the order in which they run. No names means the four pipelines, and anchors if there are any."""
    wanted = names or [name for name in RUNNERS if name != "anchors" or settings.anchors.dir]
    return [runner_named(name, settings) for name in RUNNERS if name in wanted]


def with_prerequisites(runners: Sequence[Runner]) -> list[Runner]:
    names = {runner.name for runner in runners}
    first = [other for runner in runners if (other := runner.prerequisite()) and other.name not in names]
    return sorted([*first, *runners], key=lambda runner: RUNNERS.index(runner.name))


@contextmanager
def interrupted_by_signals() -> Iterator[None]:
    """A job scheduler's SIGTERM or a closed terminal ends a run as cleanly as Ctrl-C."""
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


def run_pipeline(run: Path, asked: Sequence[Runner], *, resume: bool) -> dict[RunnerName, Report]:
    """Everything is checked before anything starts."""
    packer = Packer(asked[0].settings)
    left_out = {runner: why for runner in asked if (why := runner.left_out())}
    for runner, why in left_out.items():
        say(f"{runner.name} stays planned. {why}\n")
    for runner in asked:
        refuse_to_overwrite(run, runner.name, resume=resume)
    needed = with_prerequisites([runner for runner in asked if runner not in left_out])
    active = [runner for runner in needed if runner in asked or not _is_done(run, runner, packer)]
    say_downloads(active)
    require_ready(all_checks(active, run))

    announce(run, [*active, *left_out])
    for runner, why in left_out.items():
        leave_out(run, runner, why.cause, packer)
    with interrupted_by_signals():
        return {
            runner.name: _attempt(run, runner, packer, resume=resume or runner not in asked)
            for runner in active
        }


def _is_done(run: Path, runner: Runner, packer: Packer) -> bool:
    folder = RunnerFolder(run, runner, packer)
    evidence = folder.read().runners[runner.name].evidence if folder.has_plan else None
    return evidence is not None and evidence.finished


def _how_to_go_on(run: Path, runner: Runner) -> str:
    again = "run it again with --resume and the same --out"
    if not has_results(run, runner.name):
        return f"No unit was finished. Fix the cause, in the settings if need be, and {again}."
    return (
        f"Finished units are kept. Fix the cause, and {again}. "
        "If you change the model or a setting that affects results, choose a new --out instead."
    )


def _attempt(run: Path, runner: Runner, packer: Packer, *, resume: bool) -> Report:
    try:
        outcome = execute(run, runner, resume=resume, packer=packer)
    except Exception as error:
        known = explain(error)
        text = packer.redactor.text(str(known) if known else traceback.format_exc())
        say(f"{runner.name} stopped. {text}")
        # An error that says how to go on knows better.
        if "--resume" not in text and "--out" not in text:
            say(_how_to_go_on(run, runner))
        return Report(exit_code(known) if known else NOT_DONE, error=text)
    summary = outcome.summary
    say(f"{runner.name}: {outcome.meaning.headline}; {summary.status}, claim {summary.claim}")
    if summary.status == "failed" and outcome.evidence:
        for line in runner.failures(outcome.evidence):
            say(f"  {line}")
        say(f"  Paths are relative to {run}.")
    return Report(WRONG if summary.status == "failed" else DONE, summary)
