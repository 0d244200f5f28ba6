"""A runner from another package: it lists items, and scores one. `docs/runners/own.md` is its manual."""

import inspect
import shutil
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from msgspec import UNSET

from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.evidence import Evidence
from benchseal.format.files import file_sha256
from benchseal.format.records import digest, plain
from benchseal.format.run_folder import Plan
from benchseal.protocols.items import PROTOCOL, Item, ItemsSpec, ScoreType, Value, score_faults
from benchseal.protocols.shared.model import REFUSALS, TRANSCRIPT
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.api import (
    Attachments,
    Check,
    DoUnit,
    Download,
    Outline,
    Planned,
    Runner,
    Stage,
    StageContext,
    UnitReport,
)
from benchseal_runners.host.activity import doing
from benchseal_runners.host.quotas import cores
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.model import Calls, Model, RefusalLimit
from benchseal_runners.model.troubles import trouble_in
from benchseal_runners.sandbox import (
    QUOTA,
    Finished,
    Sandbox,
    open_sandbox,
    prepare_sandbox,
    sandbox_checks,
    sandbox_downloads,
    sandbox_environments,
    sandbox_record,
)
from benchseal_runners.sandbox.python import INTERPRETER, PYTHON, python_command
from benchseal_runners.settings.sampled import added_settings
from benchseal_runners.settings.section import Section, about

__all__ = ["LOSS", "NUMBER", "VERDICT", "ItemRunner", "Section", "Task", "about"]

VERDICT = ScoreType("verdict")
"""Passed or failed."""
NUMBER = ScoreType("number")
"""A number of which more is better."""
LOSS = ScoreType("number", lower_is_better=True)
"""A number of which less is better."""


_SEED_STRIDE = 1_000_003
"""Keeps the seeds of one item's requests apart from those of a sweep's next repeats."""


class _Ended(BaseException):
    """Passes through a runner's own `except Exception`: a refusal or a fault leaves nothing to grade."""


class _Sampling(NamedTuple):
    temperature: float
    seed: int

    def parameters(self, own: Mapping[str, Any], earlier_calls: int) -> dict[str, Any]:
        """Give a sampled request a seed that differs between an item's requests, and between repeats."""
        parameters = {"temperature": self.temperature or 0, **own}
        seed = own.get("seed", earlier_calls)
        if parameters["temperature"] and type(seed) is int and 0 <= seed < 2**31:
            parameters["seed"] = (self.seed * _SEED_STRIDE + seed) % 2**31
        return parameters


def _run_python(sandbox: Sandbox, source: str, seconds: float) -> Finished:
    with sandbox.folder("item") as folder:
        folder.write("main.py", source.encode(errors="replace"))
        return sandbox.run(python_command(folder, [INTERPRETER, "-s", "main.py"]), seconds, quota=QUOTA)


