"""The one Aider process of a session, which is imported once. `confined/driver.py` is the other end."""

import json
import queue
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import Record, encode_line
from benchseal.protocols.polyglot.records import Edit, Rules
from benchseal_runners.exercism.aider.environment import AiderEnvironment
from benchseal_runners.model import Reply
from benchseal_runners.model.responses import EXHAUSTED_BODY
from benchseal_runners.sandbox import Sandbox, SandboxProcess

START_SECONDS = 300
GRACE_SECONDS = 60
"""How long past a task's limit Aider may work on a reply that came in time."""

Ask = Callable[[Mapping[str, Any], str], Reply | None]
"""Sends a request's body, for a purpose. None means that the task's time is up."""


class _Event(Record, frozen=True, tag_field="event", tag=lambda name: name.strip("_").lower()):
    pass


class _Ready(_Event, frozen=True):
    pass


class _Request(_Event, frozen=True):
    purpose: str
    body: dict[str, Any]


class _Fault(_Event, frozen=True):
    cause: str


class Edited(_Event, frozen=True):
    edit: Edit
    in_chat: tuple[str, ...]
    """The files that the next request will show."""
    chat: str


_STUCK = Edited(Edit({}, False, (), 0, False, 0, "Aider did not finish with a reply.", 0, 0, 0), (), "")


def _answer(reply: Reply | None) -> dict[str, object]:
    """One plain shape for every service's response, so that litellm's view of a dialect decides nothing.

    Aider gets the answer without the thinking. To it, a refusal is an empty reply.
    """
    if reply is None or reply.exchange.outcome == "timeout":
        return {"status": None}
    if reply.exchange.outcome == "context-exhausted":
        return {"status": 400, "body": json.loads(EXHAUSTED_BODY)}
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": reply.text},
        "finish_reason": "length" if reply.exchange.cut_off else "stop",
    }
    tokens = (usage.input_tokens, usage.output_tokens) if (usage := reply.exchange.usage) else (0, 0)
    counted = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    return {"status": 200, "body": {"object": "chat.completion", "choices": [choice], "usage": counted}}


class AiderProcess:
    def __init__(self, sandbox: Sandbox, environment: AiderEnvironment, rules: Rules) -> None:
        self._sandbox, self._environment, self._rules = sandbox, environment, rules
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start(self) -> None:
        with ExitStack() as stack:
            folder = stack.enter_context(self._sandbox.folder("aider"))
            folder.write("driver.py", (Path(__file__).parent / "confined/driver.py").read_bytes())
            self._process = self._sandbox.start(self._environment.command(folder, "driver.py"))
            stack.enter_context(self._process)
            self._lines: queue.Queue[bytes] = queue.Queue()
            threading.Thread(target=_read, args=(self._process, self._lines), daemon=True).start()
            rules = self._rules
            limit = rules.context_tokens - rules.output_tokens
            self._tell(
                {**msgspec.structs.asdict(rules), "parameters": rules.parameters, "input_tokens": limit}
            )
            if self._listen(START_SECONDS) is None:
                raise CannotProceed(f"Aider did not start in {START_SECONDS} s.", self._process.errors())
            self._stack = stack.pop_all()

    def edit(self, order: Mapping[str, object], ask: Ask, deadline: Callable[[], float]) -> Edited:
        """Hand over one message, and relay Aider's requests until it has done with it."""
        self._tell(order)
        asked = False
        while event := self._listen(max(0, deadline() - time.monotonic()) + GRACE_SECONDS):
            if isinstance(event, Edited):
                return event
            assert isinstance(event, _Request)
            self._tell(_answer(ask(event.body, event.purpose)))
            asked = True
        if not asked:
            raise CannotProceed("Aider hung before it asked the model anything.", "This is not scored.")
        # The same reply would hang it again, so a run that stopped here could never be finished.
        self._stack.close()
        self._start()
        return _STUCK

    def _tell(self, message: Mapping[str, object]) -> None:
        with suppress(BrokenPipeError):  # Listening then says why it ended.
            self._process.stdin.write(encode_line(message))
            self._process.stdin.flush()

    def _listen(self, seconds: float) -> _Event | None:
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            return None
        hint = "This is not scored. Check polyglot.aider, and the machine's memory."
        if not line.endswith(b"\n"):
            code = self._process.wait(10)
            raise CannotProceed(f"Aider ended with exit code {code}:\n{self._process.errors()[-2000:]}", hint)
        event: _Event = msgspec.json.decode(line, type=_Ready | _Request | _Fault | Edited)
        if isinstance(event, _Fault):
            raise CannotProceed(f"Aider failed: {event.cause[-2000:]}", hint)
        return event


def _read(process: SandboxProcess, lines: queue.Queue[bytes]) -> None:
    with suppress(OSError, ValueError):
        for line in process.stdout:
            lines.put(line)
    lines.put(b"")
