"""Every check of `verify`, in the order in which it is made. They run nothing, write nothing and are offline.

Whatever reads evidence reads it through `open_evidence`.
"""

import dataclasses
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from benchseal.bag.diagnosis import differences, link_problem, litter_warning
from benchseal.bag.layout import LANDMARKS, MANIFEST, PAYLOAD, SIGNATURES, TAG_MANIFEST, WITHHELD
from benchseal.bag.names import name_problems
from benchseal.bag.reader import Bag, BagReader
from benchseal.bag.signed_files import SignedFiles
from benchseal.bag.zip_store import ZipStore
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.claims import CLAIMS, Claim, at_least
from benchseal.format.files import FolderFiles, Store, file_sha256, is_litter
from benchseal.format.limits import FatalProblem, check_unpacked
from benchseal.format.locks import live_runners
from benchseal.format.records import Problem
from benchseal.format.run_folder import RUN
from benchseal.format.text import one_line, printable
from benchseal.protocols import families
from benchseal.signing.findings import Findings, Signed, about, read_finding
from benchseal.signing.keys import KeySource, trusted_fingerprints
from benchseal.signing.statements import Timestamp
from benchseal.verifier.results import Verification
from benchseal.verifier.summaries import Run, recompute

Paths = Iterable[str | os.PathLike[str]]
Requirement = Claim | Literal["checked"]
REQUIREMENTS: tuple[Requirement, ...] = (*CLAIMS, "checked")


@contextmanager
def open_evidence(
    path: Path, keys: Iterable[KeySource] = (), findings: Findings = ()
) -> Iterator[Verification]:
    """Open and check a zip, a bundle's folder or a run folder. `keys` are the public keys to trust.

    Wrong evidence is reported in `problems`. What is no evidence at all is `CannotProceed`. `findings` may be
    about any bundles, and must have been read with the same keys.
    """
    trusted = trusted_fingerprints(keys)
    with ExitStack() as stack:
        try:
            if path.is_file():
                # 1. Every byte of a zip is accounted for, so that all tools unpack the same files.
                store = ZipStore(stack.enter_context(path.open("rb")))
                found = _check_bundle(path, _check_bag(store, trusted), store.problems)
            elif not path.is_dir():
                raise CannotProceed(f"{path} is not a file or a folder.", "Check the path.")
            elif folder := bag_folder(path):
                found = _check_bundle(path, _check_bag(FolderFiles(folder, skip=None), trusted), ())
            else:
                found = _check_run_folder(path)
        except FatalProblem as refusal:
            found = Verification(path, True, (printable(Problem(refusal.code, str(path), refusal.cause)),))
        yield dataclasses.replace(found, findings=about(findings, found.manifest_sha256, found.signers))


def _check_bag(store: Store, trusted: Collection[str]) -> Bag:
    """Are these the bytes that a key signed?"""
    check_unpacked(sum(store.names.values()))
    reader = BagReader(store)

    # 2. Each signature fits its statement, all seal the same thing, and a trusted key made one of them.
    seal, signers = reader.signatures(trusted)

    # 3. The tag manifest is the one that was signed, and so are the manifests that it lists.
    tags = reader.tag_manifest(seal)
    payload = reader.payload_listing(MANIFEST)
    withheld = reader.payload_listing(WITHHELD) if WITHHELD in (tags or store.names) else {}
    listed = payload is not None and withheld is not None
    payload, withheld = payload or {}, withheld or {}

    # 4. Every tool reads the listed names alike.
    reader.problems += name_problems([*payload, *withheld])

    # 5. Each listed file has its hash. A withheld file that was put back is checked like any other.
    roots = {TAG_MANIFEST: seal.tag_manifest_sha256, MANIFEST: seal.manifest_sha256} if seal else {}
    signed = {**(tags or {}), **roots, **payload}
    signed |= {name: digest for name, digest in withheld.items() if name in store.names}
    # 6. Nothing was added. Where a manifest cannot be read, nobody can say which files it leaves out.
    unlisted = store.names.keys() - signed.keys() - reader.signature_hashes.keys() - {TAG_MANIFEST}
    added = [name for name in unlisted if (listed if name.startswith(PAYLOAD) else tags is not None)]
    reader.problems += differences(store, signed, added)
    reader.problems += map(link_problem, store.irregular)

    # 7. BagIt's own declarations are true.
    if not reader.problems:
        reader.declarations(payload)

    sealed = {name: digest for name, digest in signed.items() if name not in withheld}
    absent = {name: digest for name, digest in withheld.items() if name not in signed}
    return Bag(
        seal,
        signers,
        SignedFiles(store, _in_payload(signed), _in_payload(absent), PAYLOAD),
        SignedFiles(store, sealed | reader.signature_hashes, {}),
        _once_each(reader.problems),
        (*reader.warnings, *litter_warning(store.litter)),
        listed,
    )


