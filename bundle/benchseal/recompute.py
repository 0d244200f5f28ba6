"""Derive every summary and claim again from the raw records, and compare them with what the run states.

The runners, `seal`, `verify` and the site all call `recompute`, so there is one path from records to numbers.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import msgspec

from benchseal.claims import Meaning, Summary
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.evidence import Evidence, last_reason
from benchseal.files import Files
from benchseal.protocols import AnyProtocol, protocol_named
from benchseal.provenance import Process
from benchseal.records import Problem, brief, differences, encode, plain
from benchseal.run_format import (
    FORMAT,
    PLAN,
    RECORD,
    RUN,
    RUNNERS,
    SUMMARY,
    Closed,
    Event,
    RunManifest,
    RunnerName,
)
from benchseal.run_reader import RunReader


@dataclass(frozen=True)
class RunnerOutcome:
    """What follows from one runner's records."""

    protocol: AnyProtocol
    evidence: Evidence[Any, Any, Any] | None
    """None if the runner never came to have a plan."""
    summary: Summary
    meaning: Meaning
    derived: Mapping[str, bytes]
    """The summary and the files beside it, as they should be, by their paths in the run."""


@dataclass(frozen=True)
class Run:
    files: Files
    manifest: RunManifest | None
    processes: Mapping[str, Process]
    runners: Mapping[RunnerName, RunnerOutcome]
    """Those whose raw records are sound."""
    problems: tuple[Problem, ...]
    attachments: frozenset[str]
    strays: tuple[str, ...]
    """Files to which no record refers. Nothing in them was checked."""
    unwritten: Mapping[str, bytes]
    """Derived files that a killed or live process has yet to write. `seal` adds them to the bundle."""


class _Versioned(msgspec.Struct):
    format: int


class _Named(msgspec.Struct):
    protocol: str


def recompute(files: Files, *, sealed: bool, only: tuple[RunnerName, ...] = RUNNERS) -> Run:
    """Wrong evidence is reported in `problems`; an unknown format or protocol is `CannotProceed`."""
    reader = RunReader(files)
    manifest = _manifest(reader)
    reader.read_processes()
    planned = [name for name in only if manifest and name in manifest.runners]
    runners: dict[RunnerName, RunnerOutcome] = {}
    unwritten: dict[str, bytes] = {}
    for name in planned:
        before = len(reader.problems)
        journal = reader.journal(name)
        earlier = {other: found.evidence for other, found in runners.items() if found.evidence}
        outcome = _outcome(reader, name, journal, earlier)
        if outcome is None or len(reader.problems) > before:
            continue
        runners[name] = outcome
        for path, expected in outcome.derived.items():
            if not sealed and not reader.has(path):
                unwritten[path] = expected
            else:
                reader.problems.extend(_compare(reader, path, expected))

    unread = tuple(
        f"{name}/" for name in RUNNERS if name not in runners and (name in planned or name not in only)
    )
    strays = []
    for path in sorted({*files.names, *files.withheld} - reader.accounted):
        if manifest is None or path.startswith((*unread, "processes/")):
            continue
        if path.rpartition("/")[2] in (RECORD, SUMMARY, PLAN):
            reader.report("added", path, "looks like a result, but is no part of what the run planned")
        else:
            strays.append(path)
    problems, attachments = tuple(reader.problems), frozenset(reader.attachments)
    return Run(files, manifest, reader.processes, runners, problems, attachments, tuple(strays), unwritten)


def read_manifest(files: Files) -> RunManifest:
    reader = RunReader(files)
    if manifest := _manifest(reader):
        return manifest
    raise BadEvidence(str(reader.problems[0]))


def _manifest(reader: RunReader) -> RunManifest | None:
    version = reader.record(RUN, _Versioned)
    if version and version.format != FORMAT:
        raise CannotProceed(
            f"{RUN} has format version {version.format}; this benchseal reads version {FORMAT}.",
            "A newer benchseal may read it: upgrade, and try again.",
        )
    return reader.record(RUN, RunManifest) if version else None


def _outcome(
    reader: RunReader,
    runner: RunnerName,
    journal: tuple[Event, ...],
    earlier: Mapping[RunnerName, Evidence[Any, Any, Any]],
) -> RunnerOutcome | None:
    before = len(reader.problems)
    has_plan = reader.has(f"{runner}/{PLAN}")
    source = f"{runner}/{PLAN if has_plan else SUMMARY}"
    named = reader.record(source, _Named)
    if named is None:
        return None
    protocol = protocol_named(named.protocol)
    if protocol.runner != runner:
        reader.report("contradiction", source, f"names {protocol.name}, a protocol of {protocol.runner}")
        return None
    if not has_plan:
        return unplanned_outcome(protocol, journal)
    evidence = reader.evidence(protocol, journal, earlier)
    if evidence is None or len(reader.problems) > before:
        return None
    try:
        reader.problems.extend(protocol.check(evidence))
        if len(reader.problems) > before:
            return None
        summary = protocol.summarise(evidence)
        derived = {SUMMARY: encode(summary), **(protocol.derive(evidence) if protocol.derive else {})}
        meaning = protocol.describe(evidence, summary)
    except (BadEvidence, ArithmeticError, LookupError, ValueError) as error:
        # A stranger's records can be well typed and still make no sense, in ways that `check` does not list.
        reader.report("contradiction", f"{runner}/", f"no summary follows from these records: {error!r}")
        return None
    paths = {f"{runner}/{name}": data for name, data in derived.items()}
    return RunnerOutcome(protocol, evidence, summary, meaning, paths)


def unplanned_outcome(protocol: AnyProtocol, journal: tuple[Event, ...]) -> RunnerOutcome:
    """The outcome of a runner that has not begun, or that stopped before it had a plan."""
    last = journal[-1] if journal else None
    failed = isinstance(last, Closed) and last.outcome == "stopped"
    summary = protocol.summary(
        protocol=protocol.name,
        status="failed" if failed else "planned",
        claim="none",
        deviations=(),
        reason=last_reason(journal),
    )
    meaning = Meaning(
        headline="could not start" if failed else "not run",
        does_not_show=("Anything: this runner produced no records.",),
    )
    return RunnerOutcome(protocol, None, summary, meaning, {f"{protocol.runner}/{SUMMARY}": encode(summary)})


def _compare(reader: RunReader, path: str, expected: bytes) -> Iterator[Problem]:
    stated = reader.read(path, limit=max(2 * len(expected), 2**26))
    if stated is None or stated == expected:
        return
    if not path.endswith(f"/{SUMMARY}"):
        pairs = zip_longest(stated.split(b"\n"), expected.split(b"\n"))
        line = next(number for number, (one, other) in enumerate(pairs, 1) if one != other)
        yield Problem("recomputed", path, f"differs from what the records give, first at line {line}")
    elif (summary := reader.parse(stated, dict[str, Any], path)) is not None:
        for place, said, derived in differences(summary, plain(msgspec.Raw(expected))):
            yield Problem(
                "recomputed", path, f"{place} is {brief(said)}, but the records give {brief(derived)}"
            )
        # Readers disagree on which of two equal keys counts, so one could show an unchecked number.
        objects: list[list[tuple[str, object]]] = []
        json.loads(stated, object_pairs_hook=objects.append, parse_int=str)
        if any(len(dict(pairs)) < len(pairs) for pairs in objects):
            yield Problem("malformed", path, "holds the same key twice")
