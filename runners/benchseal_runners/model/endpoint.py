"""Calls to the model: recorded, paid for, retried, and returned only with an outcome that a unit may keep."""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from benchseal.console import say
from benchseal.errors import BenchsealError, CannotProceed
from benchseal.format.records import sha256
from benchseal.protocols.shared.model import (
    FINAL,
    GENERATED,
    OWN_PURPOSES,
    REFUSALS,
    Bodies,
    Exchange,
    cost,
    worst_case,
)
from benchseal.protocols.shared.replies import Message
from benchseal.sealing.redaction import Redactor
from benchseal_runners.api import Attachments
from benchseal_runners.host.activity import doing
from benchseal_runners.host.provenance import now
from benchseal_runners.model.extra_body import check_extra_body
from benchseal_runners.model.responses import (
    EXHAUSTED_BODY,
    Reading,
    blames_account,
    complaint,
    read_response,
    without,
)
from benchseal_runners.model.spending import CapReached, Ledger
from benchseal_runners.model.tokens import with_token_fields
from benchseal_runners.model.traffic import Traffic
from benchseal_runners.model.transcript import Transcript, WriteNote, redacted
from benchseal_runners.model.wire import NoResponse, Response, Wire
from benchseal_runners.settings.model import ModelSettings

T = TypeVar("T")

WARM_UP = {"messages": [{"role": "user", "content": "Reply with the one word: ready"}], "max_tokens": 16}
LONGEST_PAUSE = 60
LONGEST_ASKED_PAUSE = 600

_NEXT_STEPS = {
    401: "Put a valid key into an environment variable, and name that in model.api_key_env.",
    402: "Check the account's credit.",
    403: "Check that the key may use this model.",
    404: "Check that model.base_url ends as the service says, usually in /v1, and check model.name. "
    "If tasks are already finished, another name needs a new --out.",
    429: "Check the account's quota and rate limits.",
}


@dataclass(frozen=True)
class Reply:
    """The model's reply to one request.

    `exchange.outcome` is one of `FINAL`. The message is empty unless that is `reply`.
    """

    exchange: Exchange
    message: Message
    status: int
    body: bytes
    """With `status`, what to hand on to an OpenAI client."""
    lost_ms: int
    """Spent on failed tries, pauses and probes, none of which is the model's time."""

    @property
    def text(self) -> str:
        """The answer, without any thinking."""
        return self.message.answer


@dataclass(frozen=True)
class _Try:
    exchange: Exchange
    message: Message
    response: Response | NoResponse

    @property
    def arrived(self) -> bool:
        return isinstance(self.response, Response) or self.response.outcome != "transient"

    @property
    def settled(self) -> bool:
        """Whether the request needs no further try. A warm-up or a probe must have reached the model."""
        return self.exchange.outcome in (GENERATED if self.exchange.purpose in OWN_PURPOSES else FINAL)


def _may_be_caused_by_request(tries: Sequence[_Try]) -> bool:
    """Whether a request arrived and failed the same way each time, for no cause in the account."""
    last = tries[-1]
    if isinstance(last.response, Response):
        if blames_account(last.response.status, last.response.text):
            return False
        if last.response.retry_after > LONGEST_ASKED_PAUSE:
            return False
    if last.exchange.outcome == "refused":
        return True
    arrived = [one for one in tries if one.arrived]
    return len({one.exchange.status for one in arrived}) == 1


