"""A runner is a list of independent units of work, and a function that does one of them.

This module is what a runner implements. Scheduling, records, resuming and Dask are in `engine/`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchseal.errors import BenchsealError
from benchseal.format.claims import Deviation
from benchseal.format.evidence import Evidence
from benchseal.format.records import Record
from benchseal.format.replay import Link, ReplayVerdict
from benchseal.format.run_folder import Entry, Plan, RunnerName
from benchseal.protocols.shared.model import Exchange, Prices
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.host.needs import Download as Download
from benchseal_runners.settings import Settings
from benchseal_runners.settings.section import Section

if TYPE_CHECKING:
    from benchseal_runners.host.conda import Environment

Attachments = dict[str, str | bytes | Path]
"""Files to keep beside a record, by name. Text loses secrets and home paths; bytes stay as they are.

A path is a file of any size in `StageContext.work`. It is moved into the run, and never held in memory.
"""

DoUnit = Callable[[str, Attachments], Record]
"""Does one unit, adds its attachments, and returns its result. Several threads may call it at once.

A bad score is a result. An exception means that the unit could not be done: the run stops, to be resumed.
"""


@dataclass(frozen=True)
class Check:
    """One thing that a runner needs. `probe` says what it found, or raises `CannotProceed` with the fix."""

    subject: str
    probe: Callable[[], str]


@dataclass(frozen=True)
class Outline:
    """What `benchseal plan` shows."""

    headline: str
    rows: tuple[Mapping[str, object], ...] = ()
    commands: tuple[str, ...] = ()
    """One shell command for each unit that can be run alone."""


@dataclass(frozen=True)
class Stage:
    """Units that may run in any order, started in the order given. A stage waits for those before it."""

    name: str
    units: tuple[str, ...]
    jobs: int = 1
    portable: bool = False
    """Whether a Dask worker, which can write no notes, may do them."""
    resources: Mapping[str, int] = field(default_factory=dict)
    worker_jobs: Callable[[int], int] | None = None
    """If units share a worker's resources: runs there, and says how many of its threads can do one."""


@dataclass(frozen=True)
class Planned:
    """What a runner will do. To resume a run, all but `conditions` and `stages` must be unchanged."""

    spec: Record
    units: tuple[str, ...]
    stages: tuple[Stage, ...]
    inputs: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 of every input, by name."""
    carried: Mapping[str, bytes] = field(default_factory=dict)
    """The small inputs that recomputation needs."""
    deviations: tuple[Deviation, ...] = ()
    conditions: Mapping[str, str] = field(default_factory=dict)
    """What may change between sessions, such as a port or a spending cap."""

    def with_locks(self, environments: Iterable["Environment"]) -> "Planned":
        """Seal the list of packages of each environment that was solved here, and note that it was."""
        locks = {one.lock_path.name: path.read_bytes() for one in environments if (path := one.solved_lock)}
        if not locks:
            return self
        noted = Deviation("solved-locks", "noted", "", ", ".join(locks))
        return replace(self, carried={**self.carried, **locks}, deviations=(*self.deviations, noted))


@dataclass(frozen=True)
class StageContext:
    """One process's work on one stage."""

    plan: Plan[Any]
    stage: Stage
    """With only the units that are still to do."""
    finished: Mapping[str, Entry[Any]]
    """The units that were done when this stage began."""
    notes: tuple[Entry[Any], ...]
    """The notes that were written when this stage began."""
    work: Path
    """A folder that all runners of the run share. It outlasts the session, and is never sealed."""
    note: Callable[[Record, Attachments], None]
    """Records what happened outside the units. Any thread may call it."""


@dataclass(frozen=True)
class Trouble:
    """A failure that points to the setup when it keeps happening."""

    what: str
    """Follows `3 of the last 5 tasks`."""
    advice: str


@dataclass(frozen=True)
class UnitReport:
    """A finished unit, for the live view."""

    verdict: str = "done"
    """With its cause, such as `failed: build-error`."""
    passed: bool | None = None
    """None leaves it out of the running score."""
    exchanges: Sequence[Exchange] = ()
    prices: Prices | None = None
    trouble: Trouble | None = None
    is_listed: bool = True
    """Whether it gets a line. Many quick units that went as expected need none."""


@dataclass(frozen=True)
class Original:
    """The run whose work a runner does again."""

    manifest_sha256: str
    plan: Plan[Any]
    may_differ: tuple[str, ...]
    """Globs of the places in the plan that depend on the machine."""


