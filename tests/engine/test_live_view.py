import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.protocols.shared.model import Exchange, Prices, Usage
from benchseal_runners.api import Trouble, UnitReport
from benchseal_runners.engine import live_view as module
from benchseal_runners.engine.live_view import live_view
from benchseal_runners.engine.tally import Tally
from benchseal_runners.host.activity import doing, reporting_to
from tests.waiting import until

NO_EDIT = Trouble("got no edit", "Check the template.")


def asked(passed):
    """200 tokens in 4 s, for $0.20."""
    exchange = Exchange("edit", 0, 4000, {}, 1, "0" * 64, "0" * 64, 200, "reply", usage=Usage(1, 200))
    return UnitReport("passed", passed, [exchange], Prices(0, 0, 10**9))


def test_the_figures_include_earlier_sessions_but_the_time_left_does_not():
    tally = Tally(10, [asked(True), asked(True)])
    assert tally.status(5) == "2 of 2 passed (100.0%), $0.40"
    tally.add(asked(False), 30)
    tally.add(asked(None), 60)
    assert tally.status(60) == "2 of 3 passed (66.7%), 50.0 tokens/s end to end, $0.80, about 3 min 0 s left"
    assert tally.status(200).endswith("about 2 min 30 s left")
    assert "left" not in tally.status(9999)


@given(st.lists(st.booleans(), max_size=20))
def test_a_trouble_gets_one_warning_once_it_has_met_three_of_five_tasks(troubled):
    tally = Tally(len(troubled))
    said = [tally.add(UnitReport(trouble=NO_EDIT if one else None), 1) for one in troubled]
    due = [at for at in range(len(troubled)) if sum(troubled[max(0, at - 4) : at + 1]) >= 3]
    assert [at for at, warning in enumerate(said) if warning] == due[:1]


def test_a_log_gets_plain_lines_and_hears_of_a_long_task(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(module, "SILENCE_SECONDS", 0.05)
    log = []
    with live_view("suite", ["a\x1b[2J\r", "b"], [asked(True)]) as view:
        view.start("a\x1b[2J\r")
        view.finish("a\x1b[2J\r", UnitReport("failed: build-error", False))
        with reporting_to(view.start("b")), doing("running the tests"):
            until(lambda: log.append(capsys.readouterr().err) or "running the tests)" in "".join(log))
    text = "".join(log)
    assert text.startswith("suite: 2 to do, 1 done earlier\n")
    assert re.search(r"^\[2/3\] a\\x1b.* failed: build-error \| 1 of 2 passed \(50.0%\), \$0.20", text, re.M)
    assert not set(text) & set("\r\x1b")


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_terminal_gets_the_block_with_messages_above_it(term):
    script = """
from benchseal.console import say
from benchseal_runners.api import UnitReport
from benchseal_runners.engine.live_view import live_view
with live_view("suite", ["[red]a", "b"]) as view:
    view.start("[red]a"), view.start("b")
    view.finish("[red]a", UnitReport("passed", True))
    say("a [b]warning")
"""
    ours, theirs = pty.openpty()
    subprocess.run([sys.executable, "-c", script], stderr=theirs, env=os.environ | {"TERM": term}, check=True)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):
        while piece := screen.read(4096):
            shown += piece
    assert b"[1/2] [red]a" in shown
    if term == "dumb":
        assert b"\x1b" not in shown
    else:
        assert b"\x1b[2Ka [b]warning\r\n" in shown
        assert shown.count(b"\x1b[?25l") == shown.count(b"\x1b[?25h") == 1
