"""Derive every summary and claim again from the raw records, and compare them with what the run states.

The runners, `seal`, `verify` and the site all call `recompute`, so there is one path from records to numbers.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import msgspec

from benchseal.errors import BadEvidence, NeedsUpgrade
from benchseal.format.claims import Summary
from benchseal.format.evidence import Evidence, last_reason
from benchseal.format.files import Files
from benchseal.format.provenance import Process
from benchseal.format.records import Problem, brief, decode, differences, encode, plain
from benchseal.format.run_folder import (
    FORMAT,
    PLAN,
    RECORD,
    RUN,
    SUMMARY,
    Closed,
    Event,
    RunManifest,
    RunnerName,
)
from benchseal.protocols import AnyProtocol, families, protocol_named
from benchseal.protocols.shared.model import ModelIdentity
from benchseal.protocols.shared.released import as_signed
from benchseal.protocols.shared.testbed import BACKENDS
from benchseal.verifier.run_reader import RunReader


@dataclass(frozen=True, eq=False)
class RunnerOutcome:
    """What follows from one runner's records."""

    protocol: AnyProtocol
    evidence: Evidence[Any, Any, Any] | None
    """None if the runner never came to have a plan."""
    summary: Summary
    """With `evidence`, in today's form, whatever the protocol's version."""
    signed: Summary
    """As the run states it."""
    derived: Mapping[str, bytes]
    """The summary and the files beside it, as they should be, by their paths in the run."""

    @property
    def model(self) -> ModelIdentity | None:
        """The model that the runner asked, if it asked one."""
        model = getattr(self.evidence.plan.spec, "model", None) if self.evidence else None
        return model if isinstance(model, ModelIdentity) else None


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
    unknown: Mapping[str, str]
    """Why each runner that needs a newer benchseal was not checked; or, under `run.json`, the whole run."""

    def require_known(self) -> None:
        """Raise `NeedsUpgrade` if any part could not be checked."""
        if self.unknown:
            raise NeedsUpgrade.of(dict(self.unknown))


class _Versioned(msgspec.Struct):
    format: int


class _Named(msgspec.Struct):
    protocol: str


def recompute(files: Files, *, sealed: bool, only: Collection[RunnerName] | None = None) -> Run:
    """Derive each runner's summary, or only those of some, and compare it with the one that the run states.

    Wrong evidence is reported in `problems`, and what only a newer benchseal can read in `unknown`.
    """
    reader = RunReader(files)
    try:
        manifest = _manifest(reader)
    except NeedsUpgrade as newer:
        return Run(files, None, {}, {}, (), frozenset(), (), {}, {RUN: newer.cause})
    reader.read_processes()
    planned = dict.fromkeys(manifest.runners if manifest else ())
    runners: dict[RunnerName, RunnerOutcome] = {}
    unwritten: dict[str, bytes] = {}
    unknown: dict[str, str] = {}
    for name in planned:
        if only is not None and name not in only:
            continue
        before = len(reader.problems)
        earlier = {other: found.evidence for other, found in runners.items() if found.evidence}
        try:
            protocol = _protocol(reader, name, unknown)
            outcome = _outcome(reader, name, protocol, earlier) if protocol else None
        except NeedsUpgrade as newer:
            unknown[name] = newer.cause
            continue
        if outcome is None or len(reader.problems) > before:
            continue
        runners[name] = outcome
        for path, expected in outcome.derived.items():
            if not sealed and not reader.has(path):
                unwritten[path] = expected
            else:
                reader.problems.extend(_compare(reader, path, expected))

    unread = {"processes", *(planned.keys() - runners.keys())}
    strays = []
    for path in sorted({*files.names, *files.withheld} - reader.accounted):
        folder, inside, _ = path.partition("/")
        if manifest is None or (inside and (folder in unread or (only is not None and folder not in only))):
            continue
        if path.rpartition("/")[2] in (RECORD, SUMMARY, PLAN):
            reader.report("added", path, "looks like a result, but is no part of what the run planned")
        else:
            strays.append(path)
    problems, attachments = tuple(reader.problems), frozenset(reader.attachments)
    return Run(
        files, manifest, reader.processes, runners, problems, attachments, tuple(strays), unwritten, unknown
    )