class Runner(ABC):
    """One benchmark under given settings. Making one is quick, and has no effects."""

    name: RunnerName
    protocol: str
    rests_on: tuple[RunnerName, ...] = ()
    """The earlier runners whose records the protocol reads."""
    may_change: tuple[str, ...] = ()
    """Globs of the places in a plan that may differ on a resume, because each unit records its own value."""
    runs_own_model = False
    """Whether the plan's model does its units without an endpoint, so that they hold no exchanges."""

    siblings: Sequence[Path] = ()
    """In a sweep, the folders of the runs before this one, which `carry` may take results from."""
    original: Original | None = None

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def left_out(self) -> BenchsealError | None:
        """Say why these settings give the runner nothing to do. `all` then skips it; `run` refuses."""
        return None

    def prerequisite(self) -> "Runner | None":
        """Give the runner that must go first if the run folder lacks its result."""
        return None

    def checks(self) -> Iterable[Check]:
        """List what `doctor` reports, and what is checked before a run starts. Each takes seconds at most."""
        return ()

    def trials(self) -> Iterable[Check]:
        """List the checks that take up to a minute. Only `doctor` runs them, once `checks` have passed."""
        return ()

    def downloads(self) -> Iterable[Download]:
        """List what `prepare` would fetch."""
        return ()

    def skip_model(self) -> None:  # noqa: B027
        """Prepare and plan without the model from now on. A Dask worker calls this first."""

    def prepare(self) -> None:  # noqa: B027
        """Fetch and install, so that the run needs no network but its model. Quick when all is there."""

    def continue_from(self, recorded: Plan[Any]) -> None:  # noqa: B027
        """Read the inputs as this plan did. It precedes `plan` in a resume, a reproduction or a worker."""

    @abstractmethod
    def outline(self) -> Outline:
        """Say what would run, without running or installing anything."""

    @abstractmethod
    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        """Decide the units and their stages, without starting a model server.

        It is called after `prepare`, with the outcomes of `rests_on`.
        """

    def unplanned_inputs(self) -> Mapping[str, str | None]:
        """Give the hash of each input that the plan does not publish, but that must not change on a resume.

        None marks an input whose change is harmless.
        """
        return {}

    def carry(self, plan: Plan[Any]) -> Evidence[Any, Any, Any] | None:
        """Give an earlier run's evidence whose units can be reused for this plan."""
        return None

    @abstractmethod
    def open(self, ctx: StageContext) -> AbstractContextManager[DoUnit]:
        """Start what a stage needs. Leaving the context kills the units that are still running."""

    def report(self, plan: Plan[Any], unit: str, result: Any) -> UnitReport:
        """Say how a finished unit went."""
        return UnitReport()

    def finished(self, run: Path, outcome: RunnerOutcome) -> None:  # noqa: B027
        """Called when every unit is done."""

    def last_words(self, run: Path, outcome: RunnerOutcome) -> Iterable[str]:
        """Give the lines that follow the result, on what the user should do next."""
        return ()

    def failures(self, evidence: Evidence[Any, Any, Any]) -> Iterable[str]:
        """Give a line for each failed unit, with the path of its log in the run."""
        return ()


Replayed = tuple[ReplayVerdict, str, *tuple[Link, ...]]
"""A verdict, one line on what was found, and any further links of the unit that were checked."""

ReplayUnit = Callable[[str], Replayed]
"""Does one recorded unit's checkable work again, and says in one line what it found."""


@dataclass(frozen=True)
class Replayer:
    """How `benchseal replay` does one runner's checkable work again."""

    units: tuple[str, ...]
    """The finished units that hold checkable work."""
    open: Callable[[tuple[str, ...]], AbstractContextManager[ReplayUnit]]
    """Fetches and starts what these units need, or raises `CannotProceed`. Leaving it kills the rest."""
    jobs: int = 1
    sandboxed: bool = True


def declining(reason: str) -> AbstractContextManager[ReplayUnit]:
    """Open a replay in which each unit is `not-replayed`, for this reason."""
    return nullcontext(lambda _unit: ("not-replayed", reason))


@dataclass(frozen=True)
class RunnerKind:
    """What a runner registers, as `KIND` in its `settings.py`. The folder's name is the runner's.

    Code is named as `module:attribute`, and imported only when it is needed.
    """

    settings: type[Section]
    """Its table in `benchseal.toml`."""
    runner: str
    """Makes a `Runner` from `Settings`."""
    extra: str
    """What its nox session installs."""
    order: int
    """Runners run in this order, so one that rests on another has the higher number."""
    quick: Mapping[str, object] = field(default_factory=dict)
    """The settings of the quick profile."""
    in_all: Callable[[Settings], bool] = lambda _settings: True
    """Whether `all` runs it, and `plan`, `doctor` and `prepare` take it when they are given no runner."""
    in_sweep: bool = False
    """Whether `sweep` runs it when it is given no runner."""
    needs: Callable[[Settings, bool], set[str]] = lambda _settings, _only_to_prepare: set()
    """The extras beyond `run` that these settings call for, to name when a package is missing."""
    replay_extra: str = "run"
    replayer: str | None = None
    """Makes a `Replayer` from `Evidence` and `Settings`."""
    not_replayed: str = "its runner has no replay"
    """Why, if there is no replayer."""
    own_replies: str | None = None
    """For `authorship`, if its model runs without a server: makes, from `Evidence`, a reader of units."""
