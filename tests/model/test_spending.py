import pytest

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import Abandoned, Prices, exchanges_in
from benchseal.protocols.shared.model_use import model_use
from benchseal_runners.model import under_test
from tests.model.bench import QUESTION, model_with
from tests.model_double import DROP, Fault, reply

# Input is free, and a reply of ten tokens costs one dollar.
PRICES = ("model.prices.input=0", "model.prices.output=100000")


def test_one_cap_holds_over_runners_sittings_and_abandoned_attempts(bench, double):
    double.warm_up = reply("ready", output_tokens=0)
    settings = (*double.settings, *PRICES, "model.spending_cap=4.5")
    with pytest.raises(CannotProceed, match="HTTP 401"), bench.calls(*settings) as calls:
        double.queue("paid for", Fault(401))
        calls.chat(QUESTION, "edit", max_tokens=10)
        calls.chat(QUESTION, "edit", max_tokens=10)
    with bench.calls(*settings) as calls:
        calls.chat(QUESTION, "edit", max_tokens=10)
    with (
        pytest.raises(CannotProceed, match=r"cap of \$4.50 is reached: \$4.00 is spent"),
        bench.calls(*settings, runner="ipo") as calls,
    ):
        for _ in range(9):
            calls.chat(QUESTION, "answer", max_tokens=10)
    assert len(double.requests) == 5
    with bench.calls(*settings, "model.spending_cap=6", runner="ipo") as calls:
        assert calls.chat(QUESTION, "answer", max_tokens=10).text == "ok"


def test_a_cap_of_zero_lets_no_request_out(bench, double):
    with (
        pytest.raises(CannotProceed, match="cap"),
        bench.open(*double.settings, *PRICES, "model.spending_cap=0"),
    ):
        pass
    assert not double.warm_ups
    assert not bench.notes(Abandoned)


def test_the_cost_follows_from_tokens_and_prices_or_else_is_the_worst_case(bench, double):
    settings = (*double.settings, "model.prices={input = 2, cached_input = 0.5, output = 10}")
    cached = reply("ok", input_tokens=1000, output_tokens=50)
    cached["usage"] |= {"prompt_tokens_details": {"cached_tokens": 400}, "total_tokens": 1070}
    double.queue(Fault(500), cached, DROP, reply("ok") | {"usage": None})
    with bench.calls(*settings) as calls:
        calls.chat(QUESTION, "edit", max_tokens=100)
        calls.chat(QUESTION, "edit", max_tokens=100)
    identity = model_with(*settings).identity()
    assert identity.prices == Prices(2_000_000, 500_000, 10_000_000)
    use = model_use(identity, calls.exchanges)
    worst = 2 * len(double.raw_requests[0]) + 10 * 100
    assert (use.requests, use.uncounted, use.cost_microusd) == (4, 2, 600 * 2 + 200 + 70 * 10 + 2 * worst)
    with_warm_up = model_use(identity, exchanges_in((calls.exchanges, bench.written)))
    assert int((bench.work / "spent-microusd").read_text()) == with_warm_up.cost_microusd > use.cost_microusd


@pytest.fixture
def no_connection(monkeypatch):
    monkeypatch.setattr(under_test, "connect", lambda *_: pytest.fail("tried to connect"))


@pytest.mark.usefixtures("no_connection")
@pytest.mark.parametrize("host", ["api.example.invalid", "localhost.example.invalid", "127.0.0.1.invalid"])
def test_a_remote_endpoint_needs_a_cap_or_the_word(bench, host):
    remote = ("model.name=m", f"model.base_url=https://{host}/v1")
    [check] = model_with(*remote).checks()
    for attempt in (check.probe, model_with(*remote).identity, bench.open(*remote).__enter__):
        with pytest.raises(CannotProceed, match="no spending cap"):
            attempt()
    with pytest.raises(CannotProceed, match="without prices"):
        model_with(*remote, "model.spending_cap=5").identity()
    assert model_with(*remote, "model.spending_cap=none").identity().service is None
    assert model_with(*remote, "model.spending_cap=5", *PRICES).conditions()["spending_cap"] == "$5.00"


@pytest.mark.usefixtures("no_connection")
def test_a_private_machines_name_stays_off_the_record():
    model = model_with(
        "model.name=m", "model.base_url=http://harness.invalid:8080/v1", "model.spending_cap=none"
    )
    assert model.identity().origin == "remote"
    assert "harness" not in repr((model.identity(), model.conditions()))
