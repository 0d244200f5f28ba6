"""What the model is asked, in training and in evaluation alike."""

from collections.abc import Iterable, Mapping

from benchseal.protocols.ipo.records import IpoProblem
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.rlvr.curriculum import Curriculum
from benchseal.protocols.rlvr.records import PREFILL, QUESTION_TOKENS, Question, RlvrSpec
from benchseal_runners.ipo.asking import program_prompt
from benchseal_runners.rlvr.messages import Prompt


def task_prompt(spec: RlvrSpec, task: IpoTask) -> Prompt:
    return Prompt(task.prompt, PREFILL if spec.prefill else "", spec.max_tokens)


def evaluation_prompts(
    curriculum: Curriculum, problems: Mapping[str, IpoProblem], questions: Iterable[Question]
) -> list[Prompt]:
    """List the prompts in the order of an evaluation's record: tasks or problems, then the second suite."""
    spec = curriculum.spec
    return [
        *(task_prompt(spec, task) for task in curriculum.held_out),
        *(Prompt(program_prompt(problems[name]), "", spec.program_tokens) for name in spec.test_time),
        *(Prompt(question.question, "", QUESTION_TOKENS) for question in questions),
    ]
