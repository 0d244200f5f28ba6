"""The results of `compare` and `history`, as `--json` prints them."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, Self

import msgspec

from benchseal.analysis.blocks import Block
from benchseal.format.provenance import Repository
from benchseal.format.records import Record
from benchseal.protocols.shared.rates import ALPHA, Interval

LARGE_DROP = 0.1
"""A drop that is not significant passes only if its interval rules out this much: ten points of a pass rate,
or a tenth of a mean."""


class Source(Record, frozen=True):
    name: str
    trust: str = msgspec.field(name="standing")
    """`verified`, `untrusted` or `unsealed`."""
    created: int
    repository: Repository | None


class Change(Record, frozen=True):
    factor: str
    """`protocol`, `model`, `machine`, `software`, `inputs` or `layers.NAME`."""
    details: tuple[str, ...]


class LayerFile(Record, frozen=True):
    layer: str
    file: str
    before: str | None
    after: str | None
    diff: str | None = None
    """None unless both versions are on this machine: a run holds only their hashes."""


class Paired(Record, frozen=True):
    """One score over the tasks that both runs finished."""

    score: str
    shared: int
    passed_before: float
    """For a score that is a number, the sum."""
    passed_after: float
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    only_before: tuple[str, ...]
    only_after: tuple[str, ...]
    p_value: float
    """Of the exact McNemar test for verdicts, and of the paired t-test for numbers."""
    interval: Interval | None
    """Of the mean change. None for a number with one task."""
    clustered: Interval | None
    is_verdict: bool
    lower_is_better: bool

    @property
    def is_worse(self) -> bool:
        change = self.passed_after - self.passed_before
        return change > 0 if self.lower_is_better else change < 0

    @property
    def doubt(self) -> str | None:
        """Say why a loss of tasks is neither a significant drop nor surely a small one."""
        if not self.lost or (self.is_worse and self.p_value < ALPHA):
            return None
        change = f"went from {self.totals(' to ')}"
        if self.interval is None:
            return f"{change} on a single task"
        worst = self.interval.high if self.lower_is_better else -self.interval.low
        if self.is_verdict:
            if worst <= LARGE_DROP:
                return None
            return f"{change} of {self.shared}, which does not rule out a drop of {100 * worst:.0f} points"
        if worst <= LARGE_DROP * abs(self.passed_before / self.shared):
            return None
        return f"{change}, which does not rule out that it is worse by {worst:.3g}"

    def totals(self, between: str) -> str:
        """Give both runs' passes or, for a number, their means."""
        both = (self.passed_before, self.passed_after)
        return between.join(str(one) if self.is_verdict else f"{one / self.shared:.4g}" for one in both)


class Pair(Record, frozen=True):
    before: int
    after: int


class Details(Record, frozen=True):
    """What scores leave out. A view that has any subclasses this."""

    def leading(self, scores: Sequence[Paired]) -> Paired:
        """Choose the score that stands under the verdict: by default, the main one."""
        return scores[0]

    def blocks(self, scores: Sequence[Paired]) -> Iterable[Block]:
        """Put it into words, to stand below these scores."""
        return ()

    def without(self, tasks: Collection[str]) -> Self:
        """Leave out whatever the gate would read of these tasks."""
        return self


class Combined(Record, frozen=True):
    """A whole run in which a control run stands in for some tasks. No run had this score."""

    whole: str
    control: str
    kept: int
    replaced: int
    passed: dict[str, float]
    whole_wall_ms: int
    control_wall_ms: int


class RunnerComparison(Paired, frozen=True):
    """The inherited fields are those of the runner's main score."""

    other_scores: tuple[Paired, ...]
    claims: tuple[str, str]
    time_ms: Pair
    cost_microusd: Pair | None
    regressions: tuple[str, ...]
    details: Details | None
    combined: Combined | None


class Gap(Record, frozen=True):
    """Work that the gate could not judge."""

    runner: str
    name: str
    """Of the task, score, setting or runner, as `--accept` takes it."""
    cause: Literal["missing", "redefined", "new", "unlike", "setting", "unfinished", "too-few"]
    detail: str


class Comparison(Record, frozen=True):
    verdict: Literal["regression", "not-judged", "held"]
    headline: str
    """The verdict in words, which may improve between releases."""
    labels: tuple[str, str]
    """The two runs, named by what differs between them."""
    before: Source
    after: Source
    changes: tuple[Change, ...]
    changed_layers: tuple[str, ...]
    layer_files: tuple[LayerFile, ...]
    warnings: tuple[str, ...]
    runners: dict[str, RunnerComparison]
    unjudged: tuple[str, ...]
    """The runners that have anything in `not_judged`."""
    not_judged: tuple[Gap, ...]
    accepted: tuple[Gap, ...]
    regression: bool


class Flip(Record, frozen=True):
    task: str
    round: int
    """From 1."""
    passed: bool
    diff_sha256: str | None
    """Of the repository's uncommitted changes in that round."""
    task_diff_sha256: str | None
    """For an anchor task: of what its command changed."""
    changed: tuple[str, ...]
    """The factors that differ from the task's round before."""


class PartialRound(Record, frozen=True):
    """A round that ran only some of a suite's tasks."""

    round: int
    tasks: int
    passed: float


class Suite(Record, frozen=True):
    name: str
    tasks: int
    """Those of its largest round, over which the counts are taken."""
    left_out: int
    passed: tuple[float | None, ...]
    """For each round; None where it lacks any of those tasks. For a score that is a number, the sum."""
    partial: tuple[PartialRound, ...]
    is_verdict: bool
    best_round: int
    fall_points: float
    """From the best round to the last, in hundredths of the mean."""
    fall_percent: float
    flips: tuple[Flip, ...]


class History(Record, frozen=True):
    rounds: tuple[Source, ...]
    suites: tuple[Suite, ...]
    warnings: tuple[str, ...]
