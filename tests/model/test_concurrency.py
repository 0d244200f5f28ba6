"""Tasks that are put to the model at once get the outcomes that they would get one at a time."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import Abandoned, Ready
from tests.model.bench import QUESTION, Bench
from tests.model_double import HANG, LLAMA_CPP_EXHAUSTED, Fault, ModelDouble, reply

UNITS = ("a", "b", "c")


def ask_at_once(bench, double, *settings):
    """Each unit's reply and exchanges, or its error."""

    def work(calls):
        return calls.chat(QUESTION, "answer", max_tokens=1000), calls.exchanges

    with (
        bench.open(*double.settings, f"model.concurrency={len(UNITS)}", *settings) as endpoint,
        ThreadPoolExecutor(len(UNITS)) as pool,
    ):
        futures = [pool.submit(endpoint.perform, unit, {}, work) for unit in UNITS]
        return [future.exception() or future.result() for future in futures]


class InACrowd:
    """Gives the first request of each unit `answer`, once all are in flight. Any later one gets 4."""

    def __init__(self, answer):
        self._answer, self._left, self._all = answer, list(UNITS), threading.Barrier(len(UNITS), timeout=60)

    def __call__(self, body):
        if not self._left:
            return "4"
        self._left.pop()
        self._all.wait()
        return self._answer


@pytest.mark.parametrize("answer", [Fault(429), Fault(400), LLAMA_CPP_EXHAUSTED], ids=str)
def test_an_error_that_the_other_requests_caused_is_no_outcome(tmp_path, answer):
    bench = Bench(tmp_path)
    with ModelDouble(InACrowd(answer)) as double:
        found = ask_at_once(bench, double, "model.retries=0")
    assert [answered.text for answered, _ in found] == ["4"] * 3
    assert {exchanges[0].outcome for _, exchanges in found} <= {"transient", "refused"}
    assert bench.notes(Ready)[0].concurrency == 3


def test_a_context_that_is_exhausted_alone_too_is_the_outcome(tmp_path):
    with ModelDouble(lambda body: LLAMA_CPP_EXHAUSTED) as double:
        found = ask_at_once(Bench(tmp_path), double)
    assert {answered.exchange.outcome for answered, _ in found} == {"context-exhausted"}


def test_a_unit_that_timed_out_beside_others_is_done_again_alone(tmp_path):
    bench = Bench(tmp_path)
    with ModelDouble(InACrowd(HANG)) as double:
        found = ask_at_once(bench, double, "model.request_seconds=2")
    assert [(answered.text, len(exchanges)) for answered, exchanges in found] == [("4", 1)] * 3
    assert sorted(note.unit for note in bench.notes(Abandoned)) == list(UNITS)


def test_a_rate_limit_holds_back_every_task(tmp_path):
    with (
        ModelDouble() as double,
        Bench(tmp_path).open(*double.settings, "model.concurrency=2") as endpoint,
        ThreadPoolExecutor(1) as pool,
    ):
        double.queue(Fault(429, headers={"Retry-After": "1"}))
        first = pool.submit(
            endpoint.perform, "a", {}, lambda calls: (calls.chat(QUESTION, "x"), calls.exchanges)
        )
        while not (endpoint.traffic.pause_left or first.done()):
            time.sleep(0.01)
        other = endpoint.perform("b", {}, lambda calls: calls.chat(QUESTION, "x"))
        assert other.exchange.started >= first.result()[1][0].started + 1000


@pytest.mark.parametrize(("output_tokens", "answered"), [(1, 3), (1000, 1)])
def test_the_cap_holds_and_requests_in_flight_do_not_trip_it(tmp_path, output_tokens, answered):
    """The cap has room for one request's worst case, which is $1."""

    def slowly(body):
        time.sleep(0.2)
        return reply("4", output_tokens=output_tokens)

    prices = ("model.prices.input=0", "model.prices.output=1000", "model.spending_cap=1.5")
    bench = Bench(tmp_path)
    (bench.work / "spent-microusd").write_text("0")
    with ModelDouble(slowly) as double:
        found = ask_at_once(bench, double, *prices)
    assert sum(not isinstance(one, CannotProceed) for one in found) == len(double.requests) == answered
    assert int((bench.work / "spent-microusd").read_text()) <= 1_500_000


def test_only_one_task_finds_out_that_the_key_is_refused(tmp_path):
    with ModelDouble(lambda body: Fault(401)) as double:
        found = ask_at_once(Bench(tmp_path), double)
    assert all("HTTP 401" in error.cause for error in found)
    assert len(double.requests) == len(UNITS) + 1


def test_a_server_with_too_few_slots_gets_a_warning(tmp_path, capsys):
    with ModelDouble() as double:
        double.pages["/props"] = {"total_slots": 2}
        ask_at_once(Bench(tmp_path), double)
    assert "--parallel 3" in capsys.readouterr().err