class Task:
    """One item while it is scored: its input, the model, the sandbox, and the files kept with its record."""

    def __init__(
        self,
        name: str,
        given: Any,
        attachments: Attachments,
        spool: Path,
        calls: Calls | None,
        sandbox: Sandbox | None,
        retry: SoloRetry,
        sampling: _Sampling,
    ) -> None:
        self.id = name
        self.input = given
        self._attachments = attachments
        self._spool = spool
        self._calls = calls
        self._sandbox = sandbox
        self._retry = retry
        self._sampling = sampling
        self._asked = count()
        self._is_refused = False
        self._fault: Exception | None = None

    def chat(
        self, prompt: str | Sequence[Mapping[str, Any]], *, max_tokens: int = 1024, **parameters: Any
    ) -> str:
        """Ask the model, by default at the run's temperature, and return its answer without any thinking.

        The request is recorded, retried and held to the spending cap. After a timeout the answer is empty.
        """
        if self._calls is None:
            raise CannotProceed("Task.chat needs a model.", "Set uses_model = True in the runner's class.")
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if self._fault or self._is_refused:
            raise _Ended
        sent = self._sampling.parameters({"max_tokens": max_tokens, **parameters}, next(self._asked))
        with self._ending_on_fault():
            reply = self._calls.chat(messages, "answer", **sent)
        if reply.exchange.outcome in (*REFUSALS, "truncated-prompt"):
            self._is_refused = True
            raise _Ended
        return reply.text

    @contextmanager
    def _ending_on_fault(self) -> Iterator[None]:
        """Remember a fault of the endpoint or the machine, so that not even a bare `except` can score it."""
        try:
            yield
        except (BenchsealError, OSError) as fault:
            self._fault = fault
            raise _Ended from None

    def _scored_by(self, score: Callable[["Task"], Mapping[str, Value]]) -> dict[str, Value] | None:
        """Give the item's scores, or None if the endpoint refused it. Raises any fault that it met."""
        scores = None
        try:
            scores = dict(score(self))
        except (_Ended, Exception):
            if not (self._fault or self._is_refused):
                raise
        if self._fault:
            raise self._fault
        return None if self._is_refused else scores

    def run_python(self, source: str, *, seconds: float = 10) -> Finished:
        """Run a program in a fresh sandbox. The result has `exit_code` (None after a timeout) and `text`."""
        if self._sandbox is None:
            raise CannotProceed(
                "Task.run_python needs a sandbox.", "Set uses_sandbox = True in the runner's class."
            )
        run = partial(_run_python, self._sandbox, source, seconds)
        with doing("running a program"), self._ending_on_fault():
            return self._retry.tries(run, lambda done: done.timed_out)[-1]

    def attach(self, name: str, content: str | bytes | Path) -> None:
        """Keep text, bytes or a copy of a file with the record. Only text loses secrets and home paths.

        A file is never held in memory, so it may be of any size.
        """
        if name == TRANSCRIPT:
            raise CannotProceed(f"{TRANSCRIPT} is the name of the model's transcript.", "Choose another.")
        if isinstance(content, Path):
            content = Path(shutil.copyfile(content, Path(tempfile.mkdtemp(dir=self._spool), "attachment")))
        self._attachments[name] = content


_CODE = 'the code of the runner (if it scores as before, give its class version = "1")'


