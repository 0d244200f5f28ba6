"""From a reply to its grade, and from a group's grades to the rewards that it is trained with."""

import re
from collections.abc import Sequence

from benchseal.format.records import decode, sha256
from benchseal.protocols.ipo.grading import REWARDS, Call, Truth, grade
from benchseal.protocols.ipo.records import Extraction, Grade, program_passed
from benchseal.protocols.rlvr.records import PREFILL, Calls, Question, RlvrSpec
from benchseal.protocols.rlvr.schedule import Unit
from benchseal.protocols.shared.replies import THINK, split_thinking


def completion_of(spec: RlvrSpec, reply: str) -> str:
    """Give what is graded: the reply after any prefill, in the form that the public rewards read."""
    return split_thinking((PREFILL if spec.prefill else "") + reply, [THINK]).completion


def in_form(answer: str) -> str:
    """Put an answer between the tags, with no thinking."""
    return f"{PREFILL}{answer}</answer>"


def recorded_grade(truth: Truth, completion: str, returned: Calls) -> Grade | None:
    """Grade a completion by its recorded calls. None if grading makes more or fewer than those."""
    made = 0

    def returns(_: Call) -> str | None:
        nonlocal made
        made += 1
        return returned[made - 1] if made <= len(returned) else None

    earned = grade(truth, completion, returns)
    return earned if made == len(returned) else None


def program_grade(tested: Extraction) -> Grade:
    """Grade a program of test-time training. It is malformed if it does not parse or lacks the function."""
    if program_passed(tested, is_reference=False):
        return "correct"
    unusable = any(
        item.of == "program" and item.reason in ("syntax-error", "no-function") for item in tested.rejections
    )
    return "malformed" if unusable else "wrong"


def group_rewards(spec: RlvrSpec, unit: Unit, step: int, group: int, grades: Sequence[Grade]) -> list[float]:
    """Give each rollout's reward. A shuffle keeps a group's rewards, and deals them out by the seed."""
    rewards = [REWARDS[earned] for earned in grades]
    if unit.arm == "trained" and spec.training.rewards == "true":
        return rewards
    salt = f"{spec.seed}/{unit.arm}/{unit.round}/{step}/{group}"
    order = sorted(range(len(rewards)), key=lambda place: sha256(f"{salt}/{place}".encode()))
    return [rewards[place] for place in order]


def decode_questions(data: bytes) -> dict[str, Question]:
    questions = (decode(line, Question) for line in data.splitlines())
    return {question.id: question for question in questions}


def holds_answer(text: str, answer: str) -> bool:
    """Say whether a text has the answer as whole words or a whole number, in any case."""
    pattern = rf"(?<![a-z0-9])(?<![0-9][.,]){re.escape(answer)}(?![a-z0-9]|[.,][0-9])"
    return re.search(pattern, text, re.ASCII | re.IGNORECASE) is not None
