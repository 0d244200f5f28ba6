"""Write a bag, as a zip or as a folder. The same files and key give the same bytes."""

import os
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchseal.bag import layout
from benchseal.bag.signed_files import SignedFiles
from benchseal.format.atomic import drafted
from benchseal.format.limits import expands_too_far
from benchseal.format.records import sha256
from benchseal.signing.envelope import SUFFIX
from benchseal.signing.keys import PrivateKey, fingerprint
from benchseal.signing.statements import BundleKind, sign_seal

_SAMPLE = 2**16


@dataclass(frozen=True)
class Member:
    """A file on its way into a bag."""

    sha256: str
    size: int
    chunks: Callable[[], Iterator[bytes]]


def member(data: bytes) -> Member:
    return Member(sha256(data), len(data), lambda: iter((data,)))


def members(files: SignedFiles) -> dict[str, Member]:
    return {
        name: Member(files.sha256(name), files.size(name), partial(files.chunks, name))
        for name in files.names
    }


def assemble(
    payload: Mapping[str, Member], withheld: Mapping[str, str], kind: BundleKind, key: PrivateKey
) -> dict[str, Member]:
    """Build every file of the bag, by path.

    No file holds a date, and only the signature depends on the key.
    """
    oxum = layout.oxum_line({name: file.size for name, file in payload.items()})
    texts = {
        layout.DECLARATION: layout.DECLARATION_TEXT,
        layout.INFO: b"Bag-Software-Agent: benchseal\n%s\n" % oxum,
        layout.MANIFEST: layout.manifest_text(_hashes(payload), layout.PAYLOAD),
        layout.INSTRUCTIONS: Path(__file__).with_name(layout.INSTRUCTIONS).read_bytes(),
        layout.GIT_ATTRIBUTES: b"* -text\n",
    }
    if withheld:
        texts[layout.WITHHELD] = layout.manifest_text(withheld, layout.PAYLOAD)
    bag = {name: member(text) for name, text in texts.items()}
    bag[layout.TAG_MANIFEST] = member(layout.manifest_text(_hashes(bag)))
    return signed(bag | {layout.PAYLOAD + name: file for name, file in payload.items()}, kind, key)


def signed(bag: Mapping[str, Member], kind: BundleKind, key: PrivateKey) -> dict[str, Member]:
    """Give the bag with a signature by this key, beside any that it has."""
    signature = sign_seal(key, kind, bag[layout.TAG_MANIFEST].sha256, bag[layout.MANIFEST].sha256)
    # A fingerprint can hold a slash, so the file is named after its hash.
    stem = layout.SIGNATURES + sha256(fingerprint(key).encode())[:16]
    # Another signer's file can have any name, this one too.
    while stem + SUFFIX in bag:
        stem += "-2"
    return {**bag, stem + SUFFIX: member(signature)}


def _hashes(files: Mapping[str, Member]) -> dict[str, str]:
    return {name: file.sha256 for name, file in files.items()}


@contextmanager
def staged(bag: Mapping[str, Member], target: Path) -> Iterator[Path]:
    """Write the bag beside `target`, and move it there if the block ends well. A `.zip` name gives a zip."""
    with drafted(target) as draft:
        if target.suffix.lower() == ".zip":
            _write_zip(bag, draft, compress=True)
            if expands_too_far(draft.stat().st_size, sum(file.size for file in bag.values())):
                _write_zip(bag, draft, compress=False)
        else:
            _write_folder(bag, draft)
        yield draft


def _write_folder(bag: Mapping[str, Member], folder: Path) -> None:
    (folder / layout.PAYLOAD).mkdir(parents=True)
    for name, file in bag.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("xb") as copy:
            copy.writelines(file.chunks())


def _write_zip(bag: Mapping[str, Member], path: Path, *, compress: bool) -> None:
    # Not the zip's own name, which would make the bytes depend on it.
    top = f"bundle-{bag[layout.MANIFEST].sha256[:12]}"
    with path.open("wb") as output:
        with zipfile.ZipFile(output, "w") as archive:
            for name in sorted(bag):
                entry = zipfile.ZipInfo(f"{top}/{name}", (1980, 1, 2, 0, 0, 0))
                entry.create_system = 3
                entry.external_attr = (stat.S_IFREG | 0o644) << 16
                entry.file_size = bag[name].size
                chunks = bag[name].chunks()
                first = next(chunks, b"")
                if compress and (entry.file_size < _SAMPLE or _compresses(first[:_SAMPLE])):
                    entry.compress_type = zipfile.ZIP_DEFLATED
                with archive.open(entry, "w") as copy:
                    copy.write(first)
                    copy.writelines(chunks)
        output.flush()
        os.fsync(output.fileno())


def _compresses(sample: bytes) -> bool:
    """Deflating a checkpoint or an image costs every reader time, and saves next to nothing."""
    return len(zlib.compress(sample, 1)) < 0.9 * len(sample)
