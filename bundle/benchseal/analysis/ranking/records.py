"""The result of `rank`, as `--json` prints it."""

from typing import Literal

from benchseal.analysis.speed import TokensPerSecond
from benchseal.format.claims import Claim
from benchseal.format.records import Record
from benchseal.protocols.shared.rates import Interval

Trust = Literal["verified", "untrusted", "unsealed"]
"""From strongest to weakest."""

Authorship = Literal["declared", "checked"]
"""Whether only the publisher says which model wrote the replies, or that was checked against its weights."""


class RankedRun(Record, frozen=True):
    path: str
    name: str | None
    """The one that its publisher gave it."""
    trust: Trust
    signers: tuple[str, ...]
    """Their fingerprints. If you gave the keys of some, only those."""
    manifest_sha256: str | None


class RowScore(Record, frozen=True):
    """One score of one configuration, over its repeats."""

    name: str
    is_verdict: bool
    lower_is_better: bool
    tasks: int
    mean: float
    """For verdicts, the pass rate."""
    interval: Interval | None
    """Of the mean, at 95%. Repeats do not count as more tasks. None for a number with one task."""
    repeats: tuple[float, ...]
    """Each run's own mean."""
    unstable: int
    """The tasks on which the repeats disagree."""


class Row(Record, frozen=True):
    """One configuration: a run, or several that repeat each other."""

    place: int
    """From 1. Equal scores share a place."""
    name: str | None
    """What its runs are called, without a repeat's number."""
    runs: tuple[RankedRun, ...]
    runner: str
    model: str | None
    authorship: Authorship | None
    """None without a model."""
    differs: dict[str, object]
    """Its value of each setting in which the table's rows differ, by factor and name."""
    scores: tuple[RowScore, ...]
    """The main one first."""
    beats: tuple[int, ...]
    """The rows, by index from 0, that it is significantly better than."""
    time_ms: int | None
    """The sum of the tasks' times. This and the cost are means over the repeats."""
    cost_microusd: int | None
    tokens_per_second: TokensPerSecond
    peak_memory_mib: int | None
    """Of the model's server, if it ran on the same machine."""
    peak_gpu_memory_mib: int | None
    concurrency: int
    """Above 1, its time and speed cannot be compared with another row's."""
    claim: Claim
    """The weakest among its runs."""
    understated: bool
    stated_differs: tuple[str, ...] = ()
    """For imported runs: the scores that the harness states otherwise, with both values."""


class Difference(Record, frozen=True):
    """The paired test of two rows' main scores. Rows are given by index from 0."""

    upper: int
    lower: int
    won: int
    """The tasks on which the upper row did better."""
    lost: int
    p_value: float
    adjusted_p_value: float
    """By Holm's method, for all the pairs of the table."""
    significant: bool


class Leaderboard(Record, frozen=True):
    """The runs that did like work, best first."""

    suite: str
    title: str
    about: str
    """Which tasks these are, in words."""
    work_sha256: str
    """Equal for all runs of like work, whichever others are ranked with them."""
    tasks: int
    rows: tuple[Row, ...]
    differences: tuple[Difference, ...]
    too_few_tasks: bool
    """Whether no outcome on so few tasks could have been significant."""


class Unranked(Record, frozen=True):
    run: RankedRun
    runner: str
    reason: str


class Ranking(Record, frozen=True):
    tables: tuple[Leaderboard, ...]
    unranked: tuple[Unranked, ...]
