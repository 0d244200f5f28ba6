"""One task: Aider edits, the tests run, and after a failure the model gets their output."""

import difflib
import re
import time
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from benchseal.protocols.polyglot.records import Attempt, Rules, TaskRun
from benchseal_runners.api import Attachments
from benchseal_runners.exercism.corpus import Task
from benchseal_runners.exercism.languages import Tested, laid_out, run_tests
from benchseal_runners.host.activity import doing
from benchseal_runners.host.solo_retry import SoloRetry
from benchseal_runners.model import Calls, Reply
from benchseal_runners.polyglot.aider_process import AiderProcess
from benchseal_runners.polyglot.audit import audit
from benchseal_runners.polyglot.prompts import (
    first_message,
    is_missing_dependency,
    lines_starting,
    next_message,
)
from benchseal_runners.sandbox import Sandbox, TaskFolder

_OWN_TIME_LIMIT = re.compile(r"timed out|exceeded timeout|timeout(exception|error)", re.IGNORECASE)
"""How test tools report a test that passed a limit of its own."""


class _Clock:
    """A task's time, which stands still while the endpoint is at fault, or other tasks are in its way."""

    def __init__(self, calls: Calls, seconds: int, processor: SoloRetry | None) -> None:
        """With `processor`, the model runs on this machine, and so rests while a test runs alone."""
        self._calls = calls
        self._processor = processor
        self._end = time.monotonic() + seconds
        self.lost_ms = 0
        self.ran_out = False

    def deadline(self) -> float:
        return self._end + self.lost_ms / 1000

    def give_back(self, seconds: float) -> None:
        self._end += seconds

    def is_up(self) -> bool:
        self.ran_out |= time.monotonic() >= self.deadline()
        return self.ran_out

    def ask(self, body: Mapping[str, Any], purpose: str) -> Reply | None:
        if self.is_up():
            return None
        began = time.monotonic()
        with self._processor.together() if self._processor else nullcontext():
            self.give_back(time.monotonic() - began)
            reply = self._calls.send(body, purpose, self.deadline() - time.monotonic())
        self.lost_ms += reply.lost_ms
        self.ran_out = reply.exchange.outcome == "timeout"
        return reply


def texts_of(files: Mapping[str, bytes | None]) -> dict[str, str]:
    """Aider can show a model only text."""
    texts = {}
    for path, data in files.items():
        with suppress(UnicodeDecodeError):
            if data is not None:
                texts[path] = data.decode("utf-8-sig")
    return texts


def _diff(before: Mapping[str, str], changed: Mapping[str, str]) -> str:
    lines = (
        difflib.unified_diff(
            before.get(path, "").splitlines(), text.splitlines(), f"a/{path}", f"b/{path}", lineterm=""
        )
        for path, text in changed.items()
    )
    return "".join(f"{line}\n" for file in lines for line in file)


def first_order(prompts: Mapping[str, str], task: Task) -> dict[str, object]:
    """Build what Aider is handed at the start of a task."""
    start = {"name": task.name, "offered": task.solution, "files": texts_of(task.visible)}
    return {"task": start, "message": first_message(prompts, task), "files": {}}


def write_edit(folder: TaskFolder, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        folder.write(path, text.encode(), executable=text.startswith("#!"))


@dataclass(frozen=True)
class Solver:
    sandbox: Sandbox
    aider: AiderProcess
    rules: Rules
    prompts: Mapping[str, str]
    processor: SoloRetry = field(default_factory=lambda: SoloRetry(1))
    """Shared by the tasks that are solved at once, whose tests take turns at it."""
    model_is_local: bool = False

    def solve(self, task: Task, calls: Calls, attachments: Attachments) -> TaskRun:
        """Let Aider attempt one task until its tests pass or the attempts run out.

        When the time is up, what has been written is still tested, and no attempt follows.
        """
        attempts: list[Attempt] = []
        texts = texts_of(task.visible)
        order = first_order(self.prompts, task)
        with laid_out(self.sandbox, task) as folder, self.aider.chat(task.name) as chat:
            clock = _Clock(calls, self.rules.task_seconds, self.processor if self.model_is_local else None)
            for number in range(1, self.rules.attempts + 1):
                sent, lost, began = len(calls.exchanges), clock.lost_ms, time.monotonic_ns()
                with doing("in Aider"):
                    edited = chat.edit(order, clock.ask, clock.deadline)
                edit_ms = (time.monotonic_ns() - began) // 10**6
                attachments[f"chat-{number}.md"] = edited.chat
                attachments[f"changes-{number}.diff"] = _diff(texts, edited.edit.files)
                texts = texts | edited.edit.files
                write_edit(folder, edited.edit.files)
                *crowded, tested = self._test(task, folder, clock)
                if crowded:
                    attachments[f"first-try-{number}.log"] = crowded[0].log
                attachments[f"test-{number}.log"] = tested.log
                attempts.append(
                    Attempt(
                        exchanges=calls.exchanges[sent:],
                        edit=edited.edit,
                        edit_ms=edit_ms,
                        lost_ms=clock.lost_ms - lost,
                        test=tested.run,
                        missing_dependency=is_missing_dependency(task, tested),
                        syntax_errors=lines_starting(tested, "SyntaxError"),
                        indentation_errors=lines_starting(tested, "IndentationError"),
                        denied=tested.was_denied,
                    )
                )
                if tested.run.passed:
                    return TaskRun(tuple(attempts), clock.ran_out, audit(task, folder))
                if number == self.rules.attempts or clock.is_up():
                    break
                # Upstream's Aider shares the tests' folder, and so sees a test file as it was restored.
                shown = texts_of({path: folder.read(path) for path in edited.in_chat})
                order = {"message": next_message(self.prompts, task, folder, tested), "files": shown}
        return TaskRun(tuple(attempts), clock.ran_out, None)

    def _test(self, task: Task, folder: TaskFolder, clock: _Clock) -> list[Tested]:
        """Run the tests when it is their turn. If they are too slow beside others, run them again alone."""
        starts = [time.monotonic()]

        def test() -> Tested:
            if len(starts) > 1:
                folder.reset()
            starts.append(time.monotonic())
            with doing("running the tests"):
                return run_tests(self.sandbox, task, folder, timeout=self.rules.test_seconds)

        with doing("waiting to run the tests"):
            tries = self.processor.tries(test, _was_too_slow)
        clock.give_back(starts[-1] - starts[0])
        return tries


def _was_too_slow(tested: Tested) -> bool:
    return tested.run.exit_code is None or (
        not tested.run.passed and bool(_OWN_TIME_LIMIT.search(tested.log))
    )
