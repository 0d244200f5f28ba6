"""A corpus of coding tasks is known by the hash of its content, wherever it was read from."""

from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Literal

from benchseal.format.claims import Claim
from benchseal.format.records import Count, Record, Sha256, decode, digest

PINNED_REPOSITORY = "https://github.com/Aider-AI/polyglot-benchmark"
PINNED_COMMIT = "7e0611e77b54e2dea774cdc0aa00cf9f7ed6144f"

CorpusKind = Literal["pinned", "samples", "own"]


@cache
def pinned_tasks() -> Mapping[str, str]:
    """The hash of each of the 225 tasks, by id."""
    return decode(
        files("benchseal.protocols.shared").joinpath("corpus_pins.json").read_bytes(), dict[str, Sha256]
    )


def language_of(task: str) -> str:
    return task.partition("/")[0]


class CorpusRecord(Record, frozen=True):
    kind: CorpusKind
    sha256: Sha256
    """The digest of every task's hash by id, selected or not."""
    size: Count
    tasks: dict[str, Sha256]
    """The selected tasks. A task's hash is the digest of its files' hashes by path."""

    @property
    def whole(self) -> bool:
        return len(self.tasks) == self.size

    @property
    def languages(self) -> list[str]:
        return sorted({language_of(task) for task in self.tasks})

    @property
    def scope(self) -> Claim:
        """The most that a run of these tasks earns. Part of the pinned tasks is a subset in any folder."""
        if self.tasks == pinned_tasks():
            return "real-data"
        part_of_pinned = self.tasks.items() <= pinned_tasks().items()
        return "executed" if self.kind == "own" and self.whole and not part_of_pinned else "smoke"

    def __str__(self) -> str:
        name = {
            "pinned": "the pinned Aider Polyglot corpus",
            "samples": "benchseal's sample tasks",
            "own": f"the publisher's own corpus ({self.sha256[:12]})",
        }[self.kind]
        return name if self.whole else f"{len(self.tasks)} of the {self.size} tasks of {name}"


def corpus_contradictions(corpus: CorpusRecord) -> Iterator[str]:
    pinned = pinned_tasks()
    if (corpus.kind == "pinned") != (corpus.sha256 == digest(pinned)):
        yield f"calls the corpus {corpus.kind}, which its hash contradicts"
    elif corpus.kind == "pinned":
        if corpus.size != len(pinned):
            yield f"gives the pinned corpus {corpus.size} tasks, but it has {len(pinned)}"
        if others := [task for task, found in corpus.tasks.items() if pinned.get(task) != found]:
            yield f"lists {others[0]} with a hash that it does not have in the pinned corpus"
    if len(corpus.tasks) > corpus.size:
        yield "selects more tasks than the corpus has"
    elif corpus.whole != (digest(corpus.tasks) == corpus.sha256):
        yield "gives the corpus a hash and a size that do not follow from its tasks"
