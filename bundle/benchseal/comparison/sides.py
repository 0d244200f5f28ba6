"""A run as one side of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from benchseal.comparison.records import Source
from benchseal.evidence import Evidence
from benchseal.run_format import RunnerName
from benchseal.verification import Verification, one_line


@dataclass(frozen=True)
class Results:
    evidence: Evidence[Any, Any, Any]
    summary: Any


@dataclass(frozen=True)
class Side:
    source: Source
    runners: Mapping[RunnerName, Results]
    """Those that finished at least one unit."""


def side_of(found: Verification, name: str | None = None) -> Side:
    """Evidence with a problem is an error: nothing is compared with it."""
    run = found.sound_run()
    assert run.manifest
    runners = {
        runner: Results(outcome.evidence, outcome.summary)
        for runner, outcome in run.runners.items()
        if outcome.evidence and outcome.evidence.units
    }
    latest = max(run.processes.values(), key=lambda process: process.started, default=None)
    source = Source(
        name=one_line(name or str(found.path)),
        standing="verified" if found.trusted else "untrusted" if found.sealed else "unsealed",
        created=run.manifest.created,
        repository=latest.repository if latest else None,
    )
    return Side(source, runners)
