"""From a verified bundle to the runners that do its work again, and why any other cannot."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchseal.analysis.reproduction import reproduced_bundle
from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal.format.atomic import write_atomically
from benchseal.format.files import FolderFiles
from benchseal.format.run_folder import RUN, RunnerName
from benchseal.protocols import family_of
from benchseal.verifier.results import Verification
from benchseal.verifier.summaries import RunnerOutcome, recompute
from benchseal_runners.api import Original, Runner
from benchseal_runners.engine.pipeline import with_prerequisites
from benchseal_runners.engine.readiness import all_checks, diagnose
from benchseal_runners.engine.reruns import Rerun
from benchseal_runners.registry import kinds, runner_named
from benchseal_runners.settings import Settings


@dataclass
class Work:
    """Each runner of the original that was asked for is in `runners`, `done` or `obstacles`."""

    runners: dict[RunnerName, Runner] = field(default_factory=dict)
    """By the name that it has in the original."""
    done: list[RunnerName] = field(default_factory=list)
    """Finished by an earlier sitting."""
    obstacles: dict[RunnerName, str] = field(default_factory=dict)
    asks: dict[RunnerName, list[str]] = field(default_factory=dict)


def work_of(
    original: Verification, names: Sequence[RunnerName], settings: Settings, out: Path, *, agreed: bool
) -> Work:
    """Decide what can be run here. Nothing is fetched or run, and only `out` is written to."""
    manifest = str(original.manifest_sha256)
    finished = _finished_in(out / "run", manifest)
    work = Work()
    for name in names:
        outcome = original.sound_run().runners[name]
        if family_of(outcome.protocol.name) in finished:
            work.done.append(name)
            continue
        rerun = Rerun(settings, out.resolve() / f"inputs-{manifest[:12]}" / family_of(outcome.protocol.name))
        try:
            take_work(outcome, rerun)
            for path, data in rerun.files.items():
                if not path.exists():
                    write_atomically(path, data)
            work.asks[name] = list(dict.fromkeys(rerun.asks))
            if rerun.asks and not agreed:
                raise CannotProceed("It needs your consent.", "Read what it would do, and add --yes.")
            work.runners[name] = _ready_runner(outcome, rerun, manifest, out)
        except Exception as error:
            known = explain(error)
            if known is None:
                raise
            work.obstacles[name] = str(known)
    return work


def _finished_in(run: Path, manifest: str) -> set[RunnerName]:
    """Name the runners that an earlier sitting finished. Another run's results are never taken over."""
    if not (run / RUN).exists():
        return set()
    outcomes = recompute(FolderFiles(run), sealed=False).runners
    begun = {name: outcome.evidence for name, outcome in outcomes.items() if outcome.evidence}
    own = {name for name, evidence in begun.items() if reproduced_bundle(evidence) == manifest}
    if any(evidence.units for evidence in begun.values()) and not own:
        raise CannotProceed(f"{run} is no reproduction of this bundle.", "Choose another --out.")
    return {name for name in own if begun[name].finished and outcomes[name].summary.status != "incomplete"}


def take_work(outcome: RunnerOutcome, rerun: Rerun) -> None:
    family = family_of(outcome.protocol.name)
    if family not in kinds() or find_spec(f"benchseal_runners.{family}.rerun") is None:
        raise CannotProceed("Its work was done by code that is not benchseal's, which is never run.")
    if outcome.evidence is None or not outcome.evidence.finished:
        raise CannotProceed("The publisher did not finish it.")
    import_module(f"benchseal_runners.{family}.rerun").take_work(outcome.evidence, rerun)


def _ready_runner(outcome: RunnerOutcome, rerun: Rerun, manifest: str, out: Path) -> Runner:
    assert outcome.evidence
    for step in rerun.steps:
        step()
    runner = runner_named(family_of(outcome.protocol.name), rerun.settings)
    runner.original = Original(manifest, outcome.evidence.plan, tuple(rerun.may_differ))
    if why := runner.left_out():
        raise why
    needed = with_prerequisites([runner])
    for diagnosis in diagnose(all_checks(needed, out)):
        if not diagnosis.ok:
            raise CannotProceed(f"{diagnosis.subject}: {diagnosis.detail}", diagnosis.fix)
    return runner