class _Crowded(CannotProceed):
    """A unit ran out of time while others were running, which may be their doing."""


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
    traffic: Traffic
    refused: set[str] = field(default_factory=set)
    token_fields: dict[str, Any] = field(default_factory=dict)
    """The request fields with which this server lists a reply's tokens. The warm-up finds them."""

    def perform(
        self,
        unit: str,
        attachments: Attachments,
        work: Callable[["Calls"], T],
        ran_out_of_time: Callable[[T], bool] | None = None,
    ) -> T:
        """Do one unit's work with its own `calls`.

        A server that queues requests spends one unit's time on another. So a unit that runs out of time
        beside others is abandoned, and done again alone. By default that means a request that timed out.
        """
        if self.settings.concurrency > 1:
            with suppress(_Crowded), self.traffic.units.together(), self.calls(unit, attachments) as calls:
                result = work(calls)
                if ran_out_of_time(result) if ran_out_of_time else calls.timed_out:
                    raise _Crowded("it ran out of time beside other tasks")
                return result
            say(f"{unit} ran out of time beside other tasks, so it is done again alone.")
            attachments.clear()
        with self.traffic.units.alone(), self.calls(unit, attachments) as calls:
            return work(calls)

    @contextmanager
    def calls(self, unit: str, attachments: Attachments) -> Iterator["Calls"]:
        """One unit's calls. If the unit raises, they and its attachments are kept as an abandoned attempt."""
        transcript = Transcript(self.spool, unit)
        lock = threading.Lock()
        try:
            yield Calls(self, transcript, lock)
        except BaseException as error:
            reason = error.cause if isinstance(error, BenchsealError) else type(error).__name__
            with lock:
                transcript.abandon(reason, attachments, self.note)
            raise
        with lock:
            transcript.attach(attachments)


