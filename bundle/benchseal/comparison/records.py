"""The results of `compare` and `history`, as `--json` prints them."""

from benchseal.provenance import Repository
from benchseal.records import Record
from benchseal.statistics import Interval


class Source(Record, frozen=True):
    name: str
    standing: str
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
    passed_before: int
    passed_after: int
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    only_before: tuple[str, ...]
    only_after: tuple[str, ...]
    p_value: float
    interval: Interval
    clustered: Interval | None


class Pair(Record, frozen=True):
    before: int
    after: int


class SeedChange(Record, frozen=True):
    seed: int
    before: float | None
    after: float | None


class MetricChange(Record, frozen=True):
    lesson: str
    metric: str
    seeds: tuple[SeedChange, ...]
    interval: Interval | None
    """Of the mean change."""


class Training(Record, frozen=True):
    metrics: tuple[MetricChange, ...]
    identical_weights: dict[str, bool]


class IpoChanges(Record, frozen=True):
    triples: tuple[str, ...]
    """The ids of those that differ, or that only one run has, in the problems that both finished."""
    answers: tuple[str, ...]


class Combined(Record, frozen=True):
    """A whole run in which a control run stands in for some tasks. No run had this score."""

    whole: str
    control: str
    kept: int
    replaced: int
    passed: dict[str, int]
    whole_wall_ms: int
    control_wall_ms: int


class RunnerComparison(Paired, frozen=True):
    """The inherited fields are those of the runner's main score."""

    other_scores: tuple[Paired, ...]
    claims: tuple[str, str]
    time_ms: Pair
    cost_microusd: Pair | None
    regressions: tuple[str, ...]
    training: Training | None
    ipo: IpoChanges | None
    combined: Combined | None


class Comparison(Record, frozen=True):
    before: Source
    after: Source
    changes: tuple[Change, ...]
    changed_layers: tuple[str, ...]
    layer_files: tuple[LayerFile, ...]
    warnings: tuple[str, ...]
    runners: dict[str, RunnerComparison]
    unjudged: tuple[str, ...]
    """The runners with results before, and no finished run of the same tasks after."""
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


class Suite(Record, frozen=True):
    name: str
    tasks: int
    """Those that all its rounds share, over which the counts are taken."""
    left_out: int
    passed: tuple[int | None, ...]
    """For each round; None where the suite was not run to its end."""
    best_round: int
    fall_points: float
    fall_percent: float
    flips: tuple[Flip, ...]


class History(Record, frozen=True):
    rounds: tuple[Source, ...]
    suites: tuple[Suite, ...]
    warnings: tuple[str, ...]
