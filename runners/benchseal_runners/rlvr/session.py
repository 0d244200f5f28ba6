"""Do a run's units in turn: baselines, evaluations, the warm start, and steps between checkpoints."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.records import encode_line, sha256
from benchseal.format.run_folder import unit_folder
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.rlvr.curriculum import Curriculum, TaskPool
from benchseal.protocols.rlvr.grading import completion_of, group_rewards, in_form
from benchseal.protocols.rlvr.records import (
    TOKENS,
    Answer,
    Baselines,
    Evaluation,
    Group,
    Question,
    Recall,
    RlvrResult,
    Rollout,
    Steps,
    WarmStart,
)
from benchseal.protocols.rlvr.schedule import Unit, schedule, weights_source
from benchseal_runners.api import Attachments, StageContext
from benchseal_runners.host.activity import doing
from benchseal_runners.rlvr.advantages import training_values
from benchseal_runners.rlvr.grader import Grader
from benchseal_runners.rlvr.messages import Supervise, Train
from benchseal_runners.rlvr.policy import Policy
from benchseal_runners.rlvr.prompts import evaluation_prompts, task_prompt


def work_folder(ctx: StageContext) -> Path:
    """Give the folder of the trainer's logs and checkpoints, which are never sealed."""
    folder = ctx.work.absolute() / "rlvr"
    folder.mkdir(exist_ok=True)
    return folder


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


