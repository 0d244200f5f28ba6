"""Calls to the model: recorded, paid for, retried, and returned only with an outcome that a unit may keep."""

import dataclasses
import json
import threading
import time
from collections import Counter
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
from benchseal.protocols.shared.model import OWN_PURPOSES, REFUSALS, Bodies, Exchange, Outcome
from benchseal.protocols.shared.model_use import cost, worst_case
from benchseal.protocols.shared.replies import Message
from benchseal.sealing.redaction import Redactor
from benchseal_runners.api import Attachments
from benchseal_runners.host.activity import doing
from benchseal_runners.host.provenance import now
from benchseal_runners.model.answerers import Answerers, cut_prompt
from benchseal_runners.model.dialects import Dialect
from benchseal_runners.model.extra_body import check_extra_body
from benchseal_runners.model.responses import (
    EXHAUSTED_BODY,
    Reading,
    complaint,
    read_response,
    without,
)
from benchseal_runners.model.spending import CapReached, Ledger
from benchseal_runners.model.traffic import Traffic
from benchseal_runners.model.transcript import Transcript, WriteNote, redacted
from benchseal_runners.model.tries import (
    LONGEST_ASKED_PAUSE,
    STOPS_BEFORE_REFUSAL,
    Try,
    has_stalled,
    may_be_caused_by_request,
    next_step,
    slowness,
)
from benchseal_runners.model.wire import NoResponse, Response, Wire
from benchseal_runners.settings.model import ModelSettings

T = TypeVar("T")

WARM_UP = {"messages": [{"role": "user", "content": "Reply with the one word: ready"}], "max_tokens": 16}
LONGEST_PAUSE = 60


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


def _may_be_unable_to_stream(tries: Sequence[Try], retries: int) -> bool:
    """Servers word that in any way, so a streamed warm-up that fails is also tried without."""
    last = tries[-1]
    if not last.exchange.parameters.get("stream") or last.exchange.outcome == "timeout":
        return False
    is_lasting = last.exchange.outcome == "refused" or len(tries) > min(retries, 1)
    return is_lasting and may_be_caused_by_request(tries)


class _Crowded(CannotProceed):
    """A unit ran out of time while others were running, which may be their doing."""


@dataclass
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
    answerers: Answerers
    breaks: Counter[str]
    """By unit, how many earlier sessions stopped at a request that broke while a probe was answered."""
    limit_setting: str
    """The setting that gives a reply more time."""
    refused: set[str] = field(default_factory=set)
    dialect: Dialect = field(default_factory=Dialect)
    """The warm-up finds this and the rest."""
    streams: bool = False
    context_tokens: int | None = None
    truncation: CannotProceed | None = None

    def stop_after_truncation(self) -> None:
        """A unit whose prompt was cut is recorded as that, and then the run stops. A resume asks it again."""
        if self.truncation:
            raise self.truncation

    def request(self, body: Mapping[str, Any]) -> dict[str, Any]:
        """Give the request that goes out for a runner's `body`."""
        stream = self.settings.stream and "stream" not in self.refused
        asked = {**body, **self.settings.extra_body, "model": self.name}
        return without(self.dialect.request(asked, stream=stream), self.refused)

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
        self.stop_after_truncation()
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
            yield Calls(self, unit, transcript, lock)
        except BaseException as error:
            reason = error.cause if isinstance(error, BenchsealError) else type(error).__name__
            with lock:
                transcript.abandon(reason, attachments, self.note)
            raise
        with lock:
            transcript.attach(attachments)