def _check_bundle(path: Path, bag: Bag, outside: Iterable[Problem]) -> Verification:
    """Do the numbers follow from those bytes?"""
    problems, warnings = [*outside, *bag.problems], [*bag.warnings]
    kind = bag.seal.kind if bag.seal else None
    run = None
    if kind == "run" and bag.listed:
        # 8. The records are consistent, and each summary and claim is what its protocol derives from them.
        run = recompute(bag.payload, sealed=True)
        damaged = {problem.place for problem in problems}
        problems += (found for found in _inside_payload(run.problems) if found.place not in damaged)
        warnings += _inside_payload(stray_warnings(run))
    if any(signer.trusted for signer in bag.signers):
        others = (signer.fingerprint for signer in bag.signers if not signer.trusted)
        warnings += (
            Problem("co-signer", SIGNATURES, f"also signed by {other}, a key that you did not give")
            for other in others
        )
    return Verification(path, True, _printable(problems), _printable(warnings), kind, run, bag)


def judge(
    found: Verification,
    keys: Sequence[KeySource],
    require: Iterable[str] = (),
    signed_files: Iterable[tuple[str, Path]] = (),
    disclosed: Paths = (),
    timestamp: str | os.PathLike[str] | None = None,
    authority_cert: str | os.PathLike[str] | None = None,
) -> Verification:
    """Check what was given beside the evidence.

    Each of `signed_files` has the code under which a problem with it is reported.
    """
    if (timestamp is None) != (authority_cert is None):
        raise CannotProceed("--timestamp and --authority-cert go together.")
    problems: list[Problem] = []
    unknown = found.run.unknown if found.run else {}

    # 9. Each replay, check of authorship and retraction is signed, and is about this bundle.
    given = (*found.findings, *_read_signed(found, signed_files, keys, problems))
    found = dataclasses.replace(found, findings=about(given, found.manifest_sha256, found.signers))

    # 10. The timestamp is of this bundle, and its authority is one whose certificate was given.
    stamped = None
    if timestamp is not None and authority_cert is not None and not found.problems:
        try:
            stamped = _check_timestamp(found, Path(timestamp), Path(authority_cert))
        except BadEvidence as error:
            problems.append(Problem("timestamp", os.fspath(timestamp), error.cause))

    # 11. Each disclosed file is one that the bundle withholds.
    matches = {one_line(os.fspath(path)): _withheld_as(found, Path(path)) for path in disclosed}
    for name, names in matches.items():
        if not names:
            problems.append(Problem("disclosed", name, "is none of the files that this bundle withholds"))

    # 12. Each required claim or standing is earned.
    for text in require:
        runner, wanted = requirement(text)
        _require_runner(runner, text, found)
        if runner not in unknown and RUN not in unknown:
            place = f"--require {runner}={wanted}" if runner else f"--require {wanted}"
            reasons = _unmet(runner, wanted, found)
            problems += (Problem("requirement", place, f"is not met: {reason}") for reason in reasons)

    return dataclasses.replace(found, timestamp=stamped, disclosed=matches, unmet=_printable(problems))


def _check_run_folder(path: Path) -> Verification:
    if not os.path.lexists(path / RUN):
        inner = [child for child in (path / "bundle.zip", path / "run") if child.exists()]
        raise CannotProceed(
            f"{path} is neither a bundle nor a run folder: it has no bagit.txt and no {RUN}.",
            f"Did you mean {inner[0]}?" if inner else "Give a bundle's zip or folder, or a run folder.",
        )
    files = FolderFiles(path)
    run = recompute(files, sealed=False)
    problems = (*map(link_problem, files.irregular), *run.problems)
    live = (Problem("live", f"{runner}/", "is still being worked on") for runner in live_runners(path))
    warnings = (*live, *stray_warnings(run), *litter_warning(files.litter))
    return Verification(path, False, _printable(problems), _printable(warnings), "run", run)


def stray_warnings(run: Run) -> Iterator[Problem]:
    for name in run.strays:
        yield Problem("stray", name, "belongs to no record, so nothing in it was recomputed")


