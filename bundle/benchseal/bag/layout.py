"""The files of a bag, and the text of its manifests."""

import re
from collections.abc import Mapping

from benchseal.errors import BadEvidence
from benchseal.format.limits import check_entries

PAYLOAD = "data/"
SIGNATURES = "signatures/"
DECLARATION = "bagit.txt"
INFO = "bag-info.txt"
MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
WITHHELD = "withheld-sha256.txt"
INSTRUCTIONS = "VERIFY.md"
GIT_ATTRIBUTES = ".gitattributes"

REQUIRED_TAGS = (DECLARATION, INFO, MANIFEST)
OPTIONAL_TAGS = (WITHHELD, INSTRUCTIONS, GIT_ATTRIBUTES)
LANDMARKS = (DECLARATION, MANIFEST, TAG_MANIFEST)
"""A folder with any of these is a bag, however damaged."""

DECLARATION_TEXT = b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n"

_LINE = re.compile(r"^([0-9a-f]{64})  ([^\r\n]+)\r?\n", re.MULTILINE)


def oxum_line(sizes: Mapping[str, int]) -> bytes:
    """Give BagIt's `Payload-Oxum` line, which counts the payload's bytes and files."""
    return f"Payload-Oxum: {sum(sizes.values())}.{len(sizes)}".encode()


def manifest_text(hashes: Mapping[str, str], prefix: str = "") -> bytes:
    """Write hashes in the form of `sha256sum`, sorted by name."""
    return "".join(f"{hashes[name]}  {prefix}{name}\n" for name in sorted(hashes)).encode()


def parse_manifest(data: bytes) -> dict[str, str]:
    """Parse a manifest into the hash of each name.

    Only the form that `sha256sum` and BagIt read alike is accepted.
    """
    lines = data.count(b"\n")
    check_entries(lines)
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise BadEvidence("is not UTF-8 text") from None
    pairs = _LINE.findall(text)
    if len(pairs) < lines or text[-1:] not in ("", "\n"):
        numbered = enumerate(text.split("\n"), 1)
        number = next((number for number, line in numbered if not _LINE.match(f"{line}\n")), lines + 1)
        raise BadEvidence(
            f"line {min(number, lines + 1)} is not a SHA-256, two spaces, a name and a line end"
        )
    hashes = {name: sha256 for sha256, name in pairs}
    if len(hashes) < len(pairs):
        raise BadEvidence("lists a file twice")
    return hashes
