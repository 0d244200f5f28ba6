"""A run's result on one benchmark, as plain data. A view makes it; nothing after that knows a protocol."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import msgspec

from benchseal.analysis.blocks import Block
from benchseal.analysis.scores import Score, pooled_score
from benchseal.analysis.speed import Speed
from benchseal.format.claims import CLAIMS, Claim, Status
from benchseal.format.provenance import Repository
from benchseal.format.records import Record, digest
from benchseal.format.run_folder import Layer
from benchseal.protocols.shared.model import ServerUse
from benchseal.protocols.shared.model_use import ModelUse
from benchseal.verifier.standing import DECLARED, Standing

Trust = Literal["verified", "untrusted", "unsealed"]
"""Whether a key that the user gave has sealed a run, or another key, or none. The strongest is first."""


class Source(Record, frozen=True):
    """The run folder or bundle that a result is from."""

    path: str
    name: str | None = None
    """The one that its publisher gave it."""
    trust: Trust = "unsealed"
    signers: tuple[str, ...] = ()
    """Their fingerprints. If you gave the keys of some, only those."""
    manifest_sha256: str | None = None
    created: int = 0
    repository: Repository | None = None
    signer_names: tuple[str, ...] = ()
    """What a collection calls its `signers`."""

    @property
    def label(self) -> str:
        return self.name or self.path


class Task(msgspec.Struct, frozen=True):
    """One finished task. Its values are in the result's scores."""

    unit: str
    """The record that decided it."""
    content: Mapping[str, object] = {}
    """What it asks, in named parts."""
    cluster: str | None = None
    """Names the tasks that tend to pass or fail with it."""
    kind: str | None = None
    grade: str | None = None
    """For a task that has a `kind`: a finer verdict than passed or failed."""
    output: str | None = None
    """The hash of what it made."""
    time_ms: int = 0
    test_ms: int = 0
    """The part of that time in which its tests ran."""
    images: int = 0
    """For a training run: how many it trained on, over all epochs."""
    use: ModelUse | None = None
    """Its requests' time, tokens and cost, if it asked a model."""
    speed: Speed = Speed()
    excerpts: tuple[Block, ...] = ()
    """For a failed task: what its logs say."""


@dataclass(frozen=True)
class Result:
    """One run's result on one benchmark, or that of several repeats. A whole run is a list of these."""

    source: Source
    runner: str
    suite: str
    """Results are compared only with those of the same suite."""
    title: str
    status: Status
    claim: Claim
    standing: Standing = DECLARED
    about: str = ""
    """Which tasks these are, in words."""
    benchmark: str | None = None
    """A name that its publisher gave these tasks. It tells them apart where only their ids are recorded."""
    reason: str | None = None
    """Why it is not complete."""
    unfinished: str | None = None
    """How far it got, if it stopped early: `after 3 of 5 units`."""
    scores: Sequence[Score] = (Score("tasks", {}),)
    tasks: Mapping[str, Task] = field(default_factory=dict)
    outputs: str = "outputs"
    """What its tasks make, such as `weights`."""
    is_check: bool = False
    """Whether it runs reference solutions, and so scores the machine and no model."""
    terms: Mapping[str, object] = field(default_factory=dict)
    """What must be equal for two results to be compared at all, by the names that `--accept` takes."""
    settings: Mapping[str, object] = field(default_factory=dict)
    """What may differ, as `FACTOR.NAME`. The factors are protocol, model, machine, software and layers.

    The seed of a sampled run is no setting: runs that differ only in that are repeats.
    """
    task_settings: Mapping[str, object] = field(default_factory=dict)
    """The same for what a run has only with some tasks, such as a toolchain or, as a factor, `inputs`."""
    layers: Mapping[str, Layer] = field(default_factory=dict)
    lowered_by: Mapping[str, str] = field(default_factory=dict)
    """The deviations by which the user changed the work, by code."""
    model: str | None = None
    authorship_note: str | None = None
    understated: str = ""
    """Why the score is lower than the model earned."""
    stated_differs: str = ""
    """Which of its scores another harness states otherwise, with both values."""
    wall_ms: int = 0
    """From its first task's start to its last one's end, without the gaps between sittings. 0 if unknown."""
    jobs: int = 1
    """How many of its tasks could run at once."""
    servers: Sequence[ServerUse] = ()
    """What the model's server used in each sitting, if it ran on the same machine."""
    records_sha256: str = ""
    """Equal for copies of one runner's records, such as a run folder and its bundle."""
    repeats: tuple["Result", ...] = ()
    """The runs' own results, if this one pools them."""

    @property
    def runs(self) -> tuple["Result", ...]:
        return self.repeats or (self,)

    @property
    def main(self) -> Score:
        """The score by which it is ranked."""
        return next((score for score in self.scores if score.leads), self.scores[0])

    @property
    def size(self) -> int:
        """How many tasks it is said to have."""
        return self.scores[0].size

    @property
    def authorship(self) -> Literal["declared", "checked"] | None:
        """Whether only the publisher says which model wrote the replies, or each of them was checked."""
        if self.model is None:
            return None
        return "checked" if all(run.standing.every_reply_checked for run in self.runs) else "declared"

    @cached_property
    def clusters(self) -> Mapping[str, str | None]:
        return {name: task.cluster for name, task in self.tasks.items()}

    @cached_property
    def by_key(self) -> Mapping[tuple[str, bool], Score]:
        return {score.key: score for score in self.scores}

    @cached_property
    def work_sha256(self) -> str:
        """Results with the same hash are surely like work. `likeness` decides for the others."""
        contents = {name: task.content for name, task in self.tasks.items()}
        return digest([self.suite, self.main.key, self.terms, contents, self.benchmark])

    @property
    def warnings(self) -> list[str]:
        """What a reader must know of its scores."""
        texts = ((run, text) for run in self.runs for text in (run.understated, run.stated_differs))
        return [f"{run.runner} in {run.source.label}: {text}" for run, text in texts if text]


def leading(results: Sequence[Result]) -> Result:
    """Choose the one of a runner's results that headlines it."""
    return next((result for result in results if result.main.leads), results[0])


def pooled(repeats: Sequence[Result]) -> Result:
    """Make one result of repeats. Of what they do not share, the worst counts."""
    if len(repeats) == 1:
        return repeats[0]
    first = repeats[0]
    keys = dict.fromkeys(key for result in repeats for key in result.by_key)
    scores = [pooled_score([run.by_key[key] for run in repeats if key in run.by_key]) for key in keys]
    tasks = {}
    for name, task in first.tasks.items():
        own = [result.tasks[name] for result in repeats]
        tasks[name] = msgspec.structs.replace(
            task,
            grade=task.grade if all(other.grade == task.grade for other in own) else "mixed",
            output=task.output if all(other.output == task.output for other in own) else None,
            excerpts=max((other.excerpts for other in own), key=bool),
        )
    walls = [result.wall_ms for result in repeats]
    return replace(
        first,
        scores=scores,
        tasks=tasks,
        claim=min((result.claim for result in repeats), key=CLAIMS.index),
        lowered_by={code: value for result in repeats for code, value in result.lowered_by.items()},
        standing=min(
            (result.standing for result in repeats), key=lambda own: (own.counts, own.level == "checked")
        ),
        understated=max(result.understated for result in repeats),
        wall_ms=round(sum(walls) / len(walls)) if all(walls) else 0,
        repeats=tuple(repeats),
    )
