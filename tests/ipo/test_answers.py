import threading
from contextlib import contextmanager
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.protocols.ipo.grading import Abduction, Deduction, Induction, grade
from benchseal_runners.ipo.answers import grade_batch
from benchseal_runners.ipo.calls import returns
from benchseal_runners.ipo.workers import Worker
from tests.ipo.cases import DOUBLE, formed

PAIRS = (("1", "2"), ("2", "4"), ("3", "6"))
DOUBLING = Induction("f", PAIRS)
BODIES = [
    "return 2 * x",
    "return 2 * x if x < 3 else 0",
    "return 2.0 * x",
    "return 6 // (3 - x) and 2 * x",
    "return sum(1 for _ in range(30_000)) and 2 * x",
    "return bytearray(2**30) if x == 2 else 2 * x",
    "return exit() if x == 2 else 2 * x",
    "return 2 * x + hash('a') % 2",
    "seen.append(x); return 2 * len(seen)",
    "seen.append(x); return 2 * x * len(seen)",
    "import math; math.e += 1; return 2 * x * int(math.e - 2)",
]


@pytest.fixture
def processes(monkeypatch):
    """The hash seed and the inputs of each process that is started."""
    started, run = [], Worker.run

    def counted(worker, job, seed, seconds):
        started.append((seed, job["inputs"]))
        return run(worker, job, seed, seconds)

    monkeypatch.setattr(Worker, "run", counted)
    return started


@given(st.sampled_from(BODIES), st.lists(st.sampled_from(PAIRS), max_size=4), st.sampled_from("123("))
def test_the_grades_are_those_of_a_process_for_each_call(pool, body, hidden, arguments):
    program = f"seen = []\ndef f(x):\n    {body}"
    answers = [
        (Induction("f", tuple(hidden)), formed(program)),
        (Abduction(program, "f", "4"), formed(arguments)),
        (Deduction("2"), formed(arguments)),
        (DOUBLING, program),
    ]
    with pool.worker() as worker:
        singly = [grade(truth, completion, partial(returns, worker)) for truth, completion in answers]
    assert grade_batch(pool, answers) == singly


def test_a_right_answer_takes_a_process_for_each_seed_and_runs_once_in_a_batch(pool, processes):
    assert grade_batch(pool, [(DOUBLING, formed(DOUBLE))] * 8) == ["correct"] * 8
    assert processes == [(0, ["1", "2", "3"]), (1, ["3", "2", "1"])]


def test_a_wrong_answer_takes_one_process_and_its_later_loop_no_time(pool, processes):
    looping = formed("def f(x):\n    while x > 1: pass")
    assert grade_batch(pool, [(DOUBLING, looping)]) == ["wrong"]
    assert len(processes) == 1
    job = {"job": "calls", "program": "def f(x):\n    while x: pass", "name": "f", "inputs": ["0", "1"]}
    with pool.worker() as worker:
        report = worker.run({**job, "steps": 100, "enforce_steps": False}, 0, 5)
    assert (len(report.events), report.timed_out) == (1, False)


def test_a_batch_uses_every_worker_at_once(pool):
    class Three:
        size = 3
        together = threading.Barrier(size, timeout=60)

        @contextmanager
        def worker(self):
            self.together.wait()
            with pool.worker() as worker:
                yield worker

    answers = [(Abduction(DOUBLE, "f", "4"), formed(text)) for text in "123"]
    assert grade_batch(Three(), answers) == ["wrong", "correct", "wrong"]


def test_what_the_text_decides_needs_no_sandbox():
    answers = [(Deduction("4"), formed("4")), (DOUBLING, "4"), (Abduction(DOUBLE, "f", "4"), formed("1 + 1"))]
    assert grade_batch(None, answers) == ["correct", "malformed", "wrong"]
