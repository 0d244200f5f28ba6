"""A collection is a folder. Bundles, findings and timestamps lie anywhere in it, known by their content.

Finding them decides nothing: each is checked when it is opened, and a key in it gives a name, never trust.
"""

import base64
import dataclasses
import json
import os
import re
import zipfile
import zlib
from collections.abc import Collection as Several
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from benchseal.bag.layout import LANDMARKS, PAYLOAD, SIGNATURES
from benchseal.console import say
from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.files import is_litter
from benchseal.format.limits import MAX_TAG_BYTES
from benchseal.format.records import MAX_RECORD_BYTES
from benchseal.format.run_folder import RUN
from benchseal.format.text import one_line
from benchseal.signing.envelope import read_attestation
from benchseal.signing.keys import KeySource, public_key_files, trusted_fingerprints
from benchseal.signing.statements import SEAL_TYPE, Seal, Signer, read_seal
from benchseal.verifier.checks import bag_folder, is_bag
from benchseal.verifier.results import Verification

KEYS = "keys"

_PAGE_PARTS = (".html", ".css", ".js", ".svg", ".png", ".csv", ".md")
"""A built site has thousands of these, so they are not opened."""
_SIGNATURE = re.compile(rf"(?:(?!{PAYLOAD}|__MACOSX/)[^/]+/)*{SIGNATURES}[^/.][^/]*")
_TIMESTAMP_OID = bytes.fromhex("060b2a864886f70d0109100104")
_UNREADABLE_ZIP = (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError, ValueError, EOFError)


@dataclass
class Collection:
    """All that some paths hold."""

    bundles: list[Path] = field(default_factory=list)
    """Those that were named, also run folders, and those that were found, in the order of the paths."""
    found: set[Path] = field(default_factory=set)
    """Which of them were found in a folder."""
    findings: list[Path] = field(default_factory=list)
    timestamps: list[Path] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """Of signers, by fingerprint."""
    folders: list[Path] = field(default_factory=list)
    """The paths that were searched."""


def is_collection(path: Path) -> bool:
    """Say whether a path is a folder that is neither a bundle nor a run folder."""
    return path.is_dir() and not os.path.lexists(path / RUN) and bag_folder(path) is None


def gather(
    paths: Iterable[Path],
    keys: Iterable[KeySource] = (),
    *,
    every_copy: bool = False,
    without: Path | None = None,
) -> Collection:
    """Search each path that is a collection, except inside the folder `without`. Keep any other as it is.

    Of several copies of a bundle, the one with the most signatures by `keys` is kept, and then by anyone.
    """
    gathered = Collection()
    for path in paths:
        if is_collection(path):
            gathered.folders.append(path)
            _search(path, gathered, without.resolve() if without else None)
        else:
            gathered.bundles.append(path)
    if gathered.found and not every_copy:
        gathered.bundles = _best_copies(gathered, trusted_fingerprints(keys))
    return gathered


def require_bundles(gathered: Collection) -> None:
    if not gathered.bundles:
        folders = ", ".join(map(str, gathered.folders))
        raise CannotProceed(
            f"{folders} is neither a bundle nor a run folder, and holds no bundle.",
            "Give a bundle's zip or folder, a run folder, or a folder with bundles in it.",
        )


def stated_manifests(bundles: Iterable[Path]) -> set[str]:
    """Give the manifest's hash of each bundle, as its signatures state it."""
    return {seal.manifest_sha256 for bundle in bundles for seal in _seals(bundle)}


def named(verification: Verification, names: Mapping[str, str]) -> Verification:
    """Give the signers of a bundle and of its findings their names."""

    def with_name(signer: Signer) -> Signer:
        return replace(signer, name=names.get(signer.fingerprint))

    if verification.bag is None:
        return verification
    bag = dataclasses.replace(verification.bag, signers=tuple(map(with_name, verification.signers)))
    findings = tuple(replace(finding, signer=with_name(finding.signer)) for finding in verification.findings)
    return dataclasses.replace(verification, bag=bag, findings=findings)


