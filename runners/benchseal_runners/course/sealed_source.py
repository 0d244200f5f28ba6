"""A course's source as one archive: which files it holds, and how a reader unpacks it."""

import io
import os
import tarfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchseal.bag.names import name_problems
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.text import some
from benchseal.protocols.course import SealedSource
from benchseal.sealing.contents import is_secret_store
from benchseal.secrets.scanner import Scanner
from benchseal_runners.course.checkout import source_files
from benchseal_runners.course.declaration import Course
from benchseal_runners.course.hashes import content_sha256

MAX_BYTES = 100 * 2**20
MAX_FILES = 20_000

LOCKS = ("uv.lock", "pylock.toml", "requirements.lock")
"""Those that uv can install from, the first preferred."""
_REQUIREMENTS = (*LOCKS, "pyproject.toml", "requirements.txt", "poetry.lock", "environment.yml")


@dataclass(frozen=True)
class Archive:
    record: SealedSource
    data: bytes
    left_out: tuple[str, ...]
    """Links that lead out of the source, and files of the source hash that git ignores."""


def _requirements(root: Path) -> list[Path]:
    """Find the nearest lock or requirements, from the course's folder up to the top of its repository."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    for folder in (root, *root.parents):
        present = [folder / name for name in _REQUIREMENTS if (folder / name).is_file()]
        if present or folder == top:
            return present
    return []


def find_lock(root: Path) -> Path | None:
    return next((path for path in _requirements(root) if path.name in LOCKS), None)


def _choose(course: Course) -> tuple[set[Path], list[Path]]:
    root = course.root
    files = source_files(course)
    hashed = {Path(os.path.normpath(root / name)) for name in course.files}
    files |= {course.file, *_requirements(root), *(path for path in hashed if not path.is_relative_to(root))}
    targets = {path.resolve() for path in files if not path.is_symlink()} | {
        path.resolve() for path in hashed
    }
    strays = {path for path in files if path.resolve() not in targets}
    return files - strays, sorted(strays | (hashed - files))


def base_of(course_file: Path, record: SealedSource) -> Path:
    """Give the folder of a checkout from which the archive's paths start."""
    return Path(os.path.normpath(course_file.parent / ("../" * record.course_file.count("/"))))


def sealed_paths(course_file: Path, record: SealedSource) -> dict[Path, str]:
    """Give the hash of each sealed file, by its place in the checkout that has this course file."""
    base = base_of(course_file, record)
    return {base / name: sha256 for name, sha256 in record.files.items()}


def pack(course: Course, recorded: SealedSource | None) -> Archive:
    """Pack a course's source. A run that is resumed packs the files that it `recorded`."""
    left_out: list[Path] = []
    if recorded:
        base = base_of(course.file, recorded)
        paths = set(sealed_paths(course.file, recorded))
    else:
        paths, left_out = _choose(course)
        base = Path(os.path.commonpath([path.parent for path in paths]))
    files = {path.relative_to(base).as_posix(): path for path in sorted(paths)}
    _check_limits(files)
    for problem in name_problems(files):
        raise CannotProceed(f"The source cannot be sealed: {problem}.", "Rename it, or let git ignore it.")

    buffer, hashes, scanner = io.BytesIO(), {}, Scanner()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, path in files.items():
            content = path.read_bytes()
            _refuse_secrets(scanner, name, content)
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(content), 0o755 if path.stat().st_mode & 0o100 else 0o644
            archive.addfile(member, io.BytesIO(content))
            hashes[name] = content_sha256(content)
    lock = find_lock(course.root)
    lock_name = lock.relative_to(base).as_posix() if lock and lock in paths else None
    if recorded:
        lock_name = recorded.lock
    record = SealedSource(course.file.relative_to(base).as_posix(), lock_name, hashes)
    return Archive(record, buffer.getvalue(), tuple(os.path.relpath(path, course.root) for path in left_out))


def _refuse_secrets(scanner: Scanner, name: str, content: bytes) -> None:
    """Stop now, since `seal` would stop after the training, and an input cannot be withheld."""
    if is_secret_store(name):
        raise CannotProceed(
            f"The source cannot be sealed: {name} is named like a store of secrets.", "Let git ignore it."
        )
    for hit in scanner.hits(content):
        line = content.count(b"\n", 0, hit.start) + 1
        raise CannotProceed(
            f"The source cannot be sealed: {name}, line {line}, holds {hit.rule.kind}.",
            "Take it out, or let git ignore the file.",
        )


def _check_limits(files: Mapping[str, Path]) -> None:
    sizes = {name: path.stat().st_size for name, path in files.items()}
    total = sum(sizes.values())
    if total > MAX_BYTES or len(files) > MAX_FILES:
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:3]
        raise CannotProceed(
            f"The source is {total / 2**20:,.0f} MiB in {len(files):,} files, and the limit is"
            f" {MAX_BYTES // 2**20} MiB in {MAX_FILES:,}. The largest are {some(largest)}.",
            "Put data and checkpoints into .gitignore.",
        )


def read_archive(data: bytes, record: SealedSource) -> dict[str, tuple[bytes, bool]]:
    """Give each file of a stranger's archive, and whether it is executable. It must hold what is listed."""
    _check_names(record)
    files: dict[str, tuple[bytes, bool]] = {}
    total = 0
    try:
        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
            for member in archive:
                total += member.size
                if member.name not in record.files or member.name in files:
                    raise BadEvidence(
                        f"The sealed source holds {member.name!r}, which its plan does not list."
                    )
                if (
                    member.type != tarfile.REGTYPE
                    or member.issparse()
                    or not 0 <= member.size <= total <= MAX_BYTES
                ):
                    raise BadEvidence(
                        f"{member.name!r} in the sealed source is no plain file within the limit."
                    )
                content = data[member.offset_data : member.offset_data + member.size]
                files[member.name] = content, bool(member.mode & 0o100)
    except (tarfile.TarError, ValueError, RecursionError) as error:
        raise BadEvidence(f"The sealed source is no tar archive: {error}.") from None
    for name, expected in record.files.items():
        if name not in files or content_sha256(files[name][0]) != expected:
            raise BadEvidence(f"{name} in the sealed source is not the file that its plan lists.")
    return files


def _check_names(record: SealedSource) -> None:
    names: Collection[str] = record.files
    if len(names) > MAX_FILES or any(len(name) > 1000 for name in names):
        raise BadEvidence("The sealed source has too many files, or too long a name.")
    for problem in name_problems(names):
        raise BadEvidence(f"The sealed source cannot be unpacked: {problem.place!r} {problem.message}.")
    for name in names:
        # Git runs programs that a repository's own settings name.
        if ".git" in name.lower().split("/") or any(len(part.encode()) > 255 for part in name.split("/")):
            raise BadEvidence(f"The sealed source cannot be unpacked: it holds {name!r}.")
    if not {record.course_file, record.lock or record.course_file} <= set(names):
        raise BadEvidence("The sealed source lacks its course file or its lock.")