class ItemRunner(Runner):
    """Subclass it, and name the subclass in the entry points `benchseal.runners`."""

    protocol = PROTOCOL.name

    scores: ClassVar[Mapping[str, ScoreType]]
    """Each score's name and type, the main one first."""
    version: ClassVar[str] = "1"
    """Change it when the prompts or the grading change, so that no run resumes across the change."""
    uses_model: ClassVar[bool] = False
    uses_sandbox: ClassVar[bool] = False
    quick: ClassVar[Mapping[str, object]] = {}
    """Its options under the quick profile."""

    class Options(Section, frozen=True):
        """Its table in `benchseal.toml`. Each field has a default, and all go on record."""

    @abstractmethod
    def items(self) -> Mapping[str, object]:
        """Return each item's input by its id. An input is any JSON value, and its hash goes on record."""

    @abstractmethod
    def score(self, task: Task) -> Mapping[str, Value]:
        """Do one item, and return each of `scores`: None where it has none.

        A bad score is a result. An exception means that it could not be done: the run stops, to be resumed.
        """

    def is_subset(self) -> bool:
        """Say whether the options leave items out, which makes the claim `smoke`."""
        return False

    @property
    def options(self) -> Any:
        """The user's settings, as an instance of `Options`."""
        return self.settings.runners[self.name]

    @cached_property
    def _items(self) -> dict[str, object]:
        items = dict(self.items())
        for name in items:
            if not isinstance(name, str) or not name or not name.isprintable():
                raise CannotProceed(f"{self.name} has the item id {name!r}.", "An id is printable text.")
        return items

    @cached_property
    def _model(self) -> Model | None:
        return Model(self.settings.model) if self.uses_model else None

    @cached_property
    def _sampling(self) -> _Sampling:
        """A runner with a `temperature` of its own passes that itself."""
        added = {
            name: getattr(self.options, name) for name in added_settings(self.Options) if self.uses_model
        }
        return _Sampling(float(added.get("temperature", 0)), added.get("sampling_seed", 0))

    def left_out(self) -> CannotProceed | None:
        return self._model.left_out() if self._model else None

    def checks(self) -> Iterable[Check]:
        yield Check(f"{self.name}'s items", lambda: self.outline().headline)
        yield from sandbox_checks(self.settings.sandbox) if self.uses_sandbox else ()
        yield from self._model.checks() if self._model else ()

    def downloads(self) -> Iterable[Download]:
        if self.uses_sandbox:
            yield from sandbox_downloads(self.settings.sandbox)
            yield from PYTHON.downloads()
        yield from self._model.downloads() if self._model else ()

    def prepare(self) -> None:
        if self.uses_sandbox:
            prepare_sandbox(self.settings.sandbox)
            PYTHON.install()
        if self._model:
            self._model.prepare()

    def outline(self) -> Outline:
        return Outline(f"{len(self._items):,} items, scored by {', '.join(self.scores)}")

    def plan(self, earlier: Mapping[str, RunnerOutcome]) -> Planned:
        own = self.Options.__struct_encode_fields__
        spec = ItemsSpec(
            version=self.version,
            scores=dict(self.scores),
            settings={name: value for name, value in plain(self.options).items() if name in own},
            subset=self.is_subset(),
            model=self._model.identity() if self._model else None,
            sandbox=sandbox_record(self.settings.sandbox) if self.uses_sandbox else None,
            request_seconds=self.settings.model.request_seconds if self._model else UNSET,
            temperature=self._sampling.temperature or UNSET,
            sampling_seed=self._sampling.seed if self._model else UNSET,
        )
        units = tuple(self._items)
        jobs = self.settings.model.concurrency if self._model else self.settings.jobs or 1
        inputs = {name: digest(given) for name, given in self._items.items()}
        conditions = self._model.conditions() if self._model else {}
        planned = Planned(spec, units, (Stage("items", units, jobs),), inputs, conditions=conditions)
        if not self.uses_sandbox:
            return planned
        return planned.with_locks([*sandbox_environments(self.settings.sandbox), PYTHON])

    def redone_with(self, units: Collection[str], evidence: Evidence[Any, Any, Any]) -> Iterable[str]:
        """Under version 1, an item that met the spending cap could be scored without a request."""
        if evidence.plan.protocol == self.protocol:
            return ()
        return [unit for unit, entry in evidence.units.items() if not entry.result.exchanges]

    def unplanned_inputs(self) -> Mapping[str, str | None]:
        """A class that declares its `version` says itself when its grading has changed."""
        classes = type(self).__mro__
        own = classes[: classes.index(ItemRunner)]
        if any("version" in vars(kind) for kind in own):
            return {_CODE: None}
        return {_CODE: digest([file_sha256(Path(inspect.getfile(kind))) for kind in own])}

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        spool = ctx.work / f"{self.name}.attachments"
        shutil.rmtree(spool, ignore_errors=True)
        spool.mkdir()
        refused = sum(entry.result.is_refused for entry in ctx.finished.values())
        refusals = RefusalLimit(len(ctx.plan.units), refused)
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, spool, ignore_errors=True)
            sandbox = stack.enter_context(open_sandbox(self.settings.sandbox)) if self.uses_sandbox else None
            endpoint = stack.enter_context(self._model.open(ctx, self.name)) if self._model else None

            retry = SoloRetry(ctx.stage.jobs, self.settings.jobs or cores())

            def score(unit: str, attachments: Attachments, calls: Calls | None) -> Item:
                task = Task(
                    unit, self._items[unit], attachments, spool, calls, sandbox, retry, self._sampling
                )
                item = Item(self._scores(task), calls.exchanges if calls else ())
                refusals.count(refused=item.is_refused)
                return item

            def do(unit: str, attachments: Attachments) -> Item:
                if endpoint is None:
                    return score(unit, attachments, None)
                return endpoint.perform(unit, attachments, partial(score, unit, attachments))

            yield do

    def report(self, plan: Plan[ItemsSpec], unit: str, result: Item) -> UnitReport:
        name, value = next((name, result.scores[name]) for name in self.scores)
        if value is None:
            verdict = "not scored"
        elif isinstance(value, bool):
            verdict = "passed" if value else "failed"
        else:
            verdict = f"{name} {value:.4g}"
        return UnitReport(
            ": ".join(filter(None, (verdict, result.unanswered))),
            value if isinstance(value, bool) else None,
            result.exchanges,
            plan.spec.model.prices if plan.spec.model else None,
            trouble_in(result.exchanges, "max_tokens"),
        )

    def _scores(self, task: Task) -> dict[str, Value]:
        scores = task._scored_by(self.score)
        if scores is None:
            return {name: False if kind.is_verdict else None for name, kind in self.scores.items()}
        for fault in score_faults(self.scores, scores):
            raise CannotProceed(f"The item {task.id} {fault}.", f"Correct {type(self).__name__}.score.")
        # A subclass of float, such as NumPy's, is no JSON value.
        return {
            name: value if value is None or isinstance(value, bool) else float(value)
            for name, value in scores.items()
        }
