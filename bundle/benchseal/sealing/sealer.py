"""Turn a run folder, or anyone's own files, into a signed bundle."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from benchseal.bag.diagnosis import link_problem, litter_warning
from benchseal.bag.layout import MANIFEST
from benchseal.bag.names import name_problems
from benchseal.bag.signed_files import SignedFiles, hash_files
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.claims import Claim
from benchseal.format.files import FolderFiles
from benchseal.format.locks import live_runners
from benchseal.format.records import Problem, Record
from benchseal.format.run_folder import RUN
from benchseal.format.text import one_line, printable
from benchseal.sealing.contents import Contents, list_contents, matches, require_match
from benchseal.sealing.leaks import Leaks, find_leaks
from benchseal.sealing.writer import Member, assemble, member, members, signed, staged
from benchseal.signing.keys import KeySource, PrivateKey, fingerprint, load_private_key
from benchseal.signing.statements import BundleKind
from benchseal.verifier.checks import is_bag, open_evidence, stray_warnings
from benchseal.verifier.summaries import Run, recompute


class Sealed(Record, frozen=True):
    """What `seal` wrote."""

    bundle: str
    kind: BundleKind
    signer: str
    manifest_sha256: str
    files: int
    claims: dict[str, Claim]
    withheld: tuple[str, ...]
    warnings: tuple[Problem, ...]
    left_out: dict[str, str]
    """Why, for each file or folder of which the bundle says nothing."""
    other_signers: tuple[str, ...]
    """Those of a bundle to which a signature was added."""


@dataclass(frozen=True)
class Choices:
    """The user's globs."""

    withhold: Collection[str] = ()
    exclude: Collection[str] = ()
    allow: Collection[str] = ()


@dataclass(frozen=True)
class Draft:
    """What a folder's bundle would hold."""

    kind: BundleKind
    run: Run | None
    payload: Mapping[str, Member]
    withheld: Mapping[str, str]
    left_out: dict[str, str]
    leaks: Leaks
    warnings: tuple[Problem, ...]

    def require_no_secret(self) -> None:
        _refuse(CannotProceed, "These would give away a secret", self.leaks.stops, self.leaks.advice)


def seal(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    key: KeySource | PrivateKey,
    passphrase: str | None = None,
    withhold: Iterable[str] = (),
    exclude: Iterable[str] = (),
    allow: Iterable[str] = (),
    as_files: bool = False,
) -> Sealed:
    """Seal `folder` into `output`, a new `.zip` or folder. It appears whole or not at all.

    `key` is the path of a private key, or `env:NAME`. A folder with a `run.json` is sealed as a run, unless
    `as_files` is set. A bundle gets this key's signature beside those that it has.
    Raises `BadEvidence` for a run that would not verify, and else `CannotProceed`.
    """
    source, target = Path(folder), Path(output)
    _check_target(source, target)
    signer = key if isinstance(key, PrivateKey) else load_private_key(key, lambda: passphrase)
    choices = Choices(_globs(withhold), _globs(exclude), _globs(allow))
    if _is_bundle(source) and not as_files:
        return _add_signature(source, target, signer, choices)
    draft = draft_of(source, choices, signer, as_files)
    draft.require_no_secret()
    sealed = _write(assemble(draft.payload, draft.withheld, draft.kind, signer), source, target, signer)
    return replace(sealed, warnings=draft.warnings, left_out=draft.left_out)


def _is_bundle(path: Path) -> bool:
    return path.is_file() or is_bag(path)


def _add_signature(source: Path, target: Path, signer: PrivateKey, choices: Choices) -> Sealed:
    """No signed byte changes, so the bundle's hashes, findings and timestamps stay valid."""
    if choices.withhold or choices.exclude or choices.allow:
        raise CannotProceed(
            f"{source} is a bundle, whose files cannot change when a signature is added.",
            "To choose files, seal the folder that it was made from.",
        )
    with open_evidence(source) as bundle:
        bundle.raise_problems()
        assert bundle.bag and bundle.kind
        if bundle.run:
            bundle.run.require_known()
        if any(other.fingerprint == fingerprint(signer) for other in bundle.signers):
            raise CannotProceed(f"{source} is a bundle that this key has signed already.")
        return _write(signed(members(bundle.bag.whole), bundle.kind, signer), source, target, signer)


def _write(bag: Mapping[str, Member], source: Path, target: Path, signer: PrivateKey) -> Sealed:
    """Write a bag, and report what `verify` finds in it."""
    with staged(bag, target) as path, open_evidence(path, [fingerprint(signer)]) as written:
        _refuse(BadEvidence, f"{source} would not verify", written.problems, "")
        assert written.kind and written.files
        return Sealed(
            bundle=one_line(str(target)),
            kind=written.kind,
            signer=fingerprint(signer),
            manifest_sha256=bag[MANIFEST].sha256,
            files=len(written.files.names),
            claims={name: outcome.summary.claim for name, outcome in written.outcomes.items()},
            withheld=tuple(sorted(written.withheld)),
            warnings=(),
            left_out={},
            other_signers=tuple(other.fingerprint for other in written.signers if not other.trusted),
        )


