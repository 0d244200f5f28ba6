"""The two containers of an Inspect AI log, `.eval` and `.json`, as one header and a stream of samples."""

from collections.abc import Iterator
from typing import Any

from benchseal.format.records import Count
from benchseal.protocols.imported.archive import Archive, is_zip
from benchseal.protocols.imported.originals import (
    JsonStream,
    Originals,
    Shape,
    open_text,
    parse,
    shaped,
    unknown_shape,
)
from benchseal.protocols.imported.results import Usage, as_number, as_text, content_hash, total_usage

NEWEST_LOG_VERSION = 2
_HEADER_KEYS = ("version", "status", "eval", "plan", "results")
_INPUT_KINDS = ("", "_cache_read", "_cache_write")


class Metric(Shape, frozen=True):
    name: str
    value: Any = None
    group: Any = None
    """From 0.3.241, the metric that returned this one as a key of its dict."""
    params: dict[str, Any] = {}  # noqa: RUF012
    options: dict[str, Any] = {}  # noqa: RUF012
    """What `params` was called at first."""


class StatedScore(Shape, frozen=True):
    name: str
    """The scorer's name or, where its values are dicts, one of their keys."""
    scorer: str | None = None
    reducer: str | None = None
    scored_samples: Any = None
    metrics: dict[str, Metric] = {}  # noqa: RUF012


class Stated(Shape, frozen=True):
    total_samples: Count | None = None
    scores: tuple[StatedScore, ...] = ()
    scorer: StatedScore | None = None
    """With `metrics`, the one score of a version 1 log."""
    metrics: dict[str, Metric] = {}  # noqa: RUF012


class Dataset(Shape, frozen=True):
    samples: Count | None = None
    sample_ids: tuple[int | str, ...] | None = None


class Config(Shape, frozen=True):
    limit: Any = None
    epochs: Count | None = None
    epochs_reducer: tuple[str, ...] | None = None


class Scorer(Shape, frozen=True):
    name: str
    metrics: Any = None


class Eval(Shape, frozen=True):
    task: str
    model: str
    created: str = ""
    dataset: Dataset = Dataset()
    config: Config = Config()
    task_args: dict[str, Any] = {}  # noqa: RUF012
    packages: dict[str, str] = {}  # noqa: RUF012
    scorers: tuple[Scorer, ...] | None = None
    metrics: Any = None


class Plan(Shape, frozen=True):
    config: dict[str, Any] = {}  # noqa: RUF012


class Header(Shape, frozen=True):
    eval: Eval
    version: int = NEWEST_LOG_VERSION
    status: str = "started"
    plan: Plan = Plan()
    results: Stated | None = None

    @property
    def inspect_version(self) -> str | None:
        return as_text(self.eval.packages.get("inspect_ai", "")) or None

    @property
    def scores(self) -> tuple[StatedScore, ...]:
        if self.results is None:
            return ()
        if self.results.scorer and not self.results.scores:
            return (StatedScore(self.results.scorer.name, metrics=self.results.metrics),)
        return self.results.scores


class Score(Shape, frozen=True):
    value: Any
    answer: Any = None
    explanation: Any = None
    history: tuple[Any, ...] | None = None


