"""Find a corpus's tasks, hash them, and select among them."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import digest
from benchseal.protocols.shared.corpus import CorpusKind, CorpusRecord, language_of, pinned_tasks
from benchseal_runners.exercism.corpus.sources import PINNED, SAMPLES, SAMPLES_FOLDER, fetch, local_folder
from benchseal_runners.exercism.corpus.task import Task, content_sha256, read_files, read_task
from benchseal_runners.host.user_files import read_text

_PRACTICE = "exercises/practice"


@dataclass(frozen=True)
class Corpus:
    folders: Mapping[str, Path]
    hashes: Mapping[str, str]
    """Of every task, by id, sorted."""

    @property
    def kind(self) -> CorpusKind:
        if self.hashes == pinned_tasks():
            return "pinned"
        return "samples" if self.hashes.items() <= _sample_hashes().items() else "own"

    def task(self, identifier: str) -> Task:
        folder = self.folders[identifier]
        task = read_task(identifier, folder, read_files(folder))
        if task.sha256 != self.hashes[identifier]:
            raise CannotProceed(f"{folder} changed while benchseal read it.", "Try again.")
        return task

    def select(
        self, languages: Sequence[str] | None = None, tasks: Sequence[str] | None = None
    ) -> dict[str, Task]:
        """Only the selected tasks need to be well formed."""
        return {task: self.task(task) for task in select_ids(self.hashes, languages, tasks)}

    def record(self, selected: Iterable[str]) -> CorpusRecord:
        tasks = {task: self.hashes[task] for task in sorted(selected)}
        return CorpusRecord(self.kind, digest(self.hashes), len(self.hashes), tasks)


def select_ids(
    ids: Collection[str], languages: Sequence[str] | None, tasks: Sequence[str] | None
) -> list[str]:
    """List the tasks that both lists select, in the corpus's order. None selects all."""
    _require_known("language", languages, {language_of(task) for task in ids})
    _require_known("task", tasks, ids)
    chosen = [
        task
        for task in ids
        if (languages is None or language_of(task) in languages) and (tasks is None or task in tasks)
    ]
    if not chosen:
        raise CannotProceed("No task is selected.", "A task must be in both lists, `languages` and `tasks`.")
    return chosen


def _require_known(what: str, wanted: Sequence[str] | None, known: Collection[str]) -> None:
    for name in wanted or ():
        if name not in known:
            near = [other for other in known if other.endswith(f"/{name}")]
            near = near or difflib.get_close_matches(name.lower(), known)
            hint = "Did you mean {}?" if near else "It has, for example, {}."
            raise CannotProceed(
                f"The corpus has no {what} {name!r}.", hint.format(", ".join(near or sorted(known)[:6]))
            )


def _task_folders(root: Path) -> dict[str, Path]:
    """A single track has no folder for its language, and names it in its own `config.json`."""
    tracks = {path.parents[1].name: path for path in root.glob(f"*/{_PRACTICE}")}
    if (root / _PRACTICE).is_dir():
        tracks = {_track_name(root): root / _PRACTICE}
    found = {
        f"{language}/{path.name}": path
        for language, practice in tracks.items()
        for path in practice.iterdir()
        if path.is_dir() and not path.name.startswith((".", "__"))
    }
    if not found:
        raise CannotProceed(f"{root} holds no task.", f"Tasks belong in LANGUAGE/{_PRACTICE}/NAME within it.")
    for identifier, path in found.items():
        if not identifier.isprintable():
            raise CannotProceed(f"{str(path)!a} has a name that is not plain UTF-8.", "Rename it.")
        if not path.resolve().is_relative_to(root.resolve()):
            raise CannotProceed(f"{path} is reached by a link out of the corpus.", "Put a copy in its place.")
    return dict(sorted(found.items()))


def _track_name(root: Path) -> str:
    if not (path := root / "config.json").is_file():
        return root.name
    try:
        return msgspec.json.decode(read_text(path), type=_Track).slug
    except msgspec.DecodeError as error:
        raise CannotProceed(f"{path} does not name the track's language: {error}.") from None


class _Track(msgspec.Struct):
    slug: Annotated[str, msgspec.Meta(pattern="^[^/]+$")]


def _read(root: Path) -> Corpus:
    folders = _task_folders(root)
    return Corpus(folders, {task: content_sha256(read_files(folder)) for task, folder in folders.items()})


@cache
def _sample_hashes() -> Mapping[str, str]:
    return _read(SAMPLES_FOLDER).hashes


def load_corpus(source: str) -> Corpus:
    """Load the corpus that a value of `polyglot.corpus` names, and fetch it if needed."""
    root = fetch(source)
    corpus = _read(root)
    if source == PINNED and (changed := corpus.hashes.items() ^ pinned_tasks().items()):
        raise CannotProceed(
            f"{root} is not the pinned corpus: {min(changed)[0]} differs.",
            "Remove it, so that benchseal fetches the right one; or name it in polyglot.corpus as your own.",
        )
    return corpus


def sealed_tasks(sealed: CorpusRecord, wanted: Iterable[str], source: str) -> dict[str, Task]:
    """Give those of a bundle's tasks that the local corpus holds with the same content."""
    corpus = load_corpus(SAMPLES if sealed.kind == "samples" else source)
    found = {name: corpus.task(name) for name in wanted if corpus.hashes.get(name) == sealed.tasks[name]}
    if not found:
        raise CannotProceed(
            f"The run used {sealed}, and polyglot.corpus holds none of those tasks.",
            "Name a copy of it: --set polyglot.corpus=FOLDER",
        )
    return found


def known_ids(source: str) -> list[str] | None:
    """List all task ids without fetching anything. None for a git URL that has not been fetched yet."""
    if source == PINNED:
        return list(pinned_tasks())
    folder = local_folder(source)
    return list(_task_folders(folder)) if folder else None