def names_in(folder: Path) -> dict[str, str]:
    """Read a folder of keys, in which `NAME.pub` names each key that it holds."""
    files = reversed(public_key_files(folder))
    return {
        fingerprint: one_line(file.stem) for file in files for fingerprint in trusted_fingerprints([file])
    }


def _search(folder: Path, gathered: Collection, without: Path | None) -> None:
    """Hidden files, such as git's, are passed over. A link to a folder is followed only if it is a bundle."""
    if folder.resolve() == without:
        return
    if folder.name == KEYS:
        gathered.names = names_in(folder) | gathered.names
    before, unsealed = len(gathered.bundles), []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or is_litter(path.name) or path.suffix in _PAGE_PARTS:
            continue
        if is_bag(path) if path.is_dir() else _is_bundle_zip(path):
            gathered.bundles.append(path)
            gathered.found.add(path)
        elif os.path.lexists(path / RUN):
            unsealed.append(path)
        elif path.is_dir() and not path.is_symlink():
            _search(path, gathered, without)
        elif _is_finding(path):
            gathered.findings.append(path)
        elif _TIMESTAMP_OID in _start(path)[:200]:
            gathered.timestamps.append(path)
    # `all` keeps a run's folder beside its bundle.
    if len(gathered.bundles) == before:
        for path in unsealed:
            say(one_line(f"Warning: {path} is left out, since it is not sealed. Name it to include it."))


def _start(path: Path, size: int = 4096) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(size)


def _is_bundle_zip(path: Path) -> bool:
    """A `.zip` that cannot be opened counts, so that a damaged bundle is reported and not passed over."""
    if path.suffix.lower() != ".zip" and not _start(path).startswith(b"PK\x03\x04"):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.rpartition("/")[2] in LANDMARKS for name in archive.namelist())
    except _UNREADABLE_ZIP:
        return path.suffix.lower() == ".zip"


def _is_finding(path: Path) -> bool:
    """A damaged one counts, for the same reason. What another tool signed, and a loose seal, do not."""
    start = _start(path).removeprefix(b"\xef\xbb\xbf").lstrip()
    if not (start.startswith(b"{") and b'"dsseEnvelope"' in start):
        return False
    try:
        payload = json.loads(_start(path, MAX_RECORD_BYTES))["dsseEnvelope"]["payload"]
        statement_type = json.loads(base64.b64decode(payload + "==", altchars=b"-_"))["predicateType"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return True
    return str(statement_type).startswith("urn:benchseal:") and statement_type != SEAL_TYPE


def _signature_files(bundle: Path) -> Iterator[bytes]:
    if bundle.is_dir():
        yield from (
            _start(file, MAX_TAG_BYTES)
            for file in ((bag_folder(bundle) or bundle) / SIGNATURES).glob("[!.]*")
        )
        return
    with zipfile.ZipFile(bundle) as archive:
        for name in archive.namelist():
            if _SIGNATURE.fullmatch(name):
                with archive.open(name) as file:
                    yield file.read(MAX_TAG_BYTES)


def _seals(bundle: Path) -> list[Seal]:
    """Read a bundle's signatures and nothing else. A damaged bundle has none, and so is nobody's copy."""
    try:
        return [read_seal(read_attestation(data)) for data in _signature_files(bundle) if data]
    except (BenchsealError, *_UNREADABLE_ZIP):
        return []


def _best_copies(gathered: Collection, trusted: Several[str]) -> list[Path]:
    best: dict[str | Path, tuple[tuple[int, int], Path]] = {}
    for bundle in gathered.bundles:
        seals = _seals(bundle)
        identity = seals[0].manifest_sha256 if seals else bundle
        worth = (sum(seal.signer in trusted for seal in seals), len(seals))
        if identity not in best or worth > best[identity][0]:
            best[identity] = (worth, bundle)
    return [bundle for _, bundle in best.values()]
