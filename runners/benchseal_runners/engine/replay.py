"""Do a bundle's checkable work again, with each runner's replayer."""

import random
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal.format.evidence import Evidence
from benchseal.format.provenance import Machine
from benchseal.format.records import digest
from benchseal.format.replay import Finding, Link, ReplayOutcome, ReplayVerdict
from benchseal.protocols import family_of
from benchseal.sealing.redaction import Redactor
from benchseal.verifier.checks import open_evidence
from benchseal.verifier.results import Verification
from benchseal_runners.api import Replayed, Replayer, ReplayUnit, Stage, UnitReport
from benchseal_runners.engine.dispatch import Workers, dispatch, local_workers
from benchseal_runners.engine.links import STOPPED, why_not
from benchseal_runners.engine.live_view import live_view
from benchseal_runners.host.provenance import now, this_machine
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.registry import kinds
from benchseal_runners.sandbox import sandbox_record
from benchseal_runners.settings import Settings

WHOLE_RUNNER = "*"
UNSEALED = "0" * 64


def _declined(error: Exception, *, had_begun: bool) -> tuple[ReplayVerdict, str]:
    if (known := explain(error)) is None:
        raise error
    return "not-replayed", why_not(known, had_begun=had_begun)


def stopped_units(outcome: ReplayOutcome) -> int:
    """Count the units that a fault of this machine left unchecked, in whole or in part."""
    details = ([found.detail, *(link.detail for link in found.links)] for found in outcome.findings)
    return sum(any(detail.startswith(STOPPED) for detail in own) for own in details)


def _attempt(do: ReplayUnit, retry: SoloRetry, unit: str) -> Replayed:
    try:
        *crowded, (verdict, detail, *links) = retry.tries(
            partial(do, unit), lambda found: found[0] == "disagreed"
        )
    except Exception as error:
        return _declined(error, had_begun=True)
    if crowded and verdict == "agreed":
        detail += " (at a second try, alone)"
    return verdict, detail, *links


@contextmanager
def _replaying(replayer: Replayer, units: tuple[str, ...], jobs: int) -> Iterator[ReplayUnit]:
    with replayer.open(units) as do:
        yield partial(_attempt, do, SoloRetry(jobs))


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
    def open(self, jobs: int) -> Iterator[ReplayUnit]:
        with open_evidence(self.path) as found:
            outcome = found.sound_run().runners.get(self.runner)
            evidence = outcome.evidence if outcome and found.manifest_sha256 == self.manifest_sha256 else None
            if evidence is None or _records_sha256(evidence) != self.records_sha256:
                raise CannotProceed(f"Its {self.path} is another bundle.", "Copy this one there.")
            own = self.sandbox and str(sandbox_record(self.settings.sandbox))
            if own != self.sandbox:
                raise CannotProceed(f"Its sandbox is {own}, and not {self.sandbox}.")
            where = "" if this_machine() == self.machine else f" (on {this_machine()})"
            with _replaying(resolve_name(self.replayer)(evidence, self.settings), self.units, jobs) as do:

                def do_here(unit: str) -> Replayed:
                    verdict, detail, *links = do(unit)
                    return verdict, Redactor().text(detail) + where, *links

                yield do_here


class _Replay:
    def __init__(
        self, found: Verification, settings: Settings, sample: int | None, seed: str, retrain: bool
    ) -> None:
        self._retrain = retrain
        self._found = found
        self._settings = settings
        self._sample = sample
        self._seed = seed
        self.sandbox = "not needed"

    def _picked(self, units: tuple[str, ...]) -> tuple[str, ...]:
        if self._sample is None:
            return units
        picked = set(random.Random(self._seed).sample(units, min(self._sample, len(units))))
        return tuple(unit for unit in units if unit in picked)

    def _workers(
        self, evidence: Evidence[Any, Any, Any], chosen: str, replayer: Replayer, units: tuple[str, ...]
    ) -> AbstractContextManager[Workers[Replayed]]:
        """Give threads of this process, or Dask workers. `chosen` names the code that made `replayer`."""
        settings = self._settings
        if not settings.dask.scheduler:
            jobs = settings.jobs or replayer.jobs
            return local_workers(_replaying(replayer, units, jobs), jobs)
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

    def findings(self, evidence: Evidence[Any, Any, Any]) -> Iterator[tuple[str, Replayed]]:
        """Replay one runner, and yield each unit's verdict.

        What keeps a runner from being replayed here is a finding, and the other runners go on.
        """
        wanted: tuple[str, ...] = (WHOLE_RUNNER,)
        done: dict[str, Replayed] = {}
        try:
            kind = kinds().get(family_of(evidence.plan.protocol))
            if kind is None:
                raise CannotProceed(
                    "its items were graded by code that is not benchseal's, which is never run"
                )
            if kind.replayer is None:
                raise CannotProceed(kind.not_replayed)
            chosen = (self._retrain and kind.retrainer) or kind.replayer
            replayer: Replayer = resolve_name(chosen)(evidence, self._settings)
            units = self._picked(replayer.units)
            if not units:
                raise CannotProceed("it holds nothing that can be rerun")
            wanted = units
            if replayer.sandboxed:
                self.sandbox = str(sandbox_record(self._settings.sandbox))
            with (
                self._workers(evidence, chosen, replayer, units) as workers,
                live_view(f"replay {evidence.runner}", units) as view,
            ):

                def commit(unit: str, replayed: Replayed) -> None:
                    done[unit] = replayed
                    # The report names each unit that did not agree.
                    view.finish(unit, UnitReport(replayed[0], is_listed=replayed[0] == "disagreed"))

                dispatch(units, workers, view.start, commit)
        except Exception as error:
            done = dict.fromkeys(wanted, _declined(error, had_begun=bool(done))) | done
        yield from ((unit, done[unit]) for unit in wanted)


def replay(
    found: Verification,
    settings: Settings,
    runners: Sequence[str],
    sample: int | None,
    seed: str,
    retrain: bool = False,
) -> ReplayOutcome:
    """Rerun a verified bundle's tests and evaluations, or a sample of them, and compare with its records."""
    if settings.sandbox == "none":
        raise CannotProceed("A bundle's code runs only in a sandbox.", "Set sandbox to auto.")
    work, redact = _Replay(found, settings, sample, seed, retrain), Redactor().text
    findings = [
        Finding(
            name,
            unit,
            verdict,
            redact(detail),
            tuple(Link(one.name, one.verdict, redact(one.detail)) for one in links),
        )
        for name, outcome in found.sound_run().runners.items()
        if outcome.evidence and (name in runners or not runners)
        for unit, (verdict, detail, *links) in work.findings(outcome.evidence)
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
