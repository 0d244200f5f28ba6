"""Grade every recorded answer again, and run every test-time program again. No model is needed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from benchseal.format.records import brief
from benchseal.format.replay import ReplayVerdict
from benchseal.format.text import counted
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.rlvr.baselines import right_guesses
from benchseal.protocols.rlvr.curriculum import Curriculum, curriculum_of
from benchseal.protocols.rlvr.grading import completion_of
from benchseal.protocols.rlvr.records import (
    Answer,
    Attempt,
    Baselines,
    Evaluation,
    RlvrEvidence,
    RlvrResult,
    Rollout,
    Steps,
)
from benchseal.protocols.rlvr.schedule import Unit, has_trained, schedule
from benchseal_runners.api import Replayer, ReplayUnit
from benchseal_runners.engine.processors import across_processors
from benchseal_runners.ipo.replay import compare
from benchseal_runners.ipo.workers import default_jobs
from benchseal_runners.rlvr.grader import Grader, open_grader
from benchseal_runners.settings import Settings

Found = tuple[ReplayVerdict, str]


class _Replay:
    def __init__(self, curriculum: Curriculum, grader: Grader, results: Mapping[str, RlvrResult]) -> None:
        self._curriculum, self._grader, self._results = curriculum, grader, results

    def do(self, unit: Unit) -> Found:
        result = self._results[unit.id]
        if isinstance(result, Baselines):
            return self._baselines(result)
        if isinstance(result, Steps):
            tasks = self._curriculum.pool(unit, self._results).tasks
            groups = (group for groups in result.steps for group in groups)
            return self._answers(
                [(tasks[group.task], one) for group in groups for one in group.rollouts], "rollout"
            )
        assert isinstance(result, Evaluation)
        if result.programs:
            return self._programs(result.programs)
        return self._answers(list(zip(self._curriculum.held_out, result.answers, strict=True)), "answer")

    def _answers(self, recorded: Sequence[tuple[IpoTask, Rollout | Answer]], noun: str) -> Found:
        spec = self._curriculum.spec
        graded = self._grader.grades([(task.truth, completion_of(spec, one.reply)) for task, one in recorded])
        for (task, one), (_, earned) in zip(recorded, graded, strict=True):
            if earned != one.grade:
                return (
                    "disagreed",
                    f"{brief(one.reply)} for {task.id} is recorded as {one.grade}, but is {earned}",
                )
        return "agreed", f"the grades of {counted(len(recorded), noun)}"

    def _baselines(self, recorded: Baselines) -> Found:
        held_out = self._curriculum.held_out
        said, found = (
            set(right_guesses(held_out, one) or ()) for one in (recorded, self._grader.baselines())
        )
        if said == found:
            return "agreed", f"the baselines' rules give {counted(len(found), 'right answer')}"
        guess = min(said ^ found, key=lambda guess: (guess.task.id, guess.key))
        return (
            "disagreed",
            f"the rule {brief(guess.key)} {'solves' if guess in found else 'does not solve'} {guess.task.id}",
        )

    def _program(self, recorded: Attempt) -> Found:
        again = self._grader.attempt(recorded.problem, recorded.reply)
        if again.tested.program != recorded.tested.program:
            return "disagreed", f"{recorded.problem}: the program is not that of its reply"
        verdict, detail = compare(recorded.tested, again.tested)
        # An input that is too slow on one machine gives no triple there, which takes nothing from the others.
        if verdict != "disagreed" and recorded.practice.shown_program != again.practice.shown_program:
            verdict, detail = "disagreed", "its training tasks show another program"
        if verdict != "disagreed" and (
            made_up := set(recorded.practice.triples) - set(again.practice.triples)
        ):
            given = min(triple.input for triple in made_up)
            verdict, detail = (
                "disagreed",
                f"the training triple for {brief(given)} is not one that the program gives",
            )
        return verdict, f"{recorded.problem}: {detail}"

    def _programs(self, attempts: Sequence[Attempt]) -> Found:
        found = self._grader.each(self._program, attempts)
        for worst in ("disagreed", "not-replayed"):
            for verdict, detail in found:
                if verdict == worst:
                    return verdict, detail
        return "agreed", f"the tests and training triples of {counted(len(attempts), 'program')}"


def replayer(evidence: RlvrEvidence, settings: Settings) -> Replayer:
    """Replay one unit at a time, since each spreads its answers over all workers."""
    results = {unit: entry.result for unit, entry in evidence.units.items()}
    units = {unit.id: unit for unit in schedule(evidence.plan.spec)}
    checkable = tuple(
        unit
        for unit, result in results.items()
        if isinstance(result, Baselines | Evaluation) or (isinstance(result, Steps) and has_trained(result))
    )

    @contextmanager
    def opened(_: tuple[str, ...]) -> Iterator[ReplayUnit]:
        curriculum = curriculum_of(evidence)
        with open_grader(curriculum, settings.sandbox, settings.jobs or default_jobs(), str) as grader:
            replay = _Replay(curriculum, grader, results)
            yield lambda unit: across_processors(evidence, unit, replay.do(units[unit]))

    return Replayer(checkable, opened)
