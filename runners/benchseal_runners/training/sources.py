"""The hash of a lesson's code."""

from pathlib import Path

from benchseal.format.records import sha256


def code_sha256(path: Path) -> str:
    """Hash a source file. Git may check a file out with either line end, and the code is the same."""
    return sha256(path.read_bytes().replace(b"\r\n", b"\n"))
