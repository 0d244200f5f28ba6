"""Read a bag's signatures and manifests, and note each problem. `verifier/checks.py` sets the order."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from benchseal.bag import layout
from benchseal.bag.layout import INFO, MANIFEST, PAYLOAD, SIGNATURES, TAG_MANIFEST
from benchseal.bag.signed_files import SignedFiles
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.files import Store
from benchseal.format.limits import MAX_LISTING_BYTES, MAX_SIGNERS, MAX_TAG_BYTES, FatalProblem
from benchseal.format.records import Problem, sha256
from benchseal.signing.envelope import SUFFIX, read_attestation
from benchseal.signing.statements import Seal, Signer, read_seal


@dataclass(frozen=True)
class Bag:
    seal: Seal | None
    signers: tuple[Signer, ...]
    payload: SignedFiles
    whole: SignedFiles
    """All that was sealed, by its path in the bag: tag files, signatures and payload."""
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]
    listed: bool
    """Whether the manifests could be read, so that `payload` means something."""


class BagReader:
    """Each method reads one part of a bag. None means that it cannot be read, and `problems` says why."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []
        self.signature_hashes: dict[str, str] = {}
        self._tags: Mapping[str, str] = {}

    def report(self, code: str, place: str, message: str) -> None:
        self.problems.append(Problem(code, place, message))

    def read(self, name: str, limit: int, expected: str | None = None) -> bytes | None:
        """Read a file, and check its size and its hash.

        What is parsed is what is hashed, so a file that changes between two reads gains nothing.
        """
        if name not in self.store.names:
            if name not in self.store.irregular:
                self.report("missing", name, "is missing")
        elif self.store.names[name] > limit:
            self.report("limit", name, f"is larger than the limit of {limit // 2**20} MiB")
        else:
            try:
                data = b"".join(self.store.chunks(name))
            except BadEvidence as error:
                self.report("changed", name, error.cause)
                return None
            if expected not in (None, sha256(data)):
                self.report("changed", name, "was changed: it does not have the hash that was signed")
            return data
        return None

    def signatures(self, trusted: Collection[str]) -> tuple[Seal | None, tuple[Signer, ...]]:
        """Check every signature, and return the seal with its signers."""
        seals = self._seals()
        # Anyone can add a signature, so a trusted signer's word decides what the bag should hold.
        seal = min(seals.values(), key=lambda seal: seal.signer not in trusted, default=None)
        if seal is None:
            return None, ()
        signers = {}
        for name, other in seals.items():
            if other.signer in signers:
                self.report("added", name, f"was added: it is a second signature of {other.signer}")
            elif other != Seal(other.signer, seal.kind, seal.tag_manifest_sha256, seal.manifest_sha256):
                self.report(
                    "signature", name, f"seals something else than the signature of {seal.signer} does"
                )
            else:
                signers[other.signer] = Signer(other.signer, other.signer in trusted)
        if trusted and seal.signer not in trusted:
            cause = (
                f"another signer: sealed by {', '.join(signers)}, but you trust {', '.join(sorted(trusted))}"
            )
            self.report("signer", SIGNATURES, cause)
        return seal, tuple(signers.values())

    def _seals(self) -> dict[str, Seal]:
        inside = (name for name in self.store.names if name.startswith(SIGNATURES))
        names = sorted(name for name in inside if name.endswith(SUFFIX) and name.count("/") == 1)
        if len(names) > MAX_SIGNERS:
            raise FatalProblem("limit", f"holds more than the limit of {MAX_SIGNERS} signatures")
        if not names:
            self.report("unsigned", SIGNATURES, "holds no signature, so anyone could have made this bag")
        seals = {}
        newer = {}
        for name in names:
            data = self.read(name, MAX_TAG_BYTES)
            self.signature_hashes[name] = sha256(data or b"")
            if data is None:
                continue
            try:
                attestation = read_attestation(data)
                seals[name] = read_seal(attestation)
            except BadEvidence as error:
                self.report("signature", name, error.cause)
            except CannotProceed as error:
                newer[name] = error
            else:
                if attestation.hints - {attestation.signer}:
                    cause = f"is labelled with another key than {attestation.signer}, which signed it"
                    self.warnings.append(Problem("hint", name, cause))
        for name, unknown in newer.items():
            if not seals:
                raise unknown
            self.report("signature", name, "is of another format version than the seal beside it")
        return seals

    def _listing(self, name: str, expected: str | None) -> dict[str, str] | None:
        data = self.read(name, MAX_LISTING_BYTES, expected)
        try:
            return None if data is None else layout.parse_manifest(data)
        except BadEvidence as error:
            self.report(error.code if isinstance(error, FatalProblem) else "malformed", name, error.cause)
            return None

    def tag_manifest(self, seal: Seal | None) -> dict[str, str] | None:
        """Read the tag manifest, and check it against the seal."""
        tags = self._listing(TAG_MANIFEST, seal.tag_manifest_sha256 if seal else None)
        if tags is None:
            return None
        for name in layout.REQUIRED_TAGS:
            if name not in tags:
                self.report("malformed", TAG_MANIFEST, f"does not list {name}")
        for name in sorted(tags.keys() - {*layout.REQUIRED_TAGS, *layout.OPTIONAL_TAGS}):
            self.report("malformed", TAG_MANIFEST, f"lists {name}, which is no part of this format")
            del tags[name]
        if seal and tags.get(MANIFEST, seal.manifest_sha256) != seal.manifest_sha256:
            self.report("malformed", TAG_MANIFEST, f"gives {MANIFEST} another hash than the signature does")
        self._tags = tags
        return tags

    def payload_listing(self, name: str) -> dict[str, str] | None:
        """Read a manifest of payload files, and report any path outside `data/`."""
        hashes = self._listing(name, self._tags.get(name))
        if hashes is None:
            return None
        for path in [path for path in hashes if not path.startswith(PAYLOAD)]:
            self.report("escape", name, f"lists {path}, which is outside {PAYLOAD}")
            del hashes[path]
        return hashes

    def declarations(self, payload: Collection[str]) -> None:
        """Check `bagit.txt` and `bag-info.txt`, as BagIt tools will."""
        declaration, info = (
            self.read(name, MAX_TAG_BYTES, self._tags[name]) for name in (layout.DECLARATION, INFO)
        )
        if declaration not in (None, layout.DECLARATION_TEXT):
            self.report(
                "malformed", layout.DECLARATION, "is not the two lines that declare BagIt 1.0 in UTF-8"
            )
        oxum = layout.oxum_line({name: self.store.names[name] for name in payload})
        if info is not None and oxum not in info.splitlines():
            self.report("malformed", INFO, f"lacks the line {oxum.decode()!r}")
