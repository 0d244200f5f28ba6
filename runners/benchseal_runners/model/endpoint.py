"""Calls to the model: recorded, paid for, retried, and returned only if the outcome is the model's own."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchseal.cli.output import say
from benchseal.errors import BenchsealError, CannotProceed
from benchseal.protocols.model import OWN_PURPOSES, Bodies, Exchange, cost, worst_case
from benchseal.records import sha256
from benchseal.redaction import Redactor
from benchseal_runners.model.responses import EXHAUSTED_BODY, Reading, complaint, read_response, without
from benchseal_runners.model.spending import Ledger
from benchseal_runners.model.transcript import Transcript, WriteNote, redacted
from benchseal_runners.model.wire import Response, Silence, Wire
from benchseal_runners.provenance import now
from benchseal_runners.runner import Attachments
from benchseal_runners.settings.model import ModelSettings

WARM_UP = {"messages": [{"role": "user", "content": "Reply with the one word: ready"}], "max_tokens": 16}
LONGEST_PAUSE = 60
LONGEST_ASKED_PAUSE = 600

_NEXT_STEPS = {
    401: "Check the key in the variable that model.api_key_env names.",
    402: "Check the account's credit.",
    403: "Check that the key may use this model.",
    404: "Check model.name, and that model.base_url ends as the service says, usually in /v1.",
    429: "Check the account's quota and rate limits.",
}


@dataclass(frozen=True)
class Reply:
    """`exchange.outcome` is `reply`, `context-exhausted` or `timeout`."""

    exchange: Exchange
    text: str
    status: int
    body: bytes
    """With `status`, what to hand on to an OpenAI client."""
    lost_ms: int
    """Spent on failed tries, pauses and probes, none of which is the model's time."""


@dataclass(frozen=True)
class Endpoint:
    settings: ModelSettings
    name: str
    wire: Wire
    ledger: Ledger | None
    spool: Path
    note: WriteNote
    redactor: Redactor
    require_server: Callable[[], None]
    """Raises if a server that the run started has ended."""
    refused: set[str] = field(default_factory=set)

    @contextmanager
    def calls(self, unit: str, attachments: Attachments) -> Iterator["Calls"]:
        """One unit's calls. If the unit raises, they and its attachments are kept as an abandoned attempt."""
        transcript = Transcript(self.spool, unit)
        turn = threading.Lock()
        try:
            yield Calls(self, transcript, turn)
        except BaseException as error:
            reason = error.cause if isinstance(error, BenchsealError) else type(error).__name__
            with turn:
                transcript.abandon(reason, attachments, self.note)
            raise
        with turn:
            transcript.attach(attachments)


