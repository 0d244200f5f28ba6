"""Each task through real Aider. A task's own requests go out one at a time."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial

from msgspec.structs import replace

from benchseal.console import say
from benchseal.errors import BadEvidence, BenchsealError, CannotProceed
from benchseal.format.records import sha256
from benchseal.format.run_folder import Plan, RunnerName
from benchseal.format.text import counted
from benchseal.protocols.polyglot import PROTOCOL
from benchseal.protocols.polyglot.audit import cause_of
from benchseal.protocols.polyglot.deviations import PROMPTS, selfcheck_gap
from benchseal.protocols.polyglot.records import (
    PREFLIGHT,
    AiderRecord,
    Installed,
    PolyglotSpec,
    Rules,
    TaskRun,
    task_of,
    unit_ids,
)
from benchseal.protocols.shared.corpus import language_of
from benchseal.protocols.shared.model import REFUSALS
from benchseal.protocols.shared.model_use import dollars, model_use
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording.deviations import deviation_sentence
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
from benchseal_runners.exercism.aider.environment import AiderEnvironment, prompt_downloads
from benchseal_runners.exercism.corpus import (
    Corpus,
    Task,
    corpus_downloads,
    known_ids,
    load_corpus,
    select_ids,
)
from benchseal_runners.exercism.languages import (
    check_task,
    language_downloads,
    language_named,
    prepare_languages,
    toolchains,
)
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.model import Calls, Model, NeededContext, RefusalLimit
from benchseal_runners.polyglot.aider_process import AiderProcess
from benchseal_runners.polyglot.attempts import Solver
from benchseal_runners.polyglot.audit import facts_of
from benchseal_runners.polyglot.order import chosen_order, preflight_of
from benchseal_runners.polyglot.prompts import chosen_prompts
from benchseal_runners.polyglot.reports import task_report
from benchseal_runners.polyglot.settings import PolyglotSettings
from benchseal_runners.registry import runner_named
from benchseal_runners.sandbox import (
    open_sandbox,
    sandbox_checks,
    sandbox_downloads,
    sandbox_environments,
    sandbox_record,
)
from benchseal_runners.selfcheck.runner import default_jobs
from benchseal_runners.selfcheck.settings import SelfcheckSettings
from benchseal_runners.settings import Settings


class PolyglotRunner(Runner):
    name = "polyglot"
    protocol = PROTOCOL.name
    rests_on = ("selfcheck",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.chosen = settings.of(PolyglotSettings)
        sent = Rules(reasoning_effort=self.chosen.reasoning_effort).parameters
        self.model = Model(settings.model, sent)
        self.aider = AiderEnvironment(self.chosen.aider)
        self._install_ms = 0
        self._carries_prompts = True

    @cached_property
    def rules(self) -> Rules:
        rules = Rules(**{name: getattr(self.chosen, name) for name in Rules.__struct_fields__})
        if rules.output_tokens >= rules.context_tokens:
            raise CannotProceed(
                f"polyglot.output_tokens ({rules.output_tokens:,}) leaves no room for input "
                f"in polyglot.context_tokens ({rules.context_tokens:,}).",
                f"Lower it, such as with --set polyglot.output_tokens={max(1, rules.context_tokens // 4)}",
            )
        return rules

    @property
    def context(self) -> NeededContext:
        return NeededContext(self.name, self.chosen.context_tokens, self.chosen.output_tokens)

    @cached_property
    def corpus(self) -> Corpus:
        return load_corpus(self.chosen.corpus)

    @cached_property
    def tasks(self) -> dict[str, Task]:
        tasks = self.corpus.select(self.chosen.languages, self.chosen.tasks)
        for task in tasks.values():
            check_task(task)
        return tasks

    @cached_property
    def prompts(self) -> dict[str, str]:
        return chosen_prompts(self.chosen)

    def _order(self) -> tuple[str, ...]:
        """Without fetching anything: empty for a git URL that has not been read yet."""
        if (ids := known_ids(self.chosen.corpus)) is None:
            return ()
        return chosen_order(self.chosen.order, select_ids(ids, self.chosen.languages, self.chosen.tasks), ids)

    def left_out(self) -> BenchsealError | None:
        return self.model.left_out()

    def prerequisite(self) -> Runner:
        same = replace(
            self.settings.of(SelfcheckSettings), languages=self.chosen.languages, tasks=self.chosen.tasks
        )
        return runner_named("selfcheck", self.settings.replacing("selfcheck", same))

    def checks(self) -> Iterable[Check]:
        yield from sandbox_checks(self.settings.sandbox)
        yield Check("Polyglot's tasks", lambda: self.outline().headline)
        yield from self.model.checks()
        yield Check("model's context", lambda: self.model.diagnose_context(self.context))

    def downloads(self) -> Iterable[Download]:
        yield from corpus_downloads(self.chosen.corpus)
        yield from sandbox_downloads(self.settings.sandbox)
        yield from language_downloads(map(language_of, self._order()))
        yield from self.aider.downloads()
        yield from prompt_downloads()
        yield from self.model.downloads()

    def prepare(self) -> None:
        began = time.monotonic_ns()
        with open_sandbox(self.settings.sandbox) as sandbox:
            prepare_languages(sandbox, self.tasks.values())
        self.aider.install()
        _ = self.prompts
        self.model.prepare()
        self._install_ms += (time.monotonic_ns() - began) // 10**6

    def outline(self) -> Outline:
        how = f"{self.model.name}, up to {self.rules.attempts} attempts each"
        if not (order := self._order()):
            return Outline(f"each task for {how}; the corpus has yet to be fetched")
        preflight = preflight_of(order, self.chosen.preflight)
        rows = [{"task": task, "counts": "no: preflight"} for task in preflight]
        rows += [{"task": task, "counts": "yes"} for task in order]
        return Outline(f"{counted(len(order), 'task')} for {how}", tuple(rows))

    def continue_from(self, recorded: Plan[PolyglotSpec]) -> None:
        """An earlier release carried no prompts, and gave all of a sweep's repeats one seed."""
        self._carries_prompts = not PROMPTS.keys().isdisjoint(recorded.carried)
        added = self.rules.seed - recorded.spec.rules.seed
        if self.rules.temperature and 0 < added < self.settings.sweep.repeats:
            self.rules = replace(self.rules, seed=recorded.spec.rules.seed)

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        corpus, sandbox = self.corpus.record(self.tasks), sandbox_record(self.settings.sandbox)
        tools = toolchains(corpus.languages)
        selfcheck = earlier["selfcheck"].evidence if "selfcheck" in earlier else None
        if gap := selfcheck_gap(selfcheck, corpus.tasks, sandbox, tools):
            failed = selfcheck and earlier["selfcheck"].summary.status == "failed"
            raise (BadEvidence if failed else CannotProceed)(
                f"No model is scored before a passing self-check. {deviation_sentence(gap)}",
                "Fix what failed, or widen selfcheck.languages and selfcheck.tasks; then use a new --out.",
            )
        assert selfcheck
        order, packages = self._order(), self.aider.packages()
        spec = PolyglotSpec(
            model=self.model.identity(),
            rules=self.rules,
            aider=AiderRecord(packages["aider-chat"], self.aider.source_sha256(), packages),
            prompts={name: sha256(text.encode()) for name, text in self.prompts.items()},
            corpus=corpus,
            sandbox=sandbox,
            toolchains=tools,
            preflight=preflight_of(order, self.chosen.preflight),
            order=order,
            tasks={
                name: facts_of(task, selfcheck.units[name].result.reference.tests.passed)
                for name, task in self.tasks.items()
            },
        )
        # One stage, so that the preflight and the scored tasks meet the same server.
        units = unit_ids(spec)
        inputs = {"corpus": corpus.sha256, "aider": spec.aider.source_sha256}
        stage = Stage("tasks", units, self.settings.model.concurrency)
        changed = (name for name in self.prompts if spec.prompts[name] != PROMPTS[name])
        own_prompts = {name: self.prompts[name].encode() for name in changed if self._carries_prompts}
        planned = Planned(spec, units, (stage,), inputs, own_prompts, conditions=self.model.conditions())
        languages = [language_named(name).environment for name in corpus.languages]
        return planned.with_locks(
            [*sandbox_environments(self.settings.sandbox), *languages, self.aider.python]
        )

    def report(self, plan: Plan[PolyglotSpec], unit: str, result: TaskRun) -> UnitReport:
        return task_report(plan.spec, unit, result)

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        spec: PolyglotSpec = ctx.plan.spec
        tried = {unit: entry.result for unit, entry in ctx.finished.items()}
        refused = [unit for unit in spec.order if unit in tried and cause_of(tried[unit]) in REFUSALS]
        refusals = RefusalLimit(len(spec.order), len(refused))
        with ExitStack() as stack:
            began = time.monotonic_ns()
            sandbox = stack.enter_context(open_sandbox(self.settings.sandbox))
            aider = stack.enter_context(AiderProcess(sandbox, self.aider, spec.rules))
            ctx.note(Installed(self._install_ms, (time.monotonic_ns() - began) // 10**6), {})
            endpoint = stack.enter_context(
                self.model.open(ctx, self.name, self.context, "polyglot.task_seconds")
            )
            processor = SoloRetry(ctx.stage.jobs, self.settings.jobs or default_jobs())
            solver = Solver(sandbox, aider, spec.rules, self.prompts, processor, endpoint.wire.address.local)
            preflight = {unit: run for unit, run in tried.items() if unit.startswith(PREFLIGHT)}
            preflight_lock = threading.Lock()

            def solve(unit: str, attachments: Attachments, calls: Calls) -> TaskRun:
                run = solver.solve(self.tasks[task_of(unit)], calls, attachments)
                refusals.count(refused=cause_of(run) in REFUSALS, scored=not unit.startswith(PREFLIGHT))
                return run

            def do(unit: str, attachments: Attachments) -> TaskRun:
                work = partial(solve, unit, attachments)
                run = endpoint.perform(
                    unit, attachments, work, lambda run: run.out_of_time and not run.passed
                )
                if unit.startswith(PREFLIGHT):
                    with preflight_lock:
                        preflight[unit] = run
                        if len(preflight) == len(spec.preflight):
                            say(_preflight_report(spec, list(preflight.values()), ctx.stage.jobs))
                return run

            yield do


def _preflight_report(spec: PolyglotSpec, runs: list[TaskRun], at_once: int) -> str:
    outcomes = ", ".join(cause_of(run) or "passed" for run in runs)
    scale = len(spec.order) / len(runs)
    minutes = (
        scale
        * sum(item.edit_ms + item.test.duration_ms for run in runs for item in run.attempts)
        / 60000
        / at_once
    )
    cost = model_use(spec.model, (exchange for run in runs for exchange in run.exchanges)).cost_microusd
    price = "" if cost is None else f" and {dollars(round(scale * cost))}"
    report = f"\nPreflight, not scored: {outcomes}. At this rate the run takes {minutes:,.0f} min{price}."
    if any(item.edit.applied for run in runs for item in run.attempts):
        return report
    check = "Check the server's chat template and polyglot.output_tokens."
    return f"{report}\nWarning: no reply held an edit. {check}"
