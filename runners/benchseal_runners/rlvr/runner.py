"""Plan an RLVR run, and start what its units need: the training processes and the sandbox."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from benchseal.console import say
from benchseal.errors import BenchsealError, CannotProceed
from benchseal.explaining import install_advice
from benchseal.format.records import MAX_RECORD_BYTES, encode_line, sha256
from benchseal.format.run_folder import Plan, RunnerName, unit_folder
from benchseal.format.text import counted
from benchseal.protocols.ipo.records import KINDS, IpoEvidence
from benchseal.protocols.mnist.records import Device
from benchseal.protocols.rlvr import PROTOCOL
from benchseal.protocols.rlvr.curriculum import Curriculum
from benchseal.protocols.rlvr.records import (
    SECOND_SUITE,
    Question,
    RlvrResult,
    RlvrSpec,
    Steps,
    Training,
)
from benchseal.protocols.rlvr.schedule import evaluation_id, schedule, weights_source
from benchseal.protocols.shared.model import ModelIdentity
from benchseal.sealing.redaction import Redactor
from benchseal.verifier.summaries import RunnerOutcome
from benchseal.wording import meaning_of
from benchseal.wording.rlvr import ALGORITHMS, unit_result
from benchseal_runners.api import (
    Check,
    DoUnit,
    Download,
    Outline,
    Planned,
    Runner,
    Stage,
    StageContext,
    Trouble,
    UnitReport,
)
from benchseal_runners.host.quotas import cores
from benchseal_runners.ipo.problems import chosen_ids
from benchseal_runners.ipo.workers import default_jobs, python_record
from benchseal_runners.model.weights import Weights
from benchseal_runners.registry import runner_named
from benchseal_runners.rlvr import policy
from benchseal_runners.rlvr.grader import open_grader
from benchseal_runners.rlvr.messages import Setup
from benchseal_runners.rlvr.second_suite import load_questions
from benchseal_runners.rlvr.session import Session, work_folder
from benchseal_runners.rlvr.settings import RlvrSettings
from benchseal_runners.sandbox import (
    prepare_sandbox,
    sandbox_checks,
    sandbox_downloads,
    sandbox_environments,
    sandbox_record,
)
from benchseal_runners.sandbox.python import PYTHON
from benchseal_runners.settings import Settings
from benchseal_runners.training.device import check_triton_can_compile, chosen_device, usable_gpus

LIBRARIES = ("torch", "transformers", "trl", "peft", "accelerate", "datasets")
MAX_UNIT_TOKENS = MAX_RECORD_BYTES // 16
"""So that a unit's replies fit in its record, even if they are full of long tokens and escapes."""

_NO_SIGNAL = Trouble(
    "had no rollout that was better than the others of its group, so they taught nothing",
    "A model that never finds the format needs rlvr.warm_start_steps, rlvr.prefill or more rlvr.max_tokens.",
)


