"""HTTP to the endpoint. The API key is added here, and is taken out of whatever comes back."""

import json
import socket
import threading
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import anyio
import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal
from httpx_sse import EventSource

from benchseal.errors import CannotProceed
from benchseal.secrets.known import SHORTEST_SECRET
from benchseal_runners.model.address import Address
from benchseal_runners.model.streams import BrokenStream, Stream

MAX_RESPONSE_BYTES = 16 * 2**20
CONNECT_SECONDS = 15
LOOK_SECONDS = 20
"""For a request that makes the model do no work."""

_FRESH = httpx.Limits(max_keepalive_connections=0)
"""No connection is kept, so none has gone stale after a long test."""

_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 8}
"""Some NATs drop a connection that is silent for 60 s. The second name is macOS's for the first."""

TOO_LARGE = f"a response of over {MAX_RESPONSE_BYTES >> 20} MiB"


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    retry_after: int = 0
    stream: Stream | None = None
    """If it was streamed, `text` is the completion that the events add up to, or the event with an error."""


@dataclass(frozen=True)
class NoResponse:
    """No whole response came. Unless the outcome is `transient`, the request may have arrived."""

    outcome: Literal["transient", "unanswered", "timeout"]
    text: str
    stream: Stream | None = None
    written: str = ""
    """The part of a stream that came."""


class _TooLarge(Exception):
    pass


class _Body:
    """A response's bytes, limited since the last `taken`."""

    def __init__(self, response: httpx.Response, most_bytes: int) -> None:
        self._response = response
        self._most_bytes = most_bytes
        self._size = 0

    def taken(self) -> None:
        self._size = 0

    async def chunks(self, end: bytes = b"") -> AsyncIterator[bytes]:
        async for chunk in self._response.aiter_bytes():
            self._size += len(chunk)
            if self._size > self._most_bytes:
                raise _TooLarge
            yield chunk
        yield end


async def _read_events(response: httpx.Response, stream: Stream) -> None:
    body = _Body(response, MAX_RESPONSE_BYTES)
    # Some servers leave out the empty line that ends the last event.
    limited = httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=body.chunks(b"\n\n"))
    async for event in EventSource(limited).aiter_sse():
        body.taken()
        if event.data.strip() == "[DONE]":
            return
        if event.data and event.event in ("message", "error"):
            stream.add(event.data)
        if stream.error:
            return
        if stream.size > MAX_RESPONSE_BYTES:
            raise _TooLarge


async def _keep_alive(event: str, info: dict[str, Any]) -> None:
    """Turn on TCP keepalive. httpx's own option for that would cost the user's proxy settings."""
    if event.endswith(".connect_tcp.complete"):
        connection = info["return_value"].get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _status_in(event: dict[str, Any]) -> int:
    """Give the HTTP status that an error within a stream stands for, or 200 if it names none."""
    error = event.get("error")
    code = error.get("code") if isinstance(error, dict) else event.get("code")
    return code if type(code) is int and 400 <= code < 600 else 200


class Wire:
    """An HTTP client for one endpoint.

    It is asynchronous inside, so that a deadline or Ctrl-C can end a response that trickles in.
    """

    def __init__(self, address: Address, key: str, portal: BlockingPortal, client: httpx.AsyncClient) -> None:
        self.address = address
        self.closed = threading.Event()
        self._key = key
        self._portal = portal
        self._client = client

    def request(
        self, url: str, seconds: float, content: bytes | None = None, most_bytes: int = MAX_RESPONSE_BYTES
    ) -> Response | NoResponse:
        try:
            return self._portal.call(self._request, url, seconds, content, most_bytes)
        except (CancelledError, RuntimeError):
            if self.closed.is_set():
                raise CannotProceed("interrupted") from None
            raise

    async def _request(
        self, url: str, seconds: float, content: bytes | None, most_bytes: int
    ) -> Response | NoResponse:
        stream, method = Stream(), "POST" if content else "GET"
        try:
            with anyio.fail_after(seconds):
                async with self._client.stream(
                    method, url, content=content, extensions={"trace": _keep_alive}
                ) as response:
                    return await self._read(response, stream, most_bytes)
        except TimeoutError:
            if not stream.pieces:
                return NoResponse("timeout", f"no response in {seconds:.0f} s")
            return self._unfinished("timeout", f"the reply was not finished in {seconds:.0f} s", stream)
        except _TooLarge:
            return NoResponse("unanswered", TOO_LARGE)
        except BrokenStream:
            return self._unfinished("unanswered", "the stream held an event that is no chat chunk", stream)
        except httpx.HTTPError as error:
            text = self._keyless(f"{type(error).__name__}: {error}".removesuffix(": "), always=True)
            text = text.replace(self.address.host, "[host]")
            if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
                return NoResponse("transient", text)
            return self._unfinished("unanswered", text, stream)

    async def _read(self, response: httpx.Response, stream: Stream, most_bytes: int) -> Response | NoResponse:
        """A server that cannot stream may ignore the field, so the response says which kind it is."""
        status = response.status_code
        if status != 200 or "text/event-stream" not in response.headers.get("content-type", ""):
            body = b"".join([chunk async for chunk in _Body(response, most_bytes).chunks()])
            wait = response.headers.get("retry-after", "")
            text = self._keyless(body.decode("utf-8-sig", "replace"), always=status != 200)
            # A tunnel's error page names it, and that name may be its only password.
            if status != 200 and not (self.address.service or self.address.local):
                text = text.replace(self.address.host, "[host]")
            return Response(status, text, int(wait[:6]) if wait.isdecimal() else 0)
        await _read_events(response, stream)
        if stream.error:
            text = self._keyless(json.dumps(stream.error), always=True)
            return Response(_status_in(stream.error), text, stream=stream)
        if not stream.is_whole:
            return self._unfinished("unanswered", "the stream ended before the reply did", stream)
        return Response(200, self._keyless(stream.text(), always=False), stream=stream)

    def _unfinished(self, outcome: Literal["unanswered", "timeout"], text: str, stream: Stream) -> NoResponse:
        if not stream.pieces:
            return NoResponse(outcome, text)
        return NoResponse(outcome, text, stream, self._keyless(stream.text(), always=False))

    def _keyless(self, text: str, *, always: bool) -> str:
        """A short key, such as `none`, is also a word that a model may write, and a reply stays as it is."""
        hide = self._key and (always or len(self._key) >= SHORTEST_SECRET)
        return text.replace(self._key, "[API key]") if hide else text


@contextmanager
def connect(address: Address, key: str) -> Iterator[Wire]:
    """Open an HTTP client. Leaving the context ends the requests that are in flight."""
    client = httpx.AsyncClient(
        headers={"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {}),
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        limits=_FRESH,
        # With a transport of its own a client uses no proxy, and a proxy's loopback would not be ours.
        transport=httpx.AsyncHTTPTransport(limits=_FRESH) if address.local else None,
    )
    with start_blocking_portal() as portal:
        wire = Wire(address, key, portal, client)
        try:
            yield wire
        finally:
            wire.closed.set()
            portal.call(portal.stop, True)
