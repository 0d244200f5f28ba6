"""Do a bundle's checkable work again, with each runner's replayer."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

from msgspec.structs import replace

from benchseal.errors import CannotProceed, MachineFault
from benchseal.explaining import explain
from benchseal.format.evidence import Evidence
from benchseal.format.provenance import Machine
from benchseal.format.records import digest
from benchseal.format.replay import CONVERSATION, Finding, ReplayOutcome
from benchseal.protocols import family_of
from benchseal.sealing.redaction import Redactor
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.results import Verification
from benchseal.verifier.standing import conversation_units
from benchseal.verifier.summaries import Run
from benchseal_runners.api import Replayer, ReplayUnit, Stage, UnitReport
from benchseal_runners.engine.dispatch import Workers, dispatch, local_workers
from benchseal_runners.engine.links import why_not
from benchseal_runners.engine.live_view import live_view
from benchseal_runners.host.provenance import now, this_machine
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.registry import kinds
from benchseal_runners.sandbox import sandbox_record
from benchseal_runners.settings import Settings

WHOLE_RUNNER = "*"
UNSEALED = "0" * 64


ReplayResult = Literal["agreed", "disagreed", "incomplete"]
_Attempt = Callable[[str], Finding]


def stopped_units(outcome: ReplayOutcome) -> int:
    """Count the units that a fault of this machine left unchecked, in whole or in part."""
    return sum(task.stopped or any(link.stopped for link in task.links) for task in outcome.findings)


def unchecked_conversations(outcome: ReplayOutcome, run: Run) -> list[str]:
    """Name the runners that were to be replayed, and of whose conversations not one was checked."""
    asked = dict.fromkeys(task.runner for task in outcome.findings)
    checked = {task.runner for task in outcome.findings if task.link_agreed(CONVERSATION)}
    return [name for name in asked if conversation_units(run.runners[name]) and name not in checked]


def replay_result(outcome: ReplayOutcome, run: Run) -> ReplayResult:
    """Judge a whole replay. Grades alone agree just as well with solutions that no model wrote."""
    if outcome.count("disagreed"):
        return "disagreed"
    if not outcome.count("agreed") or stopped_units(outcome) or unchecked_conversations(outcome, run):
        return "incomplete"
    return "agreed"


def _declined(runner: str, unit: str, error: Exception, *, had_begun: bool) -> Finding:
    """Any error after the work `had_begun` is a fault of this machine."""
    known = explain(error)
    if known is None:
        raise error
    stopped = had_begun or isinstance(known, MachineFault)
    return Finding(runner, unit, "not-replayed", why_not(known, stopped=stopped), stopped=stopped)


def _attempt(do: ReplayUnit, retry: SoloRetry, runner: str, unit: str) -> Finding:
    try:
        *crowded, last = retry.tries(partial(do, unit), lambda replayed: replayed[0] == "disagreed")
    except Exception as error:
        return _declined(runner, unit, error, had_begun=True)
    verdict, detail, *links = last
    if crowded and verdict == "agreed":
        detail += " (at a second try, alone)"
    return Finding(runner, unit, verdict, detail, tuple(links))


@contextmanager
def _replaying(replayer: Replayer, runner: str, units: tuple[str, ...], jobs: int) -> Iterator[_Attempt]:
    with replayer.open(units) as do:
        yield partial(_attempt, do, SoloRetry(jobs), runner)


def _records_sha256(evidence: Evidence[Any, Any, Any]) -> str:
    return digest([evidence.plan, list(evidence.units.values())])


@dataclass(frozen=True)
class _OnWorker:
    """One runner's replay, for a Dask worker, which reads and verifies the bundle for itself."""

    path: Path
    manifest_sha256: str | None
    runner: str
    records_sha256: str
    replayer: str
    units: tuple[str, ...]
    settings: Settings
    sandbox: str | None
    machine: Machine
    """The one that the outcome names."""

    @contextmanager
    def open(self, jobs: int) -> Iterator[_Attempt]:
        with open_evidence(self.path) as found:
            outcome = found.sound_run().runners.get(self.runner)
            evidence = outcome.evidence if outcome and found.manifest_sha256 == self.manifest_sha256 else None
            if evidence is None or _records_sha256(evidence) != self.records_sha256:
                raise CannotProceed(f"Its {self.path} is another bundle.", "Copy this one there.")
            own = self.sandbox and str(sandbox_record(self.settings.sandbox))
            if own != self.sandbox:
                raise CannotProceed(f"Its sandbox is {own}, and not {self.sandbox}.")
            where = "" if this_machine() == self.machine else f" (on {this_machine()})"
            replayer = resolve_name(self.replayer)(evidence, self.settings)
            with _replaying(replayer, self.runner, self.units, jobs) as do:

                def do_here(unit: str) -> Finding:
                    finding = do(unit)
                    return replace(finding, detail=Redactor().text(finding.detail) + where)

                yield do_here


