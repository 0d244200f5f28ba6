"""Do a bundle's checkable work again, with each runner's replayer."""

import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from pkgutil import resolve_name
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal.format.evidence import Evidence
from benchseal.format.replay import Finding, Link, ReplayOutcome, ReplayVerdict
from benchseal.protocols import family_of
from benchseal.sealing.redaction import Redactor
from benchseal.verifier.results import Verification
from benchseal_runners.api import Replayed, Replayer, ReplayUnit
from benchseal_runners.engine.progress import progress
from benchseal_runners.engine.solo_retry import SoloRetry
from benchseal_runners.host.provenance import now, this_machine
from benchseal_runners.registry import kinds
from benchseal_runners.sandbox import sandbox_record
from benchseal_runners.settings import Settings

WHOLE_RUNNER = "*"
UNSEALED = "0" * 64


def _declined(error: Exception) -> tuple[ReplayVerdict, str]:
    if (known := explain(error)) is None:
        raise error
    return "not-replayed", " ".join(str(known).split())


def _attempt(do: ReplayUnit, retry: SoloRetry, unit: str) -> Replayed:
    try:
        *crowded, (verdict, detail, *links) = retry.tries(
            partial(do, unit), lambda found: found[0] == "disagreed"
        )
    except Exception as error:
        return _declined(error)
    if crowded and verdict == "agreed":
        detail += " (at a second try, alone)"
    return verdict, detail, *links


class _Replay:
    def __init__(self, settings: Settings, sample: int | None, seed: str, retrain: bool) -> None:
        self._retrain = retrain
        self._settings = settings
        self._sample = sample
        self._seed = seed
        self.sandbox = "not needed"

    def _picked(self, units: tuple[str, ...]) -> tuple[str, ...]:
        if self._sample is None:
            return units
        picked = set(random.Random(self._seed).sample(units, min(self._sample, len(units))))
        return tuple(unit for unit in units if unit in picked)

    def findings(self, evidence: Evidence[Any, Any, Any]) -> Iterator[tuple[str, Replayed]]:
        """Replay one runner, and yield each unit's verdict.

        What keeps a runner from being replayed here is a finding, and the other runners go on.
        """
        left = [WHOLE_RUNNER]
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
            left = list(units)
            if replayer.sandboxed:
                self.sandbox = str(sandbox_record(self._settings.sandbox))
            jobs = self._settings.jobs or replayer.jobs
            # The replayer closes first and kills its units, so that the pool does not wait for them.
            with (
                ThreadPoolExecutor(jobs) as pool,
                replayer.open(units) as do,
                progress(f"replay {evidence.runner}", len(units)) as bar,
            ):
                for replayed in pool.map(partial(_attempt, do, SoloRetry(jobs)), units):
                    bar.update()
                    yield left.pop(0), replayed
        except Exception as error:
            yield from ((unit, _declined(error)) for unit in left)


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
    work, redact = _Replay(settings, sample, seed, retrain), Redactor().text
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
