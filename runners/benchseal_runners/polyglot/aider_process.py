"""Aider in a sandbox: imported once, with a fork for each task. `confined/driver.py` is the other end."""

import json
import queue
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, Self

import msgspec

from benchseal.errors import CannotProceed, MachineFault
from benchseal.format.records import Record, encode_line
from benchseal.protocols.polyglot.records import Edit, Rules
from benchseal_runners.exercism.aider.environment import AiderEnvironment
from benchseal_runners.model import Reply
from benchseal_runners.model.responses import EXHAUSTED_BODY
from benchseal_runners.sandbox import Sandbox, SandboxProcess

START_SECONDS = 300
MAX_CHATS = 16
"""In one sandbox, whose limits of memory and processes they share."""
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


STUCK = Edited(Edit({}, False, (), 0, False, 0, "Aider did not finish with a reply.", 0, 0, 0), (), "")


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


class _Driver:
    """One running `driver.py`. Any thread may tell it something, and each chat has its own queue of lines."""

    def __init__(self, process: SandboxProcess) -> None:
        self.names: set[str] = set()
        """Those of the tasks that have a chat open."""
        self.inboxes: dict[bytes, queue.Queue[bytes]] = {b"": queue.Queue()}
        """By the number that starts a chat's lines. The driver's own have none."""
        self._process = process
        self._writing = threading.Lock()
        self._has_ended = False
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with suppress(OSError, ValueError):
            for line in self._process.stdout:
                number, _, text = (b"", b"", line) if line.startswith(b"{") else line.partition(b" ")
                if inbox := self.inboxes.get(number):
                    inbox.put(text)
        self._has_ended = True
        for inbox in list(self.inboxes.values()):
            inbox.put(b"")

    def write(self, line: bytes) -> None:
        with self._writing, suppress(BrokenPipeError, ValueError):  # Listening then says why it ended.
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def listen(self, number: bytes, seconds: float) -> _Event | None:
        """Give a chat's next event, or None if none came in time."""
        inbox = self.inboxes[number]
        try:
            line = b"" if self._has_ended and inbox.empty() else inbox.get(timeout=seconds)
        except queue.Empty:
            return None
        hint = "This is not scored. Check polyglot.aider, and the machine's memory."
        if not line.endswith(b"\n"):
            code = self._process.wait(10)
            raise MachineFault(f"Aider ended with exit code {code}:\n{self._process.errors()[-2000:]}", hint)
        event: _Event = msgspec.json.decode(line, type=_Ready | _Request | _Fault | Edited)
        if isinstance(event, _Fault):
            raise MachineFault(f"Aider failed: {event.cause[-2000:]}", hint)
        return event


class Chat:
    """One task's conversation with its own fork of Aider."""

    def __init__(self, driver: _Driver, number: int) -> None:
        self._driver = driver
        self._number = b"%d" % number
        driver.inboxes[self._number] = queue.Queue()

    def edit(self, order: Mapping[str, object], ask: Ask, deadline: Callable[[], float]) -> Edited:
        """Hand over one message, and relay Aider's requests until it has done with it."""
        self._tell(order)
        asked = False
        while event := self._driver.listen(
            self._number, max(0, deadline() - time.monotonic()) + GRACE_SECONDS
        ):
            if isinstance(event, Edited):
                return event
            assert isinstance(event, _Request)
            self._tell(_answer(ask(event.body, event.purpose)))
            asked = True
        if not asked:
            raise MachineFault("Aider hung before it asked the model anything.", "This is not scored.")
        # The same reply would hang it again, so a run that stopped here could never be finished.
        self.close()
        return STUCK

    def close(self) -> None:
        """Kill the fork."""
        self._driver.write(self._number + b" \n")
        self._driver.inboxes.pop(self._number, None)

    def _tell(self, message: Mapping[str, object]) -> None:
        self._driver.write(self._number + b" " + encode_line(message))


class AiderProcess:
    """Lends chats to any thread. A second driver starts only when the first cannot take a task."""

    def __init__(self, sandbox: Sandbox, environment: AiderEnvironment, rules: Rules) -> None:
        self._sandbox, self._environment, self._rules = sandbox, environment, rules
        self._stack = ExitStack()
        self._drivers: list[_Driver] = []
        self._numbers = count(1)
        self._lock = threading.Lock()
        self._is_open = False

    def __enter__(self) -> Self:
        self._start()
        self._is_open = True
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_open = False
            self._stack.close()

    @contextmanager
    def chat(self, name: str) -> Iterator[Chat]:
        """Open a chat for a task. Its name is its folder's, so two tasks of one name need two drivers."""
        with self._lock:
            if not self._is_open:
                raise CannotProceed("interrupted")
            free = [one for one in self._drivers if name not in one.names and len(one.names) < MAX_CHATS]
            driver = free[0] if free else self._start()
            driver.names.add(name)
            chat = Chat(driver, next(self._numbers))
        try:
            yield chat
        finally:
            chat.close()
            driver.names.remove(name)

    def _start(self) -> _Driver:
        with ExitStack() as stack:
            folder = stack.enter_context(self._sandbox.folder("aider"))
            for name in ("driver.py", "forks.py"):
                folder.write(name, (Path(__file__).parent / "confined" / name).read_bytes())
            process = stack.enter_context(self._sandbox.start(self._environment.command(folder, "driver.py")))
            driver, rules = _Driver(process), self._rules
            limits = {
                "parameters": rules.parameters,
                "input_tokens": rules.context_tokens - rules.output_tokens,
            }
            driver.write(encode_line(msgspec.structs.asdict(rules) | limits))
            if driver.listen(b"", START_SECONDS) is None:
                raise MachineFault(f"Aider did not start in {START_SECONDS} s.", process.errors())
            self._stack.push(stack.pop_all())
        self._drivers.append(driver)
        return driver
