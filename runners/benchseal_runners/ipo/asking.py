"""The requests to the model: a problem to write a program for, or a task to answer."""

import re
from collections.abc import Callable

from benchseal.protocols.ipo.grading import Call, grade
from benchseal.protocols.ipo.records import Answer, IpoProblem, IpoSpec, Written
from benchseal.protocols.ipo.rows import messages
from benchseal.protocols.ipo.tasks import IpoTask
from benchseal.protocols.shared.model import unanswered_in
from benchseal.protocols.shared.replies import split_thinking
from benchseal_runners.ipo.calls import returns
from benchseal_runners.ipo.problems import Redact
from benchseal_runners.ipo.workers import Pool
from benchseal_runners.model import Calls

_FORM = (
    "Reply with the whole program, imports included, in one ```python block. Use only the standard library."
)
_BLOCK = re.compile(r"^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)


def program_prompt(problem: IpoProblem) -> str:
    """Build the prompt that asks for a problem's program.

    MBPP's wording names no function, so its first assert is shown. The others stay hidden.
    """
    if problem.function_name:
        return f"Write the function `{problem.function_name}`.\n\n```python\n{problem.prompt}\n```\n\n{_FORM}"
    example = next((test for test in problem.tests if test.startswith("assert")), problem.tests[-1])
    return f"{problem.prompt}\n\nIt must pass tests like this one:\n\n```python\n{example}\n```\n\n{_FORM}"


def program_in(reply: str) -> str:
    """Extract the program from a reply, and never from its thinking."""
    return first_program(split_thinking(reply).answer)


def first_program(answer: str) -> str:
    """Extract the first code block that defines a function, even if it was cut off.

    Without one it is the first block, or else the whole answer.
    """
    text = answer.replace("\r\n", "\n")
    blocks: list[str] = _BLOCK.findall(text)
    return next((block for block in blocks if "def " in block), blocks[0] if blocks else text.strip())


def write_program(calls: Calls, spec: IpoSpec, problem: IpoProblem, redact: Redact) -> Written:
    reply = calls.chat([{"role": "user", "content": program_prompt(problem)}], "program", **spec.sampling)
    return Written(redact(program_in(reply.message.completion)), calls.exchanges)


def recording(pool: Pool, returned: list[str | None], redact: Redact) -> Callable[[Call], str | None]:
    """Make a function that runs a call in the sandbox, and appends its value to `returned`."""

    def run(call: Call) -> str | None:
        with pool.worker() as worker:
            value = returns(worker, call)
        returned.append(value if value is None else redact(value))
        return returned[-1]

    return run


def answer_task(calls: Calls, spec: IpoSpec, task: IpoTask, pool: Pool, redact: Redact) -> Answer:
    """Ask the model one task, and grade its answer.

    What is graded is what the record will hold, so that the verifier comes to the same grade.
    """
    completion = redact(calls.chat(messages(task), task.kind, **spec.sampling).message.completion)
    if cause := unanswered_in(calls.exchanges):
        return Answer(task.id, task.kind, "", (), cause, calls.exchanges)
    returned: list[str | None] = []
    earned = grade(task.truth, completion, recording(pool, returned, redact))
    return Answer(task.id, task.kind, completion, tuple(returned), earned, calls.exchanges)