class RlvrRunner(Runner):
    name = "rlvr"
    protocol = PROTOCOL.name
    rests_on = PROTOCOL.rests_on
    runs_own_model = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.rlvr = chosen = settings.of(RlvrSettings)
        source = (
            (chosen.model, chosen.revision)
            if chosen.model
            else (settings.model.serve, settings.model.revision)
        )
        self.weights = Weights(source[0] or "", source[1])
        self.redact = Redactor().text
        self._ipo: IpoEvidence | None = None

    def left_out(self) -> BenchsealError | None:
        if self.weights.source:
            return None
        return CannotProceed(
            "There is no model to train.", "Set rlvr.model to a Hugging Face id or a folder."
        )

    def prerequisite(self) -> Runner | None:
        return runner_named("ipo", self.settings) if self.rlvr.tasks == "ipo" else None

    @cached_property
    def device(self) -> Device:
        return chosen_device(self.rlvr.device)

    @cached_property
    def processes(self) -> int:
        gpus = len(usable_gpus(sys.executable, "rlvr.device=cpu")) if self.device == "cuda" else 0
        count = self.rlvr.processes or gpus or 1
        if gpus and count > gpus:
            raise CannotProceed(f"rlvr.processes is {count}, but torch finds {counted(gpus, 'GPU')}.")
        if self.rlvr.prompts % count:
            raise CannotProceed(
                f"rlvr.prompts is {self.rlvr.prompts}, which {count} processes cannot share equally.",
                f"Make it a multiple of {count}, or set rlvr.processes.",
            )
        return count

    @cached_property
    def questions(self) -> list[Question]:
        return load_questions(self.rlvr.second_suite, self.redact)[: self.rlvr.eval_tasks]

    def _libraries(self) -> dict[str, str]:
        try:
            return {name: version(name) for name in LIBRARIES}
        except PackageNotFoundError as error:
            cause = f"RLVR needs the package {error.name}, which is not installed."
            raise CannotProceed(cause, install_advice(["rlvr"])) from None

    def _check_model(self) -> str:
        libraries = self._libraries()
        if not self.weights.on_hub and not any(self.weights.folder.glob("*.safetensors")):
            raise CannotProceed(
                f"{self.weights.source!r} is neither a Hugging Face id nor a folder of safetensors.",
                "Correct rlvr.model. A GGUF file cannot be trained.",
            )
        return f"{self.weights.name}, by TRL {libraries['trl']} and PEFT {libraries['peft']}"

    def _check_settings(self) -> str:
        rlvr = self.rlvr
        if rlvr.test_time is not None and (not rlvr.test_time or rlvr.tasks == "easy"):
            raise CannotProceed(
                "rlvr.test_time needs problems of an IPO run, and has none.",
                'Name some under rlvr.tasks = "ipo", or leave it out to train on held-out tasks.',
            )
        steps = min(rlvr.steps, rlvr.checkpoint_steps)
        sizes = {
            "checkpoint_steps, prompts, samples and max_tokens": steps
            * rlvr.prompts
            * rlvr.samples
            * (rlvr.max_tokens + 16),
            "eval_tasks and max_tokens": rlvr.eval_tasks * rlvr.max_tokens,
            "test_time and program_tokens": len(rlvr.test_time or ()) * rlvr.program_tokens * 4,
        }
        for names, tokens in sizes.items():
            if tokens > MAX_UNIT_TOKENS:
                raise CannotProceed(
                    f"Together, {names} in [rlvr] allow more text than fits in one record.",
                    f"Lower their product by a factor of {tokens / MAX_UNIT_TOKENS + 0.05:.1f}.",
                )
        where = counted(self.processes, "GPU") if self.device == "cuda" else "the CPU"
        return f"{where}; {counted(len(self.questions), 'question')} in the second suite"

    def checks(self) -> Iterable[Check]:
        own = (Check("RLVR's model", self._check_model), Check("RLVR's training", self._check_settings))
        on_cuda = (
            [Check("a C compiler for Triton", check_triton_can_compile)] if self.device == "cuda" else []
        )
        return (*sandbox_checks(self.settings.sandbox), *own, *on_cuda)

    def downloads(self) -> Iterable[Download]:
        return (*sandbox_downloads(self.settings.sandbox), *PYTHON.downloads(), *self.weights.downloads())

    def prepare(self) -> None:
        prepare_sandbox(self.settings.sandbox)
        PYTHON.install()
        self.weights.prepare()

    def outline(self) -> Outline:
        rlvr = self.rlvr
        tasks = "the built-in easy tasks" if rlvr.tasks == "easy" else "the IPO tasks"
        tasks = f"its own programs for {counted(len(rlvr.test_time), 'problem')}" if rlvr.test_time else tasks
        rollouts = 2 * rlvr.rounds * rlvr.steps * rlvr.prompts * rlvr.samples
        return Outline(
            f"{ALGORITHMS[rlvr.algorithm]} of {self.weights.name} on {tasks}: "
            f"{counted(rlvr.rounds, 'round')} of {counted(rlvr.steps, 'step')} in each of two arms, "
            f"{rollouts:,} rollouts in all"
        )

    def _spec(self) -> RlvrSpec:
        rlvr = self.rlvr
        test_time: tuple[str, ...] = ()
        if self._ipo and rlvr.test_time:
            available = dict.fromkeys(self._ipo.plan.spec.problems)
            test_time = chosen_ids(
                available, rlvr.test_time, "which the IPO run does not have", "rlvr.test_time"
            )
        is_halved = self.device == "cuda" and rlvr.lora_rank > 0
        return RlvrSpec(
            tasks=rlvr.tasks,
            test_time=test_time,
            kinds=tuple(kind for kind in KINDS if kind in rlvr.kinds),
            max_prompt_characters=rlvr.max_prompt_characters,
            max_answer_characters=rlvr.max_answer_characters,
            held_out_percent=rlvr.held_out_percent,
            eval_tasks=rlvr.eval_tasks,
            prefill=rlvr.prefill,
            max_tokens=rlvr.max_tokens,
            program_tokens=rlvr.program_tokens,
            seed=rlvr.seed,
            training=Training(**{name: getattr(rlvr, name) for name in Training.__struct_fields__}),
            model=ModelIdentity(self.weights.name, "served", files=self.weights.hashes()),
            device=self.device,
            processes=self.processes,
            dtype=("bfloat16" if is_halved else "float32") if rlvr.dtype == "auto" else rlvr.dtype,
            libraries=self._libraries(),
            sandbox=sandbox_record(self.settings.sandbox),
            python=python_record(),
        )

    def plan(self, earlier: Mapping[RunnerName, RunnerOutcome]) -> Planned:
        if self.rlvr.tasks == "ipo":
            self._ipo = earlier["ipo"].evidence if "ipo" in earlier else None
            if self._ipo is None or not self._ipo.finished:
                raise CannotProceed("RLVR takes its tasks from the IPO pipeline, which has not finished.")
        spec = self._spec()
        curriculum = Curriculum(spec, self._ipo)
        if not spec.test_time and not (curriculum.held_out and curriculum.training.tasks):
            raise CannotProceed(
                f"{counted(len(curriculum.problems), 'problem')} give {len(curriculum.training.tasks):,} "
                f"tasks to train on and {len(curriculum.held_out):,} to hold out, and both are needed.",
                "Use more problems, or change rlvr.held_out_percent or the limits on kinds and lengths.",
            )
        units = tuple(unit.id for unit in schedule(spec))
        carried = {SECOND_SUITE: b"".join(map(encode_line, self.questions))}
        inputs = {**curriculum.hashes(), SECOND_SUITE: sha256(carried[SECOND_SUITE])}
        conditions = {
            "micro_batch": str(self.rlvr.micro_batch),
            "activation_checkpointing": str(self.rlvr.activation_checkpointing).lower(),
        }
        if commit := self.weights.commit:
            conditions["revision"] = commit
        planned = Planned(spec, units, (Stage("rounds", units),), inputs, carried, conditions=conditions)
        return planned.with_locks([*sandbox_environments(self.settings.sandbox), PYTHON])

    @contextmanager
    def open(self, ctx: StageContext) -> Iterator[DoUnit]:
        curriculum = Curriculum(ctx.plan.spec, self._ipo)
        setup = Setup(
            spec=ctx.plan.spec,
            base=str(self.weights.folder),
            scratch="",
            threads=max(1, (self.settings.jobs or cores()) // self.processes),
            micro_batch=self.rlvr.micro_batch,
            activation_checkpointing=self.rlvr.activation_checkpointing,
        )
        jobs = self.settings.jobs or default_jobs()
        with (
            open_grader(curriculum, self.settings.sandbox, jobs, self.redact) as grader,
            policy.started(setup, work_folder(ctx)) as model,
        ):
            yield Session(ctx, curriculum, self.questions, model, grader, self.redact).do

    def report(self, plan: Plan[Any], unit: str, result: RlvrResult) -> UnitReport:
        steps = result.steps if isinstance(result, Steps) and unit.startswith("trained") else ()
        grades = [{one.grade for one in group.rollouts} for groups in steps for group in groups]
        is_stuck = bool(grades) and all(group in ({"malformed"}, {"wrong"}) for group in grades)
        return UnitReport(unit_result(result), trouble=_NO_SIGNAL if is_stuck else None)

    def finished(self, run: Path, outcome: RunnerOutcome) -> None:
        assert outcome.evidence
        say("\n".join(meaning_of(outcome).shows))
        spec, results = (
            outcome.evidence.plan.spec,
            {name: one.result for name, one in outcome.evidence.units.items()},
        )
        last = next(
            unit for unit in schedule(spec) if unit.id == evaluation_id("trained", spec.training.rounds)
        )
        if source := weights_source(last, results):
            say(f"The trained weights are in {run / unit_folder(self.name, source)}")
