"""What a format's module gives: which files are its own, their results, and their samples for display."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchseal.protocols.imported.originals import Originals
from benchseal.protocols.imported.results import Results

Reader = Callable[..., list[Results]]
"""Takes the originals and, for a table, its columns. It gives one `Results` for each log."""
Message = dict[str, Any]
"""As in OpenAI's chat API: `role` and `content`, and perhaps `reasoning_content` and `tool_calls`."""


class FileKind(NamedTuple):
    """One kind of file that a harness writes."""

    path: str
    """A pattern for the end of its path. What the pattern's group `name` matches is its name in the run.

    Folders are kept only where they say what a file is about: others can give away paths and models.
    """
    keys: tuple[str, ...] = ()
    """Keys that its JSON has, at the top or as `OUTER.INNER`."""
    text: bytes = b""
    """A pattern that its start holds."""
    brings: Callable[[str], Iterable[str]] | None = None
    """For the file that heads an evaluation: from its name to globs, in its folder, of the other files."""
    is_beside: bool = False
    """Whether it is taken only with other files of the format, since it says too little alone."""


def alone(_: str) -> tuple[str, ...]:
    """For a file that is a whole evaluation."""
    return ()


class Choice(NamedTuple):
    text: str
    is_picked: bool
    is_target: bool
    log_likelihood: str | None = None


class Grade(NamedTuple):
    scorer: str
    value: object
    """A verdict, a number, a word, or a dict of those."""
    answer: str = ""
    """What the scorer took to be the model's answer."""
    explanation: str = ""


@dataclass(frozen=True)
class Transcript:
    """One attempt at a sample, for display. No number rests on it."""

    task: str
    sample: str
    attempt: int | None = None
    """From 1, where a sample has several."""
    messages: Sequence[Message] = ()
    choices: Sequence[Choice] = ()
    target: str = ""
    grades: Sequence[Grade] = ()
    error: str = ""
    texts: Sequence[tuple[str, str]] = ()
    """Whatever else was logged, such as a patch, each after its title."""


@dataclass(frozen=True)
class Format:
    title: str
    files: tuple[FileKind, ...]
    read: Reader
    transcripts: Callable[..., Iterator[Transcript]]
    """Takes what `read` has accepted."""
    for_display: tuple[str, ...] = ()
    """The ends of the names of files on which no number rests."""
    split: Callable[[Originals], list[list[str]]] | None = None
    """For a harness that logs several models as one: the names of each model's files."""


def exchange(question: str, reply: str) -> list[Message]:
    """The conversation of one question and its reply, without the half that was not logged."""
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]
    return [message for message in messages if message["content"]]


def tool_call(name: object, arguments: object) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "arguments": arguments}}