def is_bag(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in LANDMARKS)


def bag_folder(path: Path) -> Path | None:
    """Unzipping often wraps a bundle's folder in one more."""
    if is_bag(path):
        return path
    inside = [child for child in path.iterdir() if not is_litter(child.name)]
    return inside[0] if len(inside) == 1 and is_bag(inside[0]) else None


def _in_payload(hashes: Mapping[str, str]) -> dict[str, str]:
    return {name[len(PAYLOAD) :]: digest for name, digest in hashes.items() if name.startswith(PAYLOAD)}


def _inside_payload(problems: Iterable[Problem]) -> Iterator[Problem]:
    return (replace(problem, place=PAYLOAD + problem.place) for problem in problems)


def _once_each(problems: list[Problem]) -> tuple[Problem, ...]:
    """A file that was changed is often malformed too. The change is the cause, and is found last."""
    causes = {found.place: found for found in problems if found.code in ("changed", "line-ends", "renamed")}
    return tuple(dict.fromkeys(causes.get(found.place, found) for found in problems))


def _printable(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    return tuple(map(printable, problems))


def requirement(text: str) -> tuple[str | None, Requirement]:
    """Read `CLAIM` or `RUNNER=CLAIM`."""
    runner, _, wanted = (part.strip() for part in text.rpartition("="))
    for known in REQUIREMENTS:
        if known == wanted:
            return runner or None, known
    raise CannotProceed(
        f"--require {text}: no run earns {wanted!r}.", f"Choose from {', '.join(REQUIREMENTS)}."
    )


def _require_runner(runner: str | None, text: str, found: Verification) -> None:
    planned = found.run.manifest.runners if found.run and found.run.manifest else None
    if runner and runner not in families() and planned is not None and runner not in planned:
        raise CannotProceed(
            f"--require {text}: no runner is called {runner!r}.", f"This run has {', '.join(planned)}."
        )


def _unmet(runner: str | None, wanted: Requirement, found: Verification) -> Iterator[str]:
    """Ask of each runner the most that it can earn, up to what is wanted, and all of that of at least one."""
    asked = {name: outcome for name, outcome in found.outcomes.items() if runner in (None, name)}
    may_be_elsewhere = runner is None and found.run is not None and bool(found.run.unknown)
    if found.problems:
        yield "evidence with problems supports no claim"
    elif found.kind != "run":
        yield "these are the publisher's own files, which earn no claim"
    elif not found.standing().counts:
        yield f"the run is {found.standing().level}"
    elif not asked and not may_be_elsewhere:
        yield f"this run has no runner {runner or 'at all'}"
    else:
        short: list[str] = []
        at_their_best: list[str] = []
        for name, outcome in asked.items():
            claim, protocol = outcome.signed.claim, outcome.protocol
            if wanted == "checked" and found.standing(name).level != "checked":
                reasons = short if protocol.replayed_units else at_their_best
                reasons.append(f"{name} is only declared")
            elif wanted != "checked" and not at_least(claim, wanted):
                reasons = at_their_best if claim == protocol.best_claim else short
                reasons.append(f"{name} has earned only {claim}")
        yield from short
        if len(at_their_best) == len(asked) and not may_be_elsewhere:
            yield from at_their_best


def _withheld_as(found: Verification, path: Path) -> tuple[str, ...]:
    digest = file_sha256(path)
    return tuple(PAYLOAD + name for name, signed in found.withheld.items() if signed == digest)


def _read_signed(
    found: Verification, files: Iterable[tuple[str, Path]], keys: Sequence[KeySource], problems: list[Problem]
) -> Iterator[Signed[Any]]:
    """Read findings, and add to `problems` each that is broken or of another bundle."""
    trusted = trusted_fingerprints(keys)
    for code, path in files:
        try:
            finding = read_finding(path, trusted)
        except BadEvidence as error:
            problems.append(Problem(code, str(path), error.cause))
            continue
        if finding.outcome.manifest_sha256 != found.manifest_sha256:
            problems.append(Problem(code, str(path), f"is the {code} of another bundle"))
        yield finding


def _check_timestamp(found: Verification, token: Path, certificates: Path) -> Timestamp:
    # Its libraries take longer to load than a small bundle takes to verify.
    from benchseal.signing.timestamps import check_timestamp, read_bytes, read_certificates

    return check_timestamp(read_bytes(token), found.stamped_bytes(), read_certificates(certificates))
