"""Give each chat a fork of one process that has imported Aider, and relay the lines of all of them.

A line on standard input or output is a chat's number, a space and its text. The first line with a number
starts that chat, and one without text ends it. Written for Python 3.10.
"""

import gc
import json
import os
import selectors
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO


class Lines:
    """The whole lines in a stream that arrives in pieces."""

    def __init__(self) -> None:
        self._rest = b""

    def add(self, piece: bytes) -> list[bytes]:
        *lines, self._rest = (self._rest + piece).split(b"\n")
        return lines


class Forks:
    """In a fork, `converse` has standard input and `outbox` to itself, without the numbers."""

    def __init__(self, outbox: BinaryIO, converse: Callable[[], None]) -> None:
        self._outbox = outbox
        self._converse = converse
        self._chats: dict[bytes, tuple[int, socket.socket]] = {}
        self._selector = selectors.PollSelector()

    def serve(self) -> None:
        """Relay until standard input ends."""
        gc.freeze()  # A collection in a fork would copy every page that holds an object.
        gc.enable()
        self._selector.register(sys.stdin, selectors.EVENT_READ, (None, Lines()))
        while True:
            key, _ = self._selector.select()[0]
            number, lines = key.data
            piece = b""
            with suppress(ConnectionResetError):
                piece = os.read(key.fd, 2**20)
            if number is not None:
                self._from_chat(number, lines.add(piece), has_ended=not piece)
            elif piece:
                for line in lines.add(piece):
                    self._to_chat(*line.split(b" ", 1))
            else:
                for number in list(self._chats):
                    self._end(number)
                return

    def _from_chat(self, number: bytes, lines: list[bytes], *, has_ended: bool) -> None:
        if has_ended:
            cause = f"its process ended with exit code {self._end(number)}."
            lines = [json.dumps({"event": "fault", "cause": cause}).encode()]
        for line in lines:
            self._outbox.write(b"%s %s\n" % (number, line))
        self._outbox.flush()

    def _to_chat(self, number: bytes, text: bytes) -> None:
        if text:
            if number not in self._chats:
                self._start(number)
            with suppress(ConnectionError):  # Reading then tells how it ended.
                self._chats[number][1].sendall(text + b"\n")
        elif number in self._chats:
            self._end(number)

    def _start(self, number: bytes) -> None:
        ours, theirs = socket.socketpair()
        pid = os.fork()
        if not pid:
            try:
                for other in (ours, *(link for _, link in self._chats.values())):
                    other.close()
                os.dup2(theirs.fileno(), sys.stdin.fileno())
                os.dup2(theirs.fileno(), self._outbox.fileno(), inheritable=False)
                self._converse()
            finally:
                os._exit(0)
        os.setpgid(pid, pid)  # So that its linter ends with it.
        theirs.close()
        self._chats[number] = pid, ours
        self._selector.register(ours, selectors.EVENT_READ, (number, Lines()))

    def _end(self, number: bytes) -> int:
        """Kill a chat's processes, and return its exit code."""
        pid, link = self._chats.pop(number)
        self._selector.unregister(link)
        link.close()
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