class Session:
    def __init__(
        self,
        ctx: StageContext,
        curriculum: Curriculum,
        questions: Sequence[Question],
        policy: Policy,
        grader: Grader,
        redact: Callable[[str], str],
    ) -> None:
        self._spec, self._curriculum, self._questions = curriculum.spec, curriculum, questions
        self._policy, self._grader, self._redact = policy, grader, redact
        self._run = ctx.work.absolute().parent
        self._checkpoints, self._out = (work_folder(ctx) / name for name in ("checkpoints", "weights"))
        self._units = {unit.id: unit for unit in schedule(self._spec)}
        self._results: dict[str, RlvrResult] = {unit: entry.result for unit, entry in ctx.finished.items()}
        self._is_training = False

    def do(self, name: str, attachments: Attachments) -> RlvrResult:
        unit = self._units[name]
        result: RlvrResult
        if unit.kind is Baselines:
            result = self._grader.baselines()
        elif unit.kind is WarmStart:
            result = self._warm_start(unit, attachments)
        elif unit.kind is Steps:
            result = self._steps(unit, attachments)
        else:
            result = self._evaluate(unit, attachments)
        self._results[name] = result
        return result

    def _weights(self, unit: Unit) -> Path | None:
        """Find the sealed file that a unit starts from, so that what is evaluated is what is published."""
        source = weights_source(unit, self._results)
        return self._run / unit_folder("rlvr", source) / self._spec.training.weights_file if source else None

    def _attach_weights(self, attachments: Attachments) -> None:
        self._policy.wait_until_saved()
        attachments.update({path.name: path for path in sorted(self._out.iterdir())})

    def _evaluate(self, unit: Unit, attachments: Attachments) -> Evaluation:
        shutil.rmtree(self._checkpoints, ignore_errors=True)
        spec, tasks, weights = self._spec, self._curriculum.held_out, self._weights(unit)
        problems = self._grader.problems if spec.test_time else {}
        with doing("generating"):
            replies = self._policy.generate(
                weights, evaluation_prompts(self._curriculum, problems, self._questions)
            )
        texts = [self._redact(reply.text) for reply in replies]
        # The tokens of a redacted reply would spell the secret.
        tokens = (one.tokens if one.text == text else () for one, text in zip(replies, texts, strict=True))
        attachments[TOKENS] = encode_line(
            [(ids, one.ended) for ids, one in zip(tokens, replies, strict=True)]
        )
        with doing("grading"):
            answered = list(zip(tasks, texts, strict=False))
            graded = self._grader.grades([(task.truth, completion_of(spec, text)) for task, text in answered])
            written = zip(spec.test_time, texts, strict=False)
            programs = self._grader.each(lambda pair: self._grader.attempt(*pair), written)
        recalled = zip(self._questions, texts[len(tasks) + len(programs) :], strict=True)
        return Evaluation(
            weights=file_sha256(weights) if weights else None,
            answers=tuple(
                Answer(task.id, text, *found) for (task, text), found in zip(answered, graded, strict=True)
            ),
            programs=tuple(programs),
            second_suite=tuple(Recall(question.id, text) for question, text in recalled),
        )

    def _warm_start(self, unit: Unit, attachments: Attachments) -> WarmStart:
        pool = self._curriculum.pool(unit, self._results)
        examples = pool.examples()
        if examples:
            shown = ((task_prompt(self._spec, pool.tasks[one.task]), in_form(one.answer)) for one in examples)
            self._policy.tell_all(Supervise(tuple(shown), str(_emptied(self._out))))
            with doing("training"):
                self._attach_weights(attachments)
        return WarmStart(examples)

    def _steps(self, unit: Unit, attachments: Attachments) -> Steps:
        pool, weights = self._curriculum.pool(unit, self._results), self._weights(unit)
        started_from = file_sha256(weights) if weights else None
        if not pool.tasks:
            return Steps(started_from, ())
        self._keep_only_checkpoint(unit.steps[0] - 1)
        if not self._is_training:
            self._start_round(unit, pool, weights)
        steps = tuple(self._step(unit, step, pool.batch(unit.round, step)) for step in unit.steps)
        with doing("saving"):
            if unit.keeps_weights:
                self._attach_weights(attachments)
            else:
                self._policy.wait_until_saved()
        self._is_training = not unit.keeps_weights
        return Steps(started_from, steps)

    def _keep_only_checkpoint(self, step: int) -> None:
        """Keep the checkpoint of the last recorded step. A later one is of steps that a kill has lost."""
        kept = self._checkpoints / f"checkpoint-{step}"
        if step and not kept.is_dir():
            raise CannotProceed(
                f"The round cannot go on from step {step}, because its checkpoint {kept} is gone.",
                "Resume in the run folder that has it, or choose a new --out.",
            )
        for other in set(self._checkpoints.glob("checkpoint-*")) - {kept}:
            shutil.rmtree(other)

    def _start_round(self, unit: Unit, pool: TaskPool, weights: Path | None) -> None:
        spec = self._spec
        tasks = (task for step in range(1, spec.training.steps + 1) for task in pool.batch(unit.round, step))
        job = Train(
            weights=str(weights) if weights else None,
            prompts=tuple(task_prompt(spec, task) for task in tasks),
            seed=int(sha256(f"{spec.seed}/{unit.arm}/{unit.round}".encode())[:7], 16),
            checkpoints=str(self._checkpoints),
            resume_after=unit.steps[0] - 1,
            out=str(_emptied(self._out)),
        )
        self._policy.tell_all(job)

    def _step(self, unit: Unit, step: int, tasks: Sequence[IpoTask]) -> tuple[Group, ...]:
        spec, samples = self._spec, self._spec.training.samples
        with doing(f"step {step}"):
            sampled = self._policy.rollouts()
        first = (step - 1) * len(tasks)
        if sampled.places != tuple(first + place // samples for place in range(len(tasks) * samples)):
            raise CannotProceed(f"TRL sampled other tasks at step {step} than it was given.")
        replies = list(map(self._redact, sampled.replies))
        with doing(f"grading step {step}"):
            answers = [
                (tasks[place // samples].truth, completion_of(spec, text))
                for place, text in enumerate(replies)
            ]
            graded = self._grader.grades(answers)
        groups = []
        for number, task in enumerate(tasks):
            own = slice(number * samples, (number + 1) * samples)
            rewards = group_rewards(spec, unit, step, number, [earned for _, earned in graded[own]])
            rows = zip(replies[own], graded[own], rewards, strict=True)
            groups.append(
                Group(task.id, tuple(Rollout(text, *found, reward) for text, found, reward in rows))
            )
        given = [[rollout.reward for rollout in group.rollouts] for group in groups]
        self._policy.reward(training_values(spec.training.algorithm, [task.kind for task in tasks], given))
        return tuple(groups)
