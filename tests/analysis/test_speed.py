import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.analysis.speed import TokensPerSecond, speed_of
from benchseal.protocols.shared.model import Exchange, Usage


def exchange(ms, tokens, purpose="answer", outcome="reply"):
    usage = None if tokens is None else Usage(100, tokens)
    return Exchange(purpose, 0, ms, {}, 1, "0" * 64, "0" * 64, 200, outcome, usage=usage)


def timed(**changes):
    timings = {"cache_n": 20, "prompt_n": 80, "prompt_ms": 400.0, "predicted_n": 10, "predicted_ms": 500}
    return json.dumps({"timings": timings | changes})


def test_the_servers_timings_are_totals_and_leave_out_cached_tokens():
    replies = [(exchange(1000, 10), timed()), (exchange(9000, 90), timed(predicted_n=90, predicted_ms=7500))]
    rates = speed_of(replies).per_second()
    assert rates == TokensPerSecond(prompt=200, generation=12.5, end_to_end=10)
    assert str(rates) == "prompt 200 tokens/s, generation 12.5 tokens/s"


@pytest.mark.parametrize(
    "response",
    [None, "{}", "[]", "<html>", timed(prompt_ms=-1), timed(predicted_ms=float("nan")), timed(prompt_n="8")],
)
def test_one_reply_without_sound_timings_makes_it_end_to_end(response):
    rates = speed_of([(exchange(1000, 10), timed()), (exchange(1000, 30), response)]).per_second()
    assert str(rates) == "20.0 tokens/s end to end"


def test_probes_failures_and_uncounted_replies_do_not_slow_it():
    others = [exchange(9000, 1, "probe"), exchange(9000, None, outcome="timeout"), exchange(9000, None)]
    assert speed_of((one, None) for one in [exchange(1000, 10), *others]).per_second().end_to_end == 10


def test_no_replies_and_no_time_give_no_speed():
    assert str(speed_of([]).per_second()) == str(speed_of([(exchange(0, 5), None)]).per_second()) == ""


@given(st.one_of(st.floats(), st.integers(), st.text(), st.none()))
def test_no_timing_breaks_it(value):
    rates = speed_of([(exchange(1000, 10), timed(predicted_ms=value))]).per_second()
    assert rates.generation is None or 0 < rates.generation <= 10_000
    assert "tokens/s" in str(rates)
