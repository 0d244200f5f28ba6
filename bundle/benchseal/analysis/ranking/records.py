"""The result of `rank`, as `--json` prints it."""

from benchseal.analysis.pace import Pace, Speedup
from benchseal.analysis.results import Source
from benchseal.analysis.scores import Tally
from benchseal.format.claims import Claim
from benchseal.format.records import Record
from benchseal.verifier.standing import Level


class Row(Pace, frozen=True):
    """One configuration: a run, or several that repeat each other."""

    place: int
    """From 1. Equal scores share a place."""
    name: str | None
    """What its runs are called, without a repeat's number."""
    runs: tuple[Source, ...]
    runner: str
    model: str | None
    authorship: str | None
    """`checked` if each reply was checked against the weights, or else `declared`. None without a model."""
    standing: Level
    """The weakest among its runs."""
    differs: dict[str, object]
    """Its value of each setting in which the table's rows differ, by factor and name."""
    scores: tuple[Tally, ...]
    """The main one first."""
    beats: tuple[int, ...]
    """The rows, by index from 0, that it is significantly better than."""
    speedup: Speedup | None
    """Of its tasks, against those of the first row."""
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
    """Of this pair alone, as `compare` gives it."""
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
    run: Source
    runner: str
    standing: Level
    reason: str


class Ranking(Record, frozen=True):
    tables: tuple[Leaderboard, ...]
    unranked: tuple[Unranked, ...]
    same_ids: tuple[tuple[str, ...], ...] = ()
    """Benchmarks that are ranked apart, since they share only their tasks' ids and not their names."""
