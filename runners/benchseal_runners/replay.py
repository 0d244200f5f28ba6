"""Do a bundle's checkable work again, with each runner's replayer."""

import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

from benchseal.cli import explain
from benchseal.errors import CannotProceed
from benchseal.evidence import Evidence
from benchseal.redaction import Redactor
from benchseal.replay_outcome import Finding, ReplayOutcome, Verdict
from benchseal.verification import Verification
from benchseal_runners.progress import progress
from benchseal_runners.provenance import now, this_machine
from benchseal_runners.replaying import Replayer, ReplayUnit
from benchseal_runners.sandbox import sandbox_record
from benchseal_runners.settings import Settings
from benchseal_runners.turns import Turns

WHOLE_RUNNER = "*"
UNSEALED = "0" * 64


def _declined(error: Exception) -> tuple[Verdict, str]:
    if (known := explain(error)) is None:
        raise error
    return "not-replayed", " ".join(str(known).split())


def _attempt(do: ReplayUnit, turns: Turns, unit: str) -> tuple[Verdict, str]:
    try:
        *crowded, (verdict, detail) = turns.tries(partial(do, unit), lambda found: found[0] == "disagreed")
    except Exception as error:
        return _declined(error)
    return verdict, f"{detail} (at a second try, alone)" if crowded and verdict == "agreed" else detail


class _Replay:
    def __init__(self, settings: Settings, sample: int | None, seed: str) -> None:
        self._settings = settings
        self._sample = sample
        self._seed = seed
        self.sandbox = "not needed"

    def _picked(self, units: tuple[str, ...]) -> tuple[str, ...]:
        if self._sample is None:
            return units
        picked = set(random.Random(self._seed).sample(units, min(self._sample, len(units))))
        return tuple(unit for unit in units if unit in picked)

    def findings(self, evidence: Evidence[Any, Any, Any]) -> Iterator[tuple[str, Verdict, str]]:
        """What keeps a runner from being replayed here is a finding, and the other runners go on."""
        if evidence.runner == "anchors":
            yield WHOLE_RUNNER, "not-replayed", "its tasks are the publisher's commands, which are never run"
            return
        left = [WHOLE_RUNNER]
        try:
            module = import_module(f"benchseal_runners.{evidence.runner}.replay")
            replayer: Replayer = module.replayer(evidence, self._settings)
            units = self._picked(replayer.units)
            if not units:
                raise CannotProceed("it holds no checkable work")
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
                for verdict, detail in pool.map(partial(_attempt, do, Turns(jobs)), units):
                    bar.update()
                    yield left.pop(0), verdict, detail
        except Exception as error:
            yield from ((unit, *_declined(error)) for unit in left)


def replay(
    found: Verification, settings: Settings, runners: Sequence[str], sample: int | None, seed: str
) -> ReplayOutcome:
    if settings.sandbox == "none":
        raise CannotProceed("A bundle's code runs only in a sandbox.", "Set sandbox to auto.")
    work, redact = _Replay(settings, sample, seed), Redactor().text
    findings = [
        Finding(name, unit, verdict, redact(detail))
        for name, outcome in found.sound_run().runners.items()
        if outcome.evidence and (name in runners or not runners)
        for unit, verdict, detail in work.findings(outcome.evidence)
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
