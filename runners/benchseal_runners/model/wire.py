"""HTTP to the endpoint. The API key is added here, and is taken out of whatever comes back."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import anyio
import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal

from benchseal.errors import CannotProceed
from benchseal.sealing.redaction import SHORTEST_SECRET
from benchseal_runners.model.address import Address

MAX_RESPONSE_BYTES = 16 * 2**20
CONNECT_SECONDS = 15
LOOK_SECONDS = 20
"""For a request that makes the model do no work."""

_FRESH = httpx.Limits(max_keepalive_connections=0)
"""No connection is kept, so none has gone stale after a long test."""


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    retry_after: int = 0


@dataclass(frozen=True)
class NoResponse:
    """No whole response came. Unless the outcome is `transient`, the request may have arrived."""

    outcome: Literal["transient", "unanswered", "timeout"]
    text: str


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

    def request(self, url: str, seconds: float, content: bytes | None = None) -> Response | NoResponse:
        try:
            return self._portal.call(self._request, url, seconds, content)
        except (CancelledError, RuntimeError):
            if self.closed.is_set():
                raise CannotProceed("interrupted") from None
            raise

    async def _request(self, url: str, seconds: float, content: bytes | None) -> Response | NoResponse:
        body = bytearray()
        try:
            with anyio.fail_after(seconds):
                async with self._client.stream(
                    "POST" if content else "GET", url, content=content
                ) as response:
                    async for chunk in response.aiter_bytes():
                        body += chunk
                        if len(body) > MAX_RESPONSE_BYTES:
                            return NoResponse(
                                "unanswered", f"a response of over {MAX_RESPONSE_BYTES >> 20} MiB"
                            )
        except TimeoutError:
            return NoResponse("timeout", f"no response in {seconds:.0f} s")
        except httpx.HTTPError as error:
            sent = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            text = self._keyless(f"{type(error).__name__}: {error}".removesuffix(": "), always=True)
            return NoResponse(
                "unanswered" if sent else "transient", text.replace(self.address.host, "[host]")
            )
        wait = response.headers.get("retry-after", "")
        text = self._keyless(body.decode("utf-8-sig", "replace"), always=response.status_code != 200)
        return Response(response.status_code, text, int(wait[:6]) if wait.isdecimal() else 0)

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
