from tests.forgery import edit_result
from tests.frozen.v3.changes import edit_spec


def timed_out(run):
    lost = {"outcome": "timeout", "status": None, "usage": None, "finish_reason": None}
    edit_result(run, "katas", "initials", lambda item: item["exchanges"][-1].update(lost))


def with_cache_writes(run):
    prices = {"input": 4_000_000, "cached_input": 400_000, "output": 8_000_000}
    edit_spec(run / "katas", lambda spec: spec["model"].update(prices=prices))
    edit_result(
        run, "katas", "last", lambda item: item["exchanges"][0]["usage"].update(cache_write_tokens=90)
    )


CASES = {"timed-out": ("real", timed_out), "cache-writes": ("real", with_cache_writes)}