def read_manifest(files: Files) -> RunManifest:
    """Read `run.json`, or raise what is wrong with it."""
    reader = RunReader(files)
    if manifest := _manifest(reader):
        return manifest
    raise BadEvidence(str(reader.problems[0]))


def _manifest(reader: RunReader) -> RunManifest | None:
    version = reader.record(RUN, _Versioned)
    if version and not 1 <= version.format <= FORMAT:
        raise NeedsUpgrade(
            f"The run has format version {version.format}; this benchseal reads up to {FORMAT}."
        )
    return reader.record(RUN, RunManifest) if version else None


def _protocol(reader: RunReader, runner: RunnerName, unknown: Collection[str]) -> AnyProtocol | None:
    """Find the protocol that a runner's records name. Whatever is newer than this release raises."""
    new_runner = NeedsUpgrade(f"The runner {runner!r} is unknown to this benchseal.")
    source = f"{runner}/{PLAN if reader.has(f'{runner}/{PLAN}') else SUMMARY}"
    if not reader.has(source) and runner not in families():
        raise new_runner
    data = reader.read(source)
    named = reader.parse(data, _Named, source)
    if data is None or named is None:
        return None
    protocol = protocol_named(named.protocol)
    if protocol.runner not in (None, runner):
        if runner not in families():
            raise new_runner
        reader.report("contradiction", source, f"names {protocol.name}, a protocol of {protocol.runner}")
        return None
    with suppress(BadEvidence, LookupError, TypeError):  # The plan names no sandbox.
        backend = decode(data, dict[str, Any])["spec"]["sandbox"]["backend"]
        if isinstance(backend, str) and backend not in BACKENDS:
            raise NeedsUpgrade(f"The sandbox {backend!r} is unknown to this benchseal.")
    for other in protocol.rests_on:
        if other in unknown:
            raise NeedsUpgrade(f"Its claim rests on {other}, which could not be checked.")
    return protocol


def _outcome(
    reader: RunReader,
    runner: RunnerName,
    protocol: AnyProtocol,
    earlier: Mapping[RunnerName, Evidence[Any, Any, Any]],
) -> RunnerOutcome | None:
    before = len(reader.problems)
    journal = reader.journal(runner)
    if not reader.has(f"{runner}/{PLAN}"):
        return unplanned_outcome(runner, protocol, journal)
    evidence = reader.evidence(runner, protocol, journal, earlier)
    if evidence is None or len(reader.problems) > before:
        return None
    try:
        if protocol.derive_units:
            evidence = protocol.derive_units(evidence)
        reader.problems.extend(protocol.check(evidence))
        if len(reader.problems) > before:
            return None
        summary = protocol.summarise(evidence)
        signed = as_signed(summary, evidence.plan.deviations)
        derived = {SUMMARY: encode(signed), **(protocol.derive(evidence) if protocol.derive else {})}
        if protocol.upgrade:
            evidence, summary = protocol.upgrade(evidence, summary)
    except (BadEvidence, ArithmeticError, LookupError, ValueError) as error:
        # A stranger's records can be well typed and still make no sense, in ways that `check` does not list.
        reader.report("contradiction", f"{runner}/", f"no summary follows from these records: {error!r}")
        return None
    paths = {f"{runner}/{name}": data for name, data in derived.items()}
    return RunnerOutcome(protocol, evidence, summary, signed, paths)


def unplanned_outcome(runner: RunnerName, protocol: AnyProtocol, journal: tuple[Event, ...]) -> RunnerOutcome:
    """Give the outcome of a runner that has not started, or that stopped before it had a plan."""
    last = journal[-1] if journal else None
    failed = isinstance(last, Closed) and last.outcome == "stopped"
    summary = protocol.summary(
        protocol=protocol.name,
        status="failed" if failed else "planned",
        claim="none",
        deviations=(),
        reason=last_reason(journal),
    )
    return RunnerOutcome(protocol, None, summary, summary, {f"{runner}/{SUMMARY}": encode(summary)})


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