class _Replay:
    def __init__(
        self,
        found: Verification,
        settings: Settings,
        sample: int | None,
        seed: str,
        units: Mapping[str, Sequence[str]] | None,
    ) -> None:
        self._units = units
        self._found = found
        self._settings = settings
        self._sample = sample
        self._seed = seed
        self.sandbox = "not needed"

    def _picked(self, units: tuple[str, ...], runner: str) -> tuple[str, ...]:
        """Draw the sample. It has a conversation, if the runner has any."""
        if self._units is not None:
            return tuple(unit for unit in units if unit in self._units[runner])
        if self._sample is None:
            return units
        chance = random.Random(self._seed)
        picked = chance.sample(units, min(self._sample, len(units)))
        asked = conversation_units(self._found.outcomes[runner]).intersection(units)
        if asked and asked.isdisjoint(picked):
            picked[-1] = chance.choice(sorted(asked))
        return tuple(filter(set(picked).__contains__, units))

    def _workers(
        self, evidence: Evidence[Any, Any, Any], chosen: str, replayer: Replayer, units: tuple[str, ...]
    ) -> AbstractContextManager[Workers[Finding]]:
        """Give threads of this process, or Dask workers. `chosen` names the code that made `replayer`."""
        settings = self._settings
        if not settings.dask.scheduler:
            jobs = settings.jobs or replayer.jobs
            return local_workers(_replaying(replayer, evidence.runner, units, jobs), jobs)
        from benchseal_runners.engine.dask_client import workers_for

        work = _OnWorker(
            path=self._found.path.absolute(),
            manifest_sha256=self._found.manifest_sha256,
            runner=evidence.runner,
            records_sha256=_records_sha256(evidence),
            replayer=chosen,
            units=units,
            settings=settings,
            sandbox=self.sandbox if replayer.sandboxed else None,
            machine=this_machine(),
        )
        return workers_for(work.open, settings, Stage("replay", units))

    def findings(self, evidence: Evidence[Any, Any, Any]) -> list[Finding]:
        """Replay one runner, and give each unit's verdict.

        What keeps a runner from being replayed here is a finding, and the other runners go on.
        """
        wanted: tuple[str, ...] = (WHOLE_RUNNER,)
        done: dict[str, Finding] = {}
        try:
            kind = kinds().get(family_of(evidence.plan.protocol))
            if kind is None:
                raise CannotProceed(
                    "its items were graded by code that is not benchseal's, which is never run"
                )
            if kind.replayer is None:
                raise CannotProceed(kind.not_replayed)
            replayer: Replayer = resolve_name(kind.replayer)(evidence, self._settings)
            units = self._picked(replayer.units, evidence.runner)
            if not units:
                raise CannotProceed("it holds nothing that can be rerun")
            wanted = units
            if replayer.sandboxed:
                self.sandbox = str(sandbox_record(self._settings.sandbox))
            with (
                self._workers(evidence, kind.replayer, replayer, units) as workers,
                live_view(f"replay {evidence.runner}", units) as view,
            ):

                def commit(unit: str, finding: Finding) -> None:
                    done[unit] = finding
                    # The report names each unit that did not agree.
                    view.finish(unit, UnitReport(finding.verdict, is_listed=finding.verdict == "disagreed"))

                dispatch(units, workers, view.start, commit)
        except Exception as error:
            declined = _declined(evidence.runner, WHOLE_RUNNER, error, had_begun=bool(done))
            done = {unit: replace(declined, unit=unit) for unit in wanted} | done
        return [done[unit] for unit in wanted]


def replay(
    found: Verification,
    settings: Settings,
    runners: Sequence[str],
    sample: int | None,
    seed: str,
    units: Mapping[str, Sequence[str]] | None = None,
) -> ReplayOutcome:
    """Rerun a verified bundle's tests and evaluations, or a sample of them, and compare with its records.

    `units` is a sample that the caller drew, by runner.
    """
    if settings.sandbox == "none":
        raise CannotProceed("A bundle's code runs only in a sandbox.", "Set sandbox to auto.")
    work, redact = _Replay(found, settings, sample, seed, units), Redactor().text
    findings = [
        replace(
            finding,
            detail=redact(finding.detail),
            links=tuple(replace(link, detail=redact(link.detail)) for link in finding.links),
        )
        for name, outcome in found.sound_run().runners.items()
        if outcome.evidence and (name in runners or not runners)
        for finding in work.findings(outcome.evidence)
    ]
    return ReplayOutcome(
        replayed=now(),
        machine=this_machine(),
        benchseal_version=version("benchseal"),
        sandbox=work.sandbox,
        sample=sample,
        seed=seed if sample else None,
        manifest_sha256=found.manifest_sha256 or UNSEALED,
        findings=tuple(findings),
    )
