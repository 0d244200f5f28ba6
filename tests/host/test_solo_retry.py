import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from benchseal_runners.host.solo_retry import SoloRetry


def test_a_second_try_has_the_machine_to_itself():
    retry, running, tried = SoloRetry(4), set(), set()
    all_in = threading.Barrier(4)

    def work(unit):
        running.add(unit)
        if unit < 4 and unit not in tried:
            all_in.wait(30)
        tried.add(unit)
        seen = set(running)
        time.sleep(0.01 * (unit % 4))
        seen |= running
        running.remove(unit)
        return seen

    with ThreadPoolExecutor(4) as pool:
        found = list(
            pool.map(lambda unit: retry.tries(partial(work, unit), lambda _: unit % 2 == 0), range(12))
        )
    assert len(found[0][0]) > 1
    assert [tries[1:] for tries in found] == [[] if unit % 2 else [{unit}] for unit in range(12)]


def test_work_that_was_alone_already_gets_no_second_try():
    assert SoloRetry(1).tries(lambda: "failed", lambda _: True) == ["failed"]


def test_an_error_holds_up_no_other_work():
    retry = SoloRetry(2)
    with pytest.raises(ZeroDivisionError):
        retry.tries(lambda: 1 / 0, lambda _: True)
    assert retry.tries(lambda: "failed", lambda _: True) == ["failed", "failed"]