class LoggedSample(Shape, frozen=True):
    """One epoch of one sample."""

    id: int | str
    epoch: Count
    input: str | tuple[dict[str, Any], ...]
    target: Any
    choices: Any = None
    messages: Any = None
    output: dict[str, Any] | None = None
    scores: dict[str, Score] | None = None
    score: Score | None = None
    """The one score of a version 1 log."""
    metadata: dict[str, Any] | None = None
    error: dict[str, Any] | None = None
    attachments: dict[str, str] = {}  # noqa: RUF012
    model_usage: Any = None
    total_time: Any = None

    def resolved(self, value: object) -> object:
        """A value, or the long text that Inspect moved out of its place."""
        if isinstance(value, str) and value.startswith("attachment://"):
            return self.attachments.get(value.removeprefix("attachment://"), value)
        return value

    def text_of(self, content: object) -> str:
        """A message's text. An image or a sound is given by its kind and its hash."""
        if not isinstance(content, list):
            return as_text(self.resolved(content))
        texts = []
        for part in content:
            kind = as_text(part.get("type")) if isinstance(part, dict) else ""
            body = self.resolved(part.get(kind)) if kind else part
            is_text = kind in ("text", "reasoning")
            texts.append(as_text(body) if is_text else f"[{kind} {content_hash(body)[:16]}]")
        return "\n".join(texts)

    def content(self) -> str:
        """A hash of the input and the target, without the messages' ids, which are new in every run."""
        if isinstance(self.input, str):
            return content_hash(self.text_of(self.input), self.target)
        messages = (
            f"{as_text(message.get('role'))}: {self.text_of(message.get('content'))}"
            for message in self.input
        )
        return content_hash("\n\n".join(messages), self.target)

    def usage(self) -> Usage:
        """Cached tokens are listed apart from the other input tokens."""
        parts = [Usage(seconds=as_number(self.total_time))]
        for used in self.model_usage.values() if isinstance(self.model_usage, dict) else ():
            if isinstance(used, dict):
                inputs = (as_number(used.get(f"input_tokens{kind}")) or 0 for kind in _INPUT_KINDS)
                outputs, cost = as_number(used.get("output_tokens")), as_number(used.get("total_cost"))
                parts.append(Usage(None, sum(inputs), outputs, cost))
        return total_usage(parts)


class Log:
    """`fields` holds the header's fields so far: in a `.json` log, some may come after the samples."""

    def __init__(self, originals: Originals, name: str) -> None:
        self._originals = originals
        self.name = name
        self.fields: dict[str, Any] = {}

    def header(self) -> Header:
        self._check_version()
        return shaped(self.fields, Header, self.name)

    def read_header(self) -> Header:
        """Read on only as far as the task's description."""
        for _ in self.samples():
            if "eval" in self.fields:
                break
        return self.header()

    def _check_version(self) -> None:
        version = self.fields.get("version", NEWEST_LOG_VERSION)
        if version not in range(1, NEWEST_LOG_VERSION + 1):
            cause = f"Inspect log version {version!r:.20}, where the newest known is {NEWEST_LOG_VERSION}"
            raise unknown_shape(self.name, cause)

    def samples(self) -> Iterator[LoggedSample]:
        values = self._from_zip() if is_zip(self._originals, self.name) else self._from_json()
        for place, value in values:
            yield shaped(value, LoggedSample, place)

    def _from_json(self) -> Iterator[tuple[str, Any]]:
        with open_text(self._originals, self.name) as text:
            stream = JsonStream(text, self.name)
            for key in stream.members():
                if key in _HEADER_KEYS:
                    self.fields[key] = stream.value()
                    self._check_version()
                elif key != "samples":
                    stream.skip(levels=3)
                elif stream.peek() == "[":
                    for number in stream.elements():
                        yield f"{self.name}, sample {number}", stream.value()
                elif stream.value() is not None:
                    raise unknown_shape(self.name, "its samples are not a list")
            stream.finish()

    def _from_zip(self) -> Iterator[tuple[str, Any]]:
        archive = Archive(self._originals, self.name)
        # A run that was killed never wrote its header.
        entry = archive.latest.get("header.json") or archive.latest.get("_journal/start.json")
        if entry is None:
            raise unknown_shape(self.name, "it is a zip with neither header.json nor _journal/start.json")
        place = archive.place(entry)
        self.fields = shaped(parse(archive.read(entry), place), dict[str, Any], place)
        self._check_version()
        for name, entry in archive.latest.items():
            if not name.startswith("samples/") or name.endswith("/"):
                continue
            if (
                not name.endswith(".json")
                or not name.removesuffix(".json").rpartition("_epoch_")[2].isdigit()
            ):
                raise unknown_shape(
                    self.name, f"{name} is not a whole sample, as in Inspect's chunked layout"
                )
            place = archive.place(entry)
            yield place, parse(archive.read(entry), place)