class Calls:
    """One unit's requests to the model. They go out one at a time, from whichever thread."""

    def __init__(self, endpoint: Endpoint, transcript: Transcript, lock: threading.Lock) -> None:
        self._endpoint = endpoint
        self._transcript = transcript
        self._lock = lock

    @property
    def exchanges(self) -> tuple[Exchange, ...]:
        return self._transcript.exchanges

    @property
    def timed_out(self) -> bool:
        return any(exchange.outcome == "timeout" for exchange in self.exchanges)

    def chat(self, messages: Sequence[Mapping[str, Any]], purpose: str, **parameters: Any) -> Reply:
        return self.send({"messages": list(messages), **parameters}, purpose)

    def send(self, body: Mapping[str, Any], purpose: str, seconds: float | None = None) -> Reply:
        """Send a request, with retries, and record every try.

        `seconds` limits each try. A fault that is not particular to this request is `CannotProceed`.
        """
        settings = self._endpoint.settings
        limit = settings.request_seconds
        seconds = limit if seconds is None else seconds
        check_extra_body(settings.extra_body, sent=body)
        with self._lock, doing("waiting for the model"):
            began = time.monotonic()
            last = self._try_beside_others(body, purpose, seconds) or self._settle_alone(
                body, purpose, seconds
            )
            exchange, response = last.exchange, last.response
            if exchange.outcome == "timeout":
                # Only an endpoint that still answers was slow, not dead. The wait also lets a server finish
                # what it was generating, which the next task would otherwise pay for.
                self._settle_alone(WARM_UP, "probe", limit)
            lost = max(0, int((time.monotonic() - began) * 1000) - exchange.duration_ms)
        if exchange.outcome in REFUSALS:
            said = self._said(response)
            say(f"The endpoint refused a request ({purpose}), recorded as {exchange.outcome}: {said}")
        if exchange.outcome == "context-exhausted":
            return Reply(exchange, last.message, 400, EXHAUSTED_BODY, lost)
        if isinstance(response, Response):
            return Reply(exchange, last.message, response.status, response.text.encode(), lost)
        return Reply(
            exchange, last.message, 408, json.dumps({"error": {"message": response.text}}).encode(), lost
        )

    def _try_beside_others(self, body: Mapping[str, Any], purpose: str, seconds: float) -> _Try | None:
        """Send a request while others are in flight. None means that it must be sent alone.

        The others may have used up the rate limit, a shared context, or what is left under the cap.
        """
        settings = self._endpoint.settings
        if settings.concurrency == 1 or purpose in OWN_PURPOSES:
            return None
        with suppress(CapReached), self._endpoint.traffic.requests.together():
            last = self._persist(body, purpose, seconds, settings.retries)[-1]
            if last.exchange.outcome == "context-exhausted":
                self._transcript.conclude("transient")
            elif last.settled:
                return last
        return None

    def _settle_alone(self, body: Mapping[str, Any], purpose: str, seconds: float) -> _Try:
        traffic = self._endpoint.traffic
        with traffic.requests.alone():
            if traffic.failure:
                raise CannotProceed(traffic.failure.cause, traffic.failure.next_step)
            try:
                return self._settle(body, purpose, seconds)
            except CannotProceed as failure:
                if self._endpoint.settings.concurrency > 1:
                    traffic.failure = failure
                raise

    def _settle(self, body: Mapping[str, Any], purpose: str, seconds: float) -> _Try:
        """Bring a request to an outcome that its unit may keep, or raise.

        A failure is the unit's outcome if a probe with the same parameters is answered, and the request then
        fails in the same way once more. That last try tells a refusal from an outage that has just ended.
        """
        settings = self._endpoint.settings
        tries = self._persist(body, purpose, seconds, settings.retries)
        if tries[-1].settled:
            return tries[-1]
        if purpose in OWN_PURPOSES or not _may_be_caused_by_request(tries):
            raise self._failure(tries)
        probe = {**body, "messages": WARM_UP["messages"]}
        probed = self._persist(probe, "probe", settings.request_seconds, settings.retries)[-1]
        if not probed.settled:
            raise self._failure([probed] if probed.exchange.outcome == "timeout" else tries)
        [again] = self._persist(body, purpose, seconds, 0)
        if again.settled:
            return again
        before = next(one for one in reversed(tries) if one.arrived)
        if not _may_be_caused_by_request([again]) or again.exchange.status != before.exchange.status:
            raise self._failure([*tries, again])
        return _Try(self._transcript.conclude("endpoint-refusal"), again.message, again.response)

    def _persist(self, body: Mapping[str, Any], purpose: str, seconds: float, retries: int) -> list[_Try]:
        """Send a request until it is settled or retrying is of no use. Returns the tries, at least one."""
        endpoint, settings = self._endpoint, self._endpoint.settings
        tries: list[_Try] = []
        request = with_token_fields(
            {**body, **settings.extra_body, "model": endpoint.name}, endpoint.token_fields
        )
        while True:
            while endpoint.traffic.pause_left:
                with doing("pausing after an endpoint error"):
                    if endpoint.wire.closed.wait(endpoint.traffic.pause_left):
                        raise CannotProceed("interrupted")
            last = self._exchange(without(request, endpoint.refused), purpose, seconds)
            if parameter := last.exchange.refused_parameter:
                say(f"The endpoint refuses the parameter {parameter}. The run records that.")
                endpoint.refused.add(parameter)
                continue
            tries.append(last)
            if last.settled:
                return tries
            endpoint.require_server()
            if last.exchange.outcome not in ("transient", "unanswered") or len(tries) > retries:
                return tries
            asked = last.response.retry_after if isinstance(last.response, Response) else 0
            growing = min(settings.retry_seconds * 2 ** (len(tries) - 1), LONGEST_PAUSE)
            pause = max(growing, min(asked, LONGEST_ASKED_PAUSE))
            say(f"The endpoint failed ({self._said(last.response)}). Retry {len(tries)} in {pause:g} s.")
            endpoint.traffic.pause(pause)

    def _exchange(self, request: Mapping[str, Any], purpose: str, seconds: float) -> _Try:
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

        thinking = reading.message.thinking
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
            thinking_characters=UNSET if thinking is None else len(thinking),
        )
        self._transcript.put(number, exchange, bodies)
        if ledger:
            ledger.settle(reserved, cost(ledger.prices, exchange))
        return _Try(exchange, reading.message, response)

    def _said(self, response: Response | NoResponse) -> str:
        text = complaint(self._endpoint.redactor.text(response.text))
        return f"HTTP {response.status}: {text}" if isinstance(response, Response) else text

    def _failure(self, tries: Sequence[_Try]) -> CannotProceed:
        # The cause goes on record, so the address is only in the next step.
        exchange, response = tries[-1].exchange, tries[-1].response
        times = f" {len(tries)} times" if len(tries) > 1 else ""
        check = f"Check the server at {self._endpoint.wire.address.url}"
        if exchange.outcome == "timeout":
            setting = "startup_seconds" if exchange.purpose == "warm-up" else "request_seconds"
            check += f"; if it is only slow, raise model.{setting}"
        return CannotProceed(
            f"The endpoint failed{times} at a request ({exchange.purpose}): {self._said(response)}",
            _NEXT_STEPS.get(exchange.status or 0, f"{check}. This is not scored."),
        )
