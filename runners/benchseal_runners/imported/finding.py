"""Recognise the format of what the user names, and gather the files of one evaluation or of each."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from benchseal.errors import BadEvidence, CannotProceed
from benchseal.format.files import CHUNK, is_litter
from benchseal.format.limits import MAX_UNPACKED_BYTES
from benchseal.protocols.imported.format import FileKind, alone
from benchseal.protocols.imported.formats import FORMATS
from benchseal.protocols.imported.originals import JsonStream, check_count, open_text

_HARNESSES = ", ".join(format.title for name, format in FORMATS.items() if name != "table")
_KNOWN = (
    f"benchseal reads the results of {_HARNESSES}, and your own CSV or JSON Lines with an id and scores. "
    "`benchseal seal` takes any files, unchecked."
)
_WORKBOOKS = (".xlsx", ".xls", ".ods", ".numbers")
_MAY_HOLD_RESULTS = (
    ".json",
    ".jsonl",
    ".ndjson",
    ".csv",
    ".tsv",
    ".txt",
    ".yml",
    ".yaml",
    ".parquet",
    *_WORKBOOKS,
)
_LOOKED_INTO = (".json", ".txt", ".yml", ".yaml", ".md", ".log", ".out", "")
_NEVER_RESULTS = {".git", ".venv", "node_modules", "__MACOSX"}
_UNSEALABLE = re.compile(r"[%\\\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]|\s(?=/|\Z)")
_KINDS = [
    (name, kind, re.compile(rf"/(?:{kind.path})\Z", re.IGNORECASE))
    for name, format in FORMATS.items()
    for kind in format.files
]


@dataclass(frozen=True)
class DiskFiles:
    """Files anywhere on disk, under the names that they get in the run."""

    names: dict[str, Path]

    def size(self, name: str) -> int:
        return self.names[name].stat().st_size

    def chunks(self, name: str) -> Iterator[bytes]:
        """No file is open between two chunks, since a reader that refuses one never asks for the next."""
        for offset in count(0, CHUNK):
            with self.names[name].open("rb") as file:
                file.seek(offset)
                chunk = file.read(CHUNK)
            if not chunk:
                return
            yield chunk


class File(NamedTuple):
    format: str
    kind: FileKind
    name: str
    """In the run."""
    path: Path

    @property
    def root(self) -> Path:
        """The folder in which its name starts."""
        return self.path.parents[self.name.count("/")]

    @property
    def sample_folder(self) -> Path | None:
        """The folder of the one exercise, instance or trial that this file is about."""
        if "/" not in self.name:
            return None
        ends = (end for end in FORMATS[self.format].for_display if self.name.endswith(f"/{end}"))
        return self.path.parents[next(ends, "").count("/")]


class Evaluation(NamedTuple):
    format: str
    files: DiskFiles


@dataclass(frozen=True)
class Search:
    files: list[File]
    not_read: list[Path]
    """What lies in the folders and may state a number, but is not imported."""

    def one_evaluation(self) -> Evaluation:
        examples = {file.format: file.path for file in reversed(self.files)}
        if len(examples) > 1:
            listed = " and ".join(f"{path} ({format})" for format, path in examples.items())
            raise CannotProceed(
                f"These are of different formats: {listed}.",
                "Import each as a run of its own, or all of them with --into COLLECTION.",
            )
        return evaluation_of(self.files)

    def groups(self) -> list[list[File]]:
        """The files of each evaluation: a results file with those that it brings, or a folder of records."""
        by_path = {file.path: file for file in self.files}
        groups: dict[Path, list[File]] = {}
        heads = defaultdict(list)
        taken: set[Path] = set()
        for file in self.files:
            if "/" in file.name or file.kind.is_beside or file.path in taken:
                continue
            brought = (by_path[path] for path in _brought(file) if path in by_path and path != file.path)
            groups[file.path] = [file, *(other for other in brought if other.format == file.format)]
            taken.update(other.path for other in groups[file.path])
            heads[file.format, file.path.parent].append(file.path)
        for file in self.files:
            if file.path not in taken:
                root = file.root
                # Records that were moved, or sorted into folders, belong to a lone results file just above.
                above = (heads[file.format, folder] for folder in (root, root.parent))
                head = next((paths[0] for paths in above if len(paths) == 1), root)
                groups.setdefault(head, []).append(file)
        return [group for group in groups.values() if not all(file.kind.is_beside for file in group)]


def search(paths: Sequence[Path], *, is_one: bool = True) -> Search:
    """Find one evaluation, or any number, in files and folders. A results file brings its samples along."""
    files: list[File] = []
    others: list[Path] = []
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    for path in given:
        if path.is_dir():
            walked = _walk(path)
            files += _in_folder(path, walked, is_one)
            others += (other for other in walked if other.suffix.lower() in _MAY_HOLD_RESULTS)
        elif path.is_file():
            files += _with_brought(_named_file(path))
        else:
            raise CannotProceed(f"{path} is not a file or a folder.")
    taken = {file.path: file for file in files}
    folders = {file.sample_folder for file in files} - set(given)
    not_read = [path for path in others if path not in taken and folders.isdisjoint(path.parents)]
    return Search(list(taken.values()), not_read)


def evaluation_of(files: Sequence[File]) -> Evaluation:
    names: dict[str, Path] = {}
    taken: dict[str, Path] = {}
    for file in files:
        name = _UNSEALABLE.sub("_", unicodedata.normalize("NFC", file.name))
        other = taken.setdefault(name.casefold(), file.path)
        if other is file.path:
            names[name] = file.path
        elif not other.samefile(file.path):
            raise CannotProceed(
                f"{other} and {file.path} have the same name, so they are of two evaluations.",
                "Import each as a run of its own, or all of them with --into COLLECTION.",
            )
    if sum(path.stat().st_size for path in names.values()) > MAX_UNPACKED_BYTES:
        raise CannotProceed(f"These files hold more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB.")
    return Evaluation(files[0].format, DiskFiles(dict(sorted(names.items()))))


def _named_file(path: Path) -> File:
    if path.suffix.lower() in _WORKBOOKS:
        raise CannotProceed(f"{path} is a workbook.", 'Save the sheet as "CSV UTF-8", and import that.')
    if not path.stat().st_size:
        raise CannotProceed(f"{path} is empty.")
    file = _by_path(path) or _by_content(path)
    if file is None and path.suffix.lower() == ".json" and _holds_rows(path):
        return File("table", FileKind("", brings=alone), path.name, path)
    if file is None or file.kind.is_beside:
        raise CannotProceed(f"{path} is in no format that benchseal knows.", _KNOWN)
    return file


def _brought(file: File) -> list[Path]:
    patterns = file.kind.brings(file.path.name) if file.kind.brings else ()
    return [path for pattern in patterns for path in sorted(file.path.parent.glob(pattern)) if path.is_file()]


def _with_brought(file: File) -> list[File]:
    others = (_by_path(path) or _quietly(path) for path in _brought(file))
    return [file, *(other for other in others if other and other.format == file.format)]


def _walk(folder: Path) -> list[Path]:
    def fail(error: OSError) -> None:
        raise error

    files: list[Path] = []
    for root, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(set(folders) - _NEVER_RESULTS)
        files += (Path(root, name) for name in sorted(names) if not is_litter(name) and name[:2] != "._")
        check_count(len(files), str(folder))
    return [path for path in files if path.is_file()]


def _in_folder(folder: Path, paths: Iterable[Path], is_one: bool) -> list[File]:
    files = [file for path in paths if (file := _by_path(path) or _quietly(path))]
    # What an agent or an exercise wrote in a sample's folder is no result.
    folders = {file.sample_folder for file in files if not file.kind.is_beside} - {folder}
    files = [file for file in files if file.sample_folder or folders.isdisjoint(file.path.parents)]
    formats = {file.format for file in files if not file.kind.is_beside}
    if not formats:
        raise CannotProceed(f"{folder} holds no results in a format that benchseal knows.", _KNOWN)
    files = [file for file in files if file.format in formats]
    # Data sets and predictions lie beside a harness's results.
    roots = {folder if is_one else file.root for file in files if file.format != "table"}
    return [file for file in files if file.format != "table" or roots.isdisjoint(file.path.parents)]


def _candidates(path: Path) -> Iterator[File]:
    for format, kind, pattern in _KINDS:
        if match := pattern.search(path.as_posix()):
            yield File(format, kind, match["name"], path)


def _by_path(path: Path) -> File | None:
    return next((file for file in _candidates(path) if not file.kind.keys and not file.kind.text), None)


def _quietly(path: Path) -> File | None:
    """A file that the user did not name may be anything."""
    try:
        return _by_content(path) if path.suffix.lower() in _LOOKED_INTO else None
    except BadEvidence:
        return None


def _by_content(path: Path) -> File | None:
    with path.open("rb") as file:
        start = file.read(CHUNK)
    candidates = list(_candidates(path))
    is_object = re.match(rb"(\xef\xbb\xbf)?\s*\{", start) is not None
    keys = set()
    for key in _keys(path) if is_object else ():
        keys.add(key)
        for candidate in candidates:
            if key in candidate.kind.keys and keys.issuperset(candidate.kind.keys):
                return candidate
    return next((file for file in candidates if file.kind.text and re.search(file.kind.text, start)), None)


def _keys(path: Path) -> Iterator[str]:
    """The keys of a JSON object, each followed by those of its value as `OUTER.INNER`."""
    with open_text(DiskFiles({str(path): path}), str(path)) as text:
        stream = JsonStream(text, str(path))
        for key in stream.members():
            yield key
            if stream.peek() != "{":
                stream.skip(levels=3)
                continue
            for inner in stream.members():
                yield f"{key}.{inner}"
                stream.skip(levels=2)


def _holds_rows(path: Path) -> bool:
    """Whether a JSON file is an array, or is really JSON Lines."""
    with open_text(DiskFiles({str(path): path}), str(path)) as text:
        stream = JsonStream(text, str(path))
        if stream.peek() == "[":
            return True
        stream.skip(levels=3)
        return stream.peek() == "{"