def draft_of(source: Path, choices: Choices, signer: PrivateKey | None, as_files: bool) -> Draft:
    """Read and check a folder, and write nothing."""
    _check_source(source, as_files)
    is_run = os.path.lexists(source / RUN) and not as_files
    contents = list_contents(source, is_run=is_run, exclude=choices.exclude, withhold=choices.withhold)
    store = contents.files
    unfit = (*map(link_problem, store.irregular), *name_problems(store.names))
    advice = "Rename them, replace a link by a copy, or leave them out with --exclude GLOB."
    _refuse(CannotProceed, "Other tools would misread these", unfit, advice)
    if not store.names:
        raise CannotProceed(f"{source} holds no files, so there is nothing to seal.")
    # From here on every read is held to these hashes, so what is checked is what is sealed.
    files = SignedFiles(store, _hashes(store), {})
    payload = members(files)
    run = recompute(files, sealed=False) if is_run else None
    if run:
        advice = "Restore those files. (--as-files seals any folder, with no number checked and no claim.)"
        if choices.exclude:
            advice = "A run needs all its files. To keep an attachment back, use --withhold, not --exclude."
        _refuse(BadEvidence, f"{source} would not verify", run.problems, advice)
        run.require_known()
        payload |= {name: member(data) for name, data in run.unwritten.items()}
    withheld = {name: payload.pop(name).sha256 for name in _to_withhold(payload, contents, choices, run)}
    leaks = find_leaks(source, payload, withheld, signer, run, choices.allow)
    warnings = (*(stray_warnings(run) if run else ()), *litter_warning(store.litter), *leaks.warnings)
    left_out = {one_line(name): why for name, why in contents.left_out.items()}
    kind: BundleKind = "run" if is_run else "files"
    return Draft(kind, run, payload, withheld, left_out, leaks, tuple(map(printable, warnings)))


def _globs(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _refuse(
    error: type[BadEvidence | CannotProceed], cause: str, problems: Iterable[Problem], next_step: str
) -> None:
    if lines := [f"  {printable(problem)}" for problem in problems]:
        raise error("\n".join((f"Nothing was sealed. {cause}:", *lines)), next_step)


def _check_source(source: Path, as_files: bool) -> None:
    if not source.is_dir():
        raise CannotProceed(f"{source} is not a folder.", "Give a run folder, or a folder of your own files.")
    if is_bag(source) and not as_files:
        raise CannotProceed(f"{source} is a bundle already.", "benchseal verify checks it.")
    if not as_files and not (source / RUN).exists() and (source / "run" / RUN).exists():
        raise CannotProceed(
            f"{source} is no run folder, but {source / 'run'} is.",
            "Seal that one; or add --as-files to seal all of this, with no number checked.",
        )
    if live := live_runners(source):
        raise CannotProceed(
            f"{source} is a live run: a process is working on {', '.join(live)}.", "Wait for it, or stop it."
        )


def _check_target(source: Path, target: Path) -> None:
    if target.resolve().is_relative_to(source.resolve()):
        raise CannotProceed(
            f"{target} is inside {source}, which sealing must not change.", "Choose another -o."
        )
    is_empty_folder = target.is_dir() and target.suffix.lower() != ".zip" and not any(target.iterdir())
    if os.path.lexists(target) and not (is_empty_folder and target.name):
        raise CannotProceed(f"{target} exists, and is never overwritten.", "Remove it, or choose another -o.")


def _hashes(store: FolderFiles) -> dict[str, str]:
    hashes = {}
    for name, found in hash_files(store, store.names).items():
        if isinstance(found, BadEvidence):
            raise CannotProceed(f"{name} {found.cause}.", "Seal the folder when nothing writes to it.")
        hashes[name] = found
    return hashes


def _to_withhold(names: Collection[str], contents: Contents, choices: Choices, run: Run | None) -> list[str]:
    chosen: set[str] = set()
    for glob in choices.withhold:
        require_match("--withhold", glob, [*names, *contents.left_out])
        chosen |= {name for name in names if matches(name, glob)}
    if run:
        records = sorted(chosen - run.attachments - set(run.strays))
        needed = (Problem("withheld-record", name, "is a record that a score rests on") for name in records)
        _refuse(CannotProceed, "Only attachments can be withheld", needed, "Narrow the glob.")
    if len(chosen) == len(names):
        raise CannotProceed("--withhold matches every file, so there is nothing to seal.", "Narrow the glob.")
    return sorted(chosen)
