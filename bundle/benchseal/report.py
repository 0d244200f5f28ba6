"""What `verify` says of a bundle: a verdict, every problem, and each claim with its limits."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from benchseal.bag.layout import PAYLOAD
from benchseal.claims import CLAIMS, Claim, Deviation, Meaning, Status, at_least
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.files import file_sha256
from benchseal.recompute import RunnerOutcome
from benchseal.records import Problem, Record, plain
from benchseal.run_format import RUNNERS
from benchseal.signing.keys import KeySource
from benchseal.signing.statements import Kind, Replay, Signer, read_replay
from benchseal.verification import Verification, one_line, open_evidence, printable

Verdict = Literal["verified", "untrusted", "unsealed", "failed"]


class RunnerReport(Record, frozen=True):
    """One runner's claim, as derived from its raw records."""

    protocol: str
    status: Status
    claim: Claim
    deviations: tuple[Deviation, ...]
    meaning: Meaning
    machines: tuple[str, ...]
    summary: dict[str, Any]


class Report(Record, frozen=True):
    """True only if the verdict is `verified`: nothing is wrong, and a key that you gave has sealed it."""

    path: str
    verdict: Verdict
    kind: Kind | None
    manifest_sha256: str | None
    files: int
    signers: tuple[Signer, ...]
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    runners: dict[str, RunnerReport]
    """Empty if the evidence itself has a problem: no claim rests on that."""
    withheld: dict[str, str]
    """The SHA-256 of each file that was left out."""
    disclosed: dict[str, tuple[str, ...]]
    """For each file that you gave, the withheld files that it is."""
    replays: tuple[Replay, ...]

    def __bool__(self) -> bool:
        return self.verdict == "verified"


def verify(
    bundle: str | os.PathLike[str],
    *,
    keys: KeySource | Iterable[KeySource] = (),
    require: str | Iterable[str] = (),
    replays: Iterable[str | os.PathLike[str]] = (),
    disclosed: Iterable[str | os.PathLike[str]] = (),
) -> Report:
    """Check a bundle's zip or folder, or a run folder. The arguments are those of `benchseal verify`.

    Wrong evidence gives a report with problems. `CannotProceed` means that it could not be judged.
    """
    trusted = [keys] if isinstance(keys, str | os.PathLike) else list(keys)
    wanted = [_requirement(text) for text in ([require] if isinstance(require, str) else require)]
    with open_evidence(Path(bundle), trusted) as found:
        is_sound = found.run is not None and not found.problems
        outcomes = found.run.runners if found.run and is_sound else {}
        runners = {str(name): _runner_report(outcome) for name, outcome in outcomes.items()}
        judged, bad_replays = _judge_replays(found, map(Path, replays), trusted)
        matches = {one_line(os.fspath(path)): _withheld_as(found, Path(path)) for path in disclosed}
        unknown = [name for name, names in matches.items() if not names]
        problems = (
            *found.problems,
            *bad_replays,
            *(
                Problem("disclosed", name, "is none of the files that this bundle withholds")
                for name in unknown
            ),
            *(problem for one in wanted for problem in _unmet(*one, found, runners)),
        )
        return Report(
            path=one_line(os.fspath(bundle)),
            verdict=_verdict(found, problems),
            kind=found.kind,
            manifest_sha256=found.manifest_sha256,
            files=len(found.files.names) if found.files else 0,
            signers=found.signers,
            problems=tuple(map(printable, problems)),
            warnings=(*found.warnings, *_understatements(runners), *_disagreements(judged)),
            runners=runners,
            withheld={PAYLOAD + name: digest for name, digest in found.withheld.items()},
            disclosed=matches,
            replays=judged,
        )


def _verdict(found: Verification, problems: Sequence[Problem]) -> Verdict:
    if problems:
        return "failed"
    return "verified" if found.trusted else "untrusted" if found.sealed else "unsealed"


def _runner_report(outcome: RunnerOutcome) -> RunnerReport:
    summary = outcome.summary
    machines = tuple(map(str, outcome.evidence.machines)) if outcome.evidence else ()
    return RunnerReport(
        summary.protocol,
        summary.status,
        summary.claim,
        summary.deviations,
        outcome.meaning,
        machines,
        plain(summary),
    )


def _requirement(text: str) -> tuple[str | None, Claim]:
    runner, is_named, claim = (part.strip() for part in text.rpartition("="))
    if is_named and runner not in RUNNERS:
        raise CannotProceed(
            f"--require {text}: no runner is called {runner!r}.", f"Choose from {', '.join(RUNNERS)}."
        )
    for known in CLAIMS:
        if known == claim:
            return runner or None, known
    raise CannotProceed(f"--require {text}: no run earns {claim!r}.", f"Choose from {', '.join(CLAIMS)}.")


def _unmet(
    runner: str | None, claim: Claim, found: Verification, runners: Mapping[str, RunnerReport]
) -> Iterator[Problem]:
    place = f"--require {runner}={claim}" if runner else f"--require {claim}"
    asked = {name: report for name, report in runners.items() if runner in (None, name)}
    if found.problems:
        yield Problem("requirement", place, "is not met: evidence with problems supports no claim")
    elif found.kind != "run":
        yield Problem(
            "requirement", place, "is not met: these are the publisher's own files, which earn no claim"
        )
    elif not asked:
        yield Problem("requirement", place, f"is not met: this run has no runner {runner or 'at all'}")
    for name, report in asked.items():
        if not at_least(report.claim, claim):
            yield Problem("requirement", place, f"is not met: {name} has earned only {report.claim}")


def _withheld_as(found: Verification, path: Path) -> tuple[str, ...]:
    digest = file_sha256(path)
    return tuple(PAYLOAD + name for name, signed in found.withheld.items() if signed == digest)


def _judge_replays(
    found: Verification, paths: Iterable[Path], keys: Sequence[KeySource]
) -> tuple[tuple[Replay, ...], list[Problem]]:
    signed, problems = [], []
    for path in paths:
        try:
            signed.append(replay := read_replay(path, keys))
        except BadEvidence as error:
            problems.append(Problem("replay", str(path), error.cause.removeprefix(f"{path}: ")))
        else:
            if replay.outcome.manifest_sha256 != found.manifest_sha256:
                problems.append(Problem("replay", str(path), "is the replay of another bundle"))
    return found.replays(signed), problems


def _understatements(runners: Mapping[str, RunnerReport]) -> Iterator[Problem]:
    for name, runner in runners.items():
        if runner.meaning.understated:
            yield Problem("understated", name, runner.meaning.understated)


def _disagreements(replays: Iterable[Replay]) -> Iterator[Problem]:
    for replay in replays:
        for finding in replay.outcome.findings:
            if finding.verdict == "disagreed":
                cause = f"the replay by {replay.signer.fingerprint} disagrees: {finding.detail}"
                yield printable(Problem("disagreement", f"{finding.runner} {finding.unit}", cause))