class Calls:
    """They go out one at a time, from whichever thread."""

    def __init__(self, endpoint: Endpoint, transcript: Transcript, turn: threading.Lock) -> None:
        self._endpoint = endpoint
        self._transcript = transcript
        self._turn = turn

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return self._transcript.exchanges

    def chat(self, messages: Sequence[Mapping[str, Any]], purpose: str, **parameters: Any) -> Reply:
        return self.send({"messages": list(messages), **parameters}, purpose)

    def send(self, body: Mapping[str, Any], purpose: str, seconds: float | None = None) -> Reply:
        """`seconds` limits each try. What is not the model's doing is `CannotProceed`."""
        limit = self._endpoint.settings.request_seconds
        with self._turn:
            began = time.monotonic()
            exchange, reading, response = self._persist(body, purpose, limit if seconds is None else seconds)
            if exchange.outcome == "timeout":
                # Only an endpoint that still answers was slow, not dead. The wait also lets a server finish
                # what it was generating, which the next task would otherwise pay for.
                self._persist(WARM_UP, "probe", limit)
            lost = max(0, int((time.monotonic() - began) * 1000) - exchange.duration_ms)
        if exchange.outcome == "reply":
            return Reply(exchange, reading.text, 200, response.text.encode(), lost)
        if exchange.outcome == "context-exhausted":
            return Reply(exchange, "", 400, EXHAUSTED_BODY, lost)
        return Reply(exchange, "", 408, json.dumps({"error": {"message": response.text}}).encode(), lost)

    def _persist(
        self, body: Mapping[str, Any], purpose: str, seconds: float
    ) -> tuple[Exchange, Reading, Response | Silence]:
        endpoint, settings = self._endpoint, self._endpoint.settings
        scored = ("reply",) if purpose in OWN_PURPOSES else ("reply", "context-exhausted", "timeout")
        retries = 0
        while True:
            request = without({**body, "model": endpoint.name}, endpoint.refused)
            exchange, reading, response = self._exchange(request, purpose, seconds)
            if exchange.outcome in scored:
                return exchange, reading, response
            if reading.refused_parameter:
                say(f"The endpoint refuses the parameter {reading.refused_parameter}. That goes on record.")
                endpoint.refused.add(reading.refused_parameter)
                continue
            endpoint.require_server()
            if exchange.outcome not in ("transient", "unanswered") or retries == settings.retries:
                raise self._failure(response, purpose, retries + 1)
            asked = response.retry_after if isinstance(response, Response) else 0
            pause = max(
                min(settings.retry_seconds * 2**retries, LONGEST_PAUSE), min(asked, LONGEST_ASKED_PAUSE)
            )
            retries += 1
            say(f"The endpoint failed ({self._said(response)}). Retry {retries} in {pause:g} s.")
            if endpoint.wire.closed.wait(pause):
                raise CannotProceed("interrupted")

    def _exchange(
        self, request: Mapping[str, Any], purpose: str, seconds: float
    ) -> tuple[Exchange, Reading, Response | Silence]:
        endpoint, ledger = self._endpoint, self._endpoint.ledger
        if endpoint.wire.closed.is_set():
            raise CannotProceed("interrupted")
        content = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        parameters = endpoint.redactor.value({name: request[name] for name in request if name != "messages"})
        reserved = worst_case(ledger.prices, len(content), parameters) if ledger else 0
        if ledger:
            ledger.reserve(reserved)
        bodies = Bodies(redacted(content.decode(), endpoint.redactor), "")
        exchange = Exchange(
            purpose=purpose,
            started=now(),
            duration_ms=0,
            parameters=parameters,
            request_bytes=len(content),
            request_sha256=sha256(bodies.request.encode()),
            response_sha256=sha256(b""),
            status=None,
            outcome="unanswered",
        )
        number = len(self.exchanges)
        self._transcript.put(number, exchange, bodies)

        started, clock = now(), time.monotonic_ns()
        response = endpoint.wire.request(endpoint.wire.address.route("/chat/completions"), seconds, content)
        took = (time.monotonic_ns() - clock) // 10**6
        if isinstance(response, Response):
            status, reading = response.status, read_response(response.status, response.text, request)
        else:
            status, reading = None, Reading(response.outcome)

        bodies = replace(bodies, response=redacted(response.text, endpoint.redactor))
        exchange = replace(
            exchange,
            started=started,
            duration_ms=took,
            response_sha256=sha256(bodies.response.encode()),
            status=status,
            outcome=reading.outcome,
            refused_parameter=reading.refused_parameter,
            finish_reason=endpoint.redactor.value(reading.finish_reason),
            usage=reading.usage,
            answered_by=endpoint.redactor.value(reading.answered_by),
        )
        self._transcript.put(number, exchange, bodies)
        if ledger:
            ledger.settle(reserved, cost(ledger.prices, exchange))
        return exchange, reading, response

    def _said(self, response: Response | Silence) -> str:
        text = complaint(self._endpoint.redactor.text(response.text))
        return f"HTTP {response.status}: {text}" if isinstance(response, Response) else text

    def _failure(self, response: Response | Silence, purpose: str, tries: int) -> CannotProceed:
        # The cause goes on record, so the address is only in the next step.
        times = f" {tries} times" if tries > 1 else ""
        known = _NEXT_STEPS.get(response.status) if isinstance(response, Response) else None
        return CannotProceed(
            f"The endpoint failed{times} at a request ({purpose}): {self._said(response)}",
            known or f"Check the server at {self._endpoint.wire.address.url}. This is not scored.",
        )
