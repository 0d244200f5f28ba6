"""Programs, then triples, then the model's answers to a sample of the tasks that follow from them."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from typing import Any, Literal

from msgspec import UNSET
from msgspec.structs import asdict, replace

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.evidence import Evidence
from benchseal.format.records import encode, encode_line, sha256
from benchseal.format.run_folder import Plan, RunnerName, slug
from benchseal.format.text import some
from benchseal.protocols.ipo import PROTOCOL
from benchseal.protocols.ipo.pins import PINNED_SETS, encode_problems, pinned_name
from benchseal.protocols.ipo.records import (
    LOG,
    PROBLEMS,
    PROGRAM_UNIT,
    SAMPLES,
    Answer,
    Extraction,
    IpoSpec,
    SkippedRow,
    Written,
    extractions,
    refused_units,
)
from benchseal.protocols.ipo.tasks import make_tasks, sample_tasks, split_of
from benchseal.protocols.shared.model import refusal_in, unanswered_in
from benchseal.sealing.redaction import Redactor
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording.ipo import program_verdict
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
from benchseal_runners.host.downloads import find_pinned
from benchseal_runners.ipo import problems
from benchseal_runners.ipo.asking import answer_task, write_program
from benchseal_runners.ipo.extraction import extract, publishable
from benchseal_runners.ipo.settings import IpoSettings
from benchseal_runners.ipo.system_calls import check_filter
from benchseal_runners.ipo.workers import default_jobs, open_pool, python_record
from benchseal_runners.model import Calls, Model, RefusalLimit
from benchseal_runners.model.troubles import trouble_in
from benchseal_runners.sandbox import (
    prepare_sandbox,
    sandbox_checks,
    sandbox_downloads,
    sandbox_environments,
    sandbox_record,
)
from benchseal_runners.sandbox.python import PYTHON
from benchseal_runners.settings import Settings

MAX_SKIPPED_SHOWN = 20
SAMPLING_FIELDS = ("temperature", "max_tokens")


class IpoRunner(Runner):
    name = "ipo"
    protocol = PROTOCOL.name
    may_change = ("spec.skipped*.reason",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.ipo = settings.of(IpoSettings)
        self.answers = self.ipo.answers if settings.model.configured else 0
        self.split = UNSET if self.ipo.split == "all" or not self.answers else self.ipo.split
        self.asks = bool(self.answers) or self.ipo.programs == "model"
        self.is_sampled = self.asks and self.ipo.temperature > 0
        sent = (*SAMPLING_FIELDS, "seed") if self.is_sampled else SAMPLING_FIELDS
        self.model = Model(settings.model, sent) if self.asks else None
        self.redact = Redactor().text

    @property
    def programs(self) -> Literal["reference", "samples", "model"]:
        if self.ipo.programs == "reference":
            return "reference"
        return "model" if self.ipo.programs == "model" else "samples"

    def _load(self, *, as_mbpp: bool = False) -> problems.Loaded:
        redact = None if self.ipo.problems in PINNED_SETS else self.redact
        return problems.load_problems(problems.problems_file(self.ipo.problems), redact, as_mbpp=as_mbpp)

    @cached_property
    def loaded(self) -> problems.Loaded:
        return self._load()

    def continue_from(self, recorded: Plan[IpoSpec]) -> None:
        """Keep the ids of a run that version 1 began, which called a user's problem 12 `Mbpp/12`."""
        wanted = recorded.carried.get(PROBLEMS)
        if sha256(self.carried[PROBLEMS]) == wanted:
            return
        renamed = self._load(as_mbpp=True)
        if sha256(encode_problems(renamed.problems.values())) == wanted:
            self.loaded = renamed
            for derived in ("samples", "chosen", "carried"):
                vars(self).pop(derived, None)

    @cached_property
    def samples(self) -> tuple[dict[str, str], list[SkippedRow]]:
        if self.programs != "samples":
            return {}, []
        path = problems.existing_file("ipo.programs", self.ipo.programs, ["reference", "model"])
        return problems.load_samples(path, self.loaded.problems, self.redact)

    @cached_property
    def chosen(self) -> tuple[str, ...]:
        """With a file of samples, only problems that have one."""
        available, (samples, _) = self.loaded.problems, self.samples
        if samples:
            available = {name: problem for name, problem in available.items() if name in samples}
        if self.ipo.ids is None:
            return tuple(available)
        lacking = "for which there is no sample" if samples else f"which is not in {self.ipo.problems}"
        return problems.chosen_ids(available, self.ipo.ids, lacking)

    @property
    def skipped(self) -> tuple[SkippedRow, ...]:
        return (*self.loaded.skipped, *self.samples[1])

    @cached_property
    def carried(self) -> dict[str, bytes]:
        samples = {SAMPLES: encode(self.samples[0])} if self.programs == "samples" else {}
        return {PROBLEMS: encode_problems(self.loaded.problems.values()), **samples}

    def skip_model(self) -> None:
        self.model = None

    def _is_to_fetch(self) -> bool:
        pinned = problems.PINNED_FILES.get(self.ipo.problems)
        return pinned is not None and find_pinned(pinned) is None

    def _describe(self) -> str:
        if self._is_to_fetch():
            return f"{PINNED_SETS[self.ipo.problems].title}, not fetched yet"
        if not self.chosen:
            raise CannotProceed("ipo.ids is empty.", "Name some problems, or leave it out for all.")
        if self.split and self.split not in map(split_of, self.chosen):
            raise CannotProceed(
                f"ipo.split is {self.split}, but no chosen problem of {self.ipo.problems} is in that split.",
                "About one problem in ten is held out, by its id. Use more problems, or ipo.split=all.",
            )
        skipped = f", {len(self.skipped):,} rows skipped" if self.skipped else ""
        return (
            f"{len(self.chosen):,} of {len(self.loaded.problems):,} problems of {self.ipo.problems}{skipped}"
        )

    def checks(self) -> Iterable[Check]:
        model = self.model.checks() if self.model else ()
        own = Check("IPO's system call filter", check_filter), Check("IPO problems", self._describe)
        return (*sandbox_checks(self.settings.sandbox), *own, *model)

    def downloads(self) -> Iterable[Download]:
        yield from sandbox_downloads(self.settings.sandbox)
        yield from PYTHON.downloads()
        if self._is_to_fetch():
            yield Download(PINNED_SETS[self.ipo.problems].title, 1, 1)
        yield from self.model.downloads() if self.model else ()

    def prepare(self) -> None:
        problems.problems_file(self.ipo.problems)
        prepare_sandbox(self.settings.sandbox)
        PYTHON.install()
        if self.model:
            self.model.prepare()

    def outline(self) -> Outline:
        tasks = f"tasks of the {self.split} split" if self.split else "tasks"
        asked = f"; {self.answers:,} {tasks} put to the model" if self.answers else ""
        headline = f"{self._describe()}; programs: {self.ipo.programs}{asked}"
        if self._is_to_fetch():
            return Outline(headline)
        self._warn_of_rows()
        commands = tuple(self._command(name) for name in self.chosen)
        return Outline(headline, commands=commands)

    def _command(self, problem: str) -> str:
        chosen, usual = asdict(replace(self.ipo, ids=(problem,), split="all")), asdict(IpoSettings())
        changed = (
            f"ipo.{key}={encode_line(value).decode().strip()}"
            for key, value in chosen.items()
            if value != usual[key]
        )
        options = [part for setting in changed for part in ("--set", setting)]
        return shlex.join(["benchseal", "run", "ipo", *options, "--out", f"out/ipo-{slug(problem)}"])

    def _warn_of_rows(self) -> None:
        for row in self.skipped[:MAX_SKIPPED_SHOWN]:
            say(f"Skipped {row}")
        if len(self.skipped) > MAX_SKIPPED_SHOWN:
            more = len(self.skipped) - MAX_SKIPPED_SHOWN
            say(f"Skipped {more:,} more rows. A run lists all in ipo/plan.json.")
        wordless = [name for name in self.chosen if not self.loaded.problems[name].prompt.strip()]
        if wordless and self.programs == "model":
            say(f"The model sees only a test of these problems, which have no `text`: {some(wordless)}")

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        self._warn_of_rows()
        built_in = self.ipo.problems == problems.BUILT_IN
        spec = IpoSpec(
            source=pinned_name(self.carried[PROBLEMS]) or (problems.BUILT_IN if built_in else "own"),
            problems=self.chosen,
            available=len(self.loaded.problems),
            programs=self.programs,
            seed=self.ipo.seed,
            synthetic=self.ipo.synthetic,
            tasks_per_kind=self.ipo.tasks_per_kind,
            answers=self.answers,
            max_tokens=self.ipo.max_tokens,
            model=self.model.identity() if self.model else None,
            sandbox=sandbox_record(self.settings.sandbox),
            python=python_record(),
            skipped=self.skipped,
            split=self.split,
            request_seconds=self.settings.model.request_seconds if self.asks else UNSET,
            temperature=float(self.ipo.temperature) if self.is_sampled else UNSET,
            sampling_seed=self.ipo.sampling_seed if self.is_sampled else UNSET,
        )
        stages = (
            Stage("programs", spec.program_units, self.settings.model.concurrency),
            Stage("triples", spec.problems, self.settings.jobs or default_jobs(), portable=True),
            Stage("answers", spec.answer_units, self.settings.model.concurrency),
        )
        inputs = {name: sha256(data) for name, data in self.carried.items()}
        conditions = self.model.conditions() if self.model else {}
        planned = Planned(spec, spec.units, stages, inputs, self.carried, conditions=conditions)
        return planned.with_locks([*sandbox_environments(self.settings.sandbox), PYTHON])

    def redone_with(self, units: Collection[str], evidence: Evidence[Any, Any, Any]) -> Iterable[str]:
        """Another program gives other triples, and so another sample of tasks."""
        written = [unit.removeprefix(PROGRAM_UNIT) for unit in units if unit.startswith(PROGRAM_UNIT)]
        return (*written, *evidence.plan.spec.answer_units) if written else ()

    def open(self, ctx: StageContext) -> AbstractContextManager[DoUnit]:
        stages = {"programs": self._programs, "triples": self._triples, "answers": self._answers}
        return stages[ctx.stage.name](ctx)

    @contextmanager
    def _programs(self, ctx: StageContext) -> Iterator[DoUnit]:
        assert self.model
        refusals = _refusal_limit(ctx, ctx.plan.spec.program_units)
        with self.model.open(ctx, self.name) as endpoint:

            def write(unit: str, calls: Calls) -> Written:
                problem = self.loaded.problems[unit.removeprefix(PROGRAM_UNIT)]
                written = write_program(calls, ctx.plan.spec, problem, self.redact)
                refusals.count(refused=refusal_in(written.exchanges) is not None)
                return written

            yield lambda unit, attachments: endpoint.perform(unit, attachments, partial(write, unit))

    @contextmanager
    def _triples(self, ctx: StageContext) -> Iterator[DoUnit]:
        # A Dask worker reads the files for itself.
        if {name: sha256(data) for name, data in self.carried.items()} != ctx.plan.inputs:
            raise CannotProceed(
                "The problems or samples on this machine are not those of the run's plan.",
                "Give every worker the same files.",
            )
        with open_pool(self.settings.sandbox, ctx.stage.jobs) as pool:

            def do(unit: str, attachments: Attachments) -> Extraction:
                problem, lines = self.loaded.problems[unit], list[dict[str, object]]()
                if self.programs == "model":
                    program = ctx.finished[PROGRAM_UNIT + unit].result.program
                else:
                    program = self.samples[0].get(unit, problem.reference)
                with pool.worker() as worker:
                    found = extract(worker, ctx.plan.spec, problem, program, lines.append)
                attachments[LOG] = b"".join(encode_line({"problem": unit, **line}) for line in lines).decode()
                return publishable(found, self.redact)

            yield do

    @contextmanager
    def _answers(self, ctx: StageContext) -> Iterator[DoUnit]:
        assert self.model
        spec: IpoSpec = ctx.plan.spec
        tasks = make_tasks(spec, {name: ctx.finished[name].result for name in spec.problems})
        asked = dict(zip(spec.answer_units, sample_tasks(spec, tasks), strict=False))
        refusals = _refusal_limit(ctx, asked)
        graders = min(ctx.stage.jobs, self.settings.jobs or default_jobs())
        with open_pool(self.settings.sandbox, graders) as pool, self.model.open(ctx, self.name) as endpoint:

            def ask(unit: str, calls: Calls) -> Answer:
                answer = answer_task(calls, spec, asked[unit], pool, self.redact)
                refusals.count(refused=refusal_in(answer.exchanges) is not None)
                return answer

            def do(unit: str, attachments: Attachments) -> Answer:
                if unit not in asked:
                    return Answer(None, None, "", (), None, ())
                return endpoint.perform(unit, attachments, partial(ask, unit))

            yield do

    def report(self, plan: Plan[IpoSpec], unit: str, result: Written | Extraction | Answer) -> UnitReport:
        if isinstance(result, Extraction):
            verdict = program_verdict(result, is_reference=plan.spec.programs == "reference")
            passed = verdict in ("passed", "no triple")
            return UnitReport(verdict, passed, is_listed=verdict != "passed" or plan.spec.programs == "model")
        prices = plan.spec.model.prices if plan.spec.model else None
        trouble = trouble_in(result.exchanges, "ipo.max_tokens")
        if isinstance(result, Written):
            verdict = unanswered_in(result.exchanges) or ("written" if result.program else "no program")
            return UnitReport(verdict, None, result.exchanges, prices, trouble)
        if result.task is None:
            return UnitReport(is_listed=False)
        passed = result.grade == "correct"
        verdict = "passed" if passed else f"failed: {result.grade}"
        return UnitReport(f"{verdict} ({result.task})", passed, result.exchanges, prices, trouble)

    def failures(self, evidence: Evidence[Any, Any, Any]) -> Iterable[str]:
        for name, found in extractions(evidence).items():
            if not found.reference_passed:
                yield f"{name}: the reference fails its tests; {evidence.record_path(evidence.units[name])}"


def _refusal_limit(ctx: StageContext, units: Collection[str]) -> RefusalLimit:
    refused = refused_units(ctx.finished)
    return RefusalLimit(len(units), sum(unit in refused for unit in units))
