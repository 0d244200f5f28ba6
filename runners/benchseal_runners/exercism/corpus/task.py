"""One task, read whole into memory, so that what runs is what was hashed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import digest, sha256
from benchseal.protocols.shared.corpus import language_of

CONFIG = ".meta/config.json"
MAX_BYTES = 32 * 2**20
MAX_FILES = 2000

_INSTRUCTIONS = ".docs/instructions.md"
_DOCS = (".docs/introduction.md", _INSTRUCTIONS, ".docs/instructions.append.md")
_HIDDEN = (".meta/", ".docs/", ".approaches/", ".articles/")
"""The last two discuss whole solutions."""
_NEVER_OFFERED = ("CMakeLists.txt", "Cargo.toml")
_LITTER = {".DS_Store", "Thumbs.db", ".git", ".gradle", ".pytest_cache", "__pycache__", "node_modules"}
_BUILD_FOLDERS = {"build", "target"}


class _Files(msgspec.Struct):
    solution: list[str]
    test: list[str]
    example: list[str] = []


class _Config(msgspec.Struct):
    files: _Files


@dataclass(frozen=True)
class Task:
    id: str
    sha256: str
    files: Mapping[str, bytes] = field(repr=False)
    """Every file, by its path in the task's folder."""
    solution: tuple[str, ...]
    """The files that a model is offered, sorted."""
    tests: tuple[str, ...]
    examples: tuple[str, ...]
    instructions: str = field(repr=False)
    """The introduction, the instructions and their appendix, with nothing between them."""

    @property
    def language(self) -> str:
        return language_of(self.id)

    @property
    def name(self) -> str:
        return self.id.partition("/")[2]

    @property
    def visible(self) -> dict[str, bytes]:
        """The files that code under test may see."""
        return {
            path: data
            for path, data in self.files.items()
            if not path.startswith(_HIDDEN) and path not in self.examples
        }


def read_files(folder: Path) -> dict[str, bytes]:
    """Read a task's files, without what editors and builds leave behind.

    Links are refused, since one could lead to any file of the user's.
    """
    found: dict[str, bytes] = {}
    size = 0
    for parent, folders, names in os.walk(folder):
        unwanted = _LITTER | _BUILD_FOLDERS if Path(parent) == folder else _LITTER
        folders[:] = set(folders) - unwanted
        for path in (Path(parent, name) for name in (*folders, *set(names) - _LITTER)):
            name = path.relative_to(folder).as_posix()
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                raise CannotProceed(f"{path} is a link or a special file.", "Put a plain copy in its place.")
            if not name.isprintable():
                raise CannotProceed(f"{str(path)!a} has a name that is not plain UTF-8.", "Rename it.")
            if path.is_file():
                size += path.stat().st_size
                if size > MAX_BYTES or len(found) == MAX_FILES:
                    raise CannotProceed(
                        f"{path} takes its task past {MAX_BYTES // 2**20} MiB or {MAX_FILES} files."
                    )
                found[name] = path.read_bytes()
    return dict(sorted(found.items()))


def content_sha256(files: Mapping[str, bytes]) -> str:
    return digest({path: sha256(data) for path, data in files.items()})


def read_task(identifier: str, folder: Path, files: Mapping[str, bytes]) -> Task:
    def text(path: str) -> str:
        if path not in files:
            raise CannotProceed(f"{folder / path} is missing.", "Every task needs that file.")
        try:
            return files[path].decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            raise CannotProceed(f"{folder / path} is not UTF-8 text.", "Save it as UTF-8.") from None

    def listed(key: str, paths: list[str]) -> tuple[str, ...]:
        tidy = tuple(dict.fromkeys(str(PurePosixPath(path.replace("\\", "/"))) for path in paths))
        if absent := [path for path in tidy if path not in files]:
            raise CannotProceed(f"{folder / CONFIG} lists {absent[0]!r} in files.{key}; the task lacks it.")
        return tidy

    try:
        config = msgspec.json.decode(text(CONFIG), type=_Config).files
    except (msgspec.DecodeError, RecursionError) as error:
        raise CannotProceed(
            f"{folder / CONFIG} is not a task's configuration: {error}.",
            'It should be like {"files": {"solution": [...], "test": [...], "example": [...]}}.',
        ) from None
    tests, examples = listed("test", config.test), listed("example", config.example)
    solution = sorted(
        path
        for path in listed("solution", config.solution)
        if path not in (*tests, *examples, *_NEVER_OFFERED) and not path.startswith(_HIDDEN)
    )
    for key, paths in (("solution", solution), ("test", tests), ("example", examples)):
        if not paths:
            raise CannotProceed(f"{folder / CONFIG} lists no usable file in files.{key}.")
    if hidden := [path for path in tests if path.startswith(_HIDDEN) or path in examples]:
        raise CannotProceed(f"{folder / CONFIG} lists {hidden[0]!r} as a test, but it is hidden from tests.")
    for path in (*solution, *examples):
        text(path)
    instructions = "".join(text(path) for path in _DOCS if path in files or path == _INSTRUCTIONS)
    return Task(identifier, content_sha256(files), files, tuple(solution), tests, examples, instructions)