class Calls:
    """One unit's requests to the model. They go out one at a time, from whichever thread."""

    def __init__(self, endpoint: Endpoint, unit: str, transcript: Transcript, lock: threading.Lock) -> None:
        self._endpoint = endpoint
        self._unit = unit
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
            if exchange.outcome == "timeout" and response.stream:
                say(slowness(response.stream, exchange, self._endpoint.limit_setting))
            elif exchange.outcome == "timeout":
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

    def _try_beside_others(self, body: Mapping[str, Any], purpose: str, seconds: float) -> Try | None:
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

    def _settle_alone(self, body: Mapping[str, Any], purpose: str, seconds: float) -> Try:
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

    def _settle(self, body: Mapping[str, Any], purpose: str, seconds: float) -> Try:
        """Bring a request to an outcome that its unit may keep, or raise.

        A failure is the unit's outcome if a probe with the same parameters is answered, and the request then
        fails in the same way once more. That last try tells a refusal from an outage that has just ended.
        A short probe proves nothing about a rate limit or a gateway's patience, so those get none.
        """
        settings = self._endpoint.settings
        tries = self._persist(body, purpose, seconds, settings.retries)
        if tries[-1].settled:
            return tries[-1]
        if purpose in OWN_PURPOSES or not may_be_caused_by_request(tries):
            raise self._failure(tries)
        probe = {**body, "messages": WARM_UP["messages"]}
        probed = self._persist(probe, "probe", settings.request_seconds, settings.retries)[-1]
        if not probed.settled:
            raise self._failure([probed] if probed.exchange.outcome == "timeout" else tries)
        [again] = self._persist(body, purpose, seconds, 0)
        if again.settled:
            return again
        before = next(one for one in reversed(tries) if one.arrived)
        if not may_be_caused_by_request([again]) or again.exchange.status != before.exchange.status:
            raise self._failure([*tries, again])
        if not again.is_stated_refusal:
            self._stop_unless_hopeless([*tries, again])
        return self._conclude(again, "endpoint-refusal")

    def _stop_unless_hopeless(self, tries: Sequence[Try]) -> None:
        """A request that keeps breaking stops the run, but not for ever: it may crash the server."""
        failure = self._failure(tries)
        if tries[-1].may_be_cut_by_proxy:
            raise failure
        if self._endpoint.breaks[self._unit] < STOPS_BEFORE_REFUSAL:
            raise CannotProceed(
                failure.cause,
                f"{failure.next_step} Then continue with --resume. A request that breaks like this in "
                f"{STOPS_BEFORE_REFUSAL + 1} sessions is recorded as refused, and the run goes on.",
            )

    def _conclude(self, last: Try, outcome: Outcome) -> Try:
        return Try(self._transcript.conclude(outcome), last.message, last.response)

    def _persist(self, body: Mapping[str, Any], purpose: str, seconds: float, retries: int) -> list[Try]:
        """Send a request until it is settled or retrying is of no use. Returns the tries, at least one."""
        endpoint, settings = self._endpoint, self._endpoint.settings
        tries: list[Try] = []
        # From a server that streams, silence may be a lost request. It is the model's if it happens again.
        may_be_lost = endpoint.streams and purpose not in OWN_PURPOSES
        while True:
            while endpoint.traffic.pause_left:
                with doing("pausing after an endpoint error"):
                    if endpoint.wire.closed.wait(endpoint.traffic.pause_left):
                        raise CannotProceed("interrupted")
            last = self._exchange(endpoint.request(body), purpose, seconds)
            if parameter := last.exchange.refused_parameter:
                say(f"The endpoint refuses the parameter {parameter}. The run records that.")
                endpoint.refused.add(parameter)
                continue
            if last.is_silent_timeout and may_be_lost:
                say(f"No token came in {seconds:.0f} s, so the request is sent once more.")
                self._conclude(last, "unanswered")
                may_be_lost = False
                continue
            tries.append(last)
            if last.settled:
                return tries
            endpoint.require_server()
            if purpose == "warm-up" and _may_be_unable_to_stream(tries, retries):
                endpoint.refused.add("stream")
                tries.clear()
                continue
            if last.exchange.outcome not in ("transient", "unanswered") or len(tries) > retries:
                return tries
            asked = last.response.retry_after if isinstance(last.response, Response) else 0
            growing = min(settings.retry_seconds * 2 ** (len(tries) - 1), LONGEST_PAUSE)
            pause = max(growing, min(asked, LONGEST_ASKED_PAUSE))
            say(f"The endpoint failed ({self._said(last.response)}). Retry {len(tries)} in {pause:g} s.")
            endpoint.traffic.pause(pause)

    def _exchange(self, request: Mapping[str, Any], purpose: str, seconds: float) -> Try:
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
            received = response.text
        else:
            if response.outcome == "timeout" and response.stream and has_stalled(response.stream, seconds):
                response = dataclasses.replace(response, outcome="unanswered", text="the stream stalled")
            status, reading = None, Reading(response.outcome)
            received = "\n".join(filter(None, (response.text, redacted(response.written, endpoint.redactor))))
        first_token_ms = response.stream.first_token_ms if response.stream else None

        thinking = reading.message.thinking
        bodies = replace(bodies, response=redacted(received, endpoint.redactor))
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
            first_token_ms=UNSET if first_token_ms is None else first_token_ms,
            provider=endpoint.redactor.value(reading.provider) or UNSET,
        )
        self._transcript.put(number, exchange, bodies)
        if ledger:
            ledger.settle(reserved, cost(ledger.prices, exchange))
        if error := endpoint.answerers.change_in(exchange):
            self._transcript.conclude("other-model")
            raise error
        if error := cut_prompt(request, exchange, endpoint.context_tokens):
            endpoint.truncation = error
            return Try(self._transcript.conclude("truncated-prompt"), Message(None, ""), response)
        return Try(exchange, reading.message, response)

    def _said(self, response: Response | NoResponse) -> str:
        text = complaint(self._endpoint.redactor.text(response.text))
        return f"HTTP {response.status}: {text}" if isinstance(response, Response) else text

    def _failure(self, tries: Sequence[Try]) -> CannotProceed:
        # The cause goes on record, so the address is only in the next step.
        exchange, response = tries[-1].exchange, tries[-1].response
        times = f" {len(tries)} times" if len(tries) > 1 else ""
        return CannotProceed(
            f"The endpoint failed{times} at a request ({exchange.purpose}): {self._said(response)}",
            next_step(tries[-1], self._endpoint.wire.address.url),
        )
