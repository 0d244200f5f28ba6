import random
import sys
from contextlib import closing

import pytest

from benchseal.errors import CannotProceed
from benchseal_runners.host.seccomp import libseccomp
from benchseal_runners.ipo import calls
from benchseal_runners.ipo.calls import Program, Returned
from benchseal_runners.ipo.workers import GIVEN_UP, TIMEOUT, Pool


def function(*lines):
    return "def f(x=0):\n" + "".join(f"    {line}\n" for line in lines)


def once(worker, source, arguments="", **options):
    return Program(worker, source, "f").execute([arguments], **options)[arguments]


def settled(worker, source, *inputs):
    return list(Program(worker, source, "f").settle(inputs).values())


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(:", "syntax-error"),
        ("def f(): pass\0", "syntax-error"),
        ("g = 1", "no-function"),
        (function("return 1 / 0"), "exception"),
        (function("return f()"), "exception"),
        (function("eval('(')"), "exception"),
        (function("input()"), "exception"),
        (function("while True: pass"), "timeout"),
        (function("import time", "time.sleep(1000)"), "timeout"),
        (
            function("import signal", "signal.signal(signal.SIGXCPU, signal.SIG_IGN)", "while True: pass"),
            "timeout",
        ),
        (function("return bytearray(2**30)"), "memory"),
        (function("exit(0)"), "exit"),
        (function("import os", "os._exit(0)"), "exit"),
        (function("import ctypes", "ctypes.string_at(0)"), "crash"),
        (function("import re", "return re.match('a', 'a')"), "unwritable-output"),
    ],
)
def test_faults_are_told_apart(worker, source, reason):
    assert once(worker, source, seconds=1).reason == reason
    assert once(worker, function("return 7")) == Returned("7", True)


def test_a_job_has_five_seconds_and_half_a_gibibyte(worker):
    limits = function("import resource as r", "return open('/proc/self/limits').read()")
    rows = {line[:26].strip(): line[26:].split()[0] for line in eval(once(worker, limits).value).splitlines()}
    assert (rows["Max cpu time"], rows["Max address space"]) == ("5", str(512 * 2**20))


def test_what_a_program_prints_is_not_its_value(worker):
    noisy = function("import os", "print('x' * 10**6, flush=True)", "os.write(2, b'{}')", "return 3")
    assert once(worker, noisy).value == "3"


def test_steps_are_counted_exactly_and_cannot_be_caught(worker):
    loop = function("try:", "    for _ in range(x): pass", "except BaseException: pass")
    # Two lines, 19,800 turns and 198 hundreds of numbers make 20,000.
    assert once(worker, loop, "19800", enforce_steps=True) == Returned("None", True)
    assert once(worker, loop, "19801", enforce_steps=True).reason == "steps"
    assert once(worker, loop, "19801") == Returned("None", False)


def test_a_long_range_costs_steps_and_is_still_a_range(worker):
    total = function("return sum(range(x)), isinstance(range(x), range)")
    assert once(worker, total, "5", enforce_steps=True).value == "(10, True)"
    assert once(worker, total, str(10**30), enforce_steps=True).reason == "steps"


def test_nothing_leaks_from_one_program_to_the_next(sandbox):  # Under each back end.
    attempts = [
        "open('/tmp/left', 'w')",
        "open('left', 'w')",
        "os.mkdir('/dev/shm/left')",
        "os.remove('benchseal/protocols/ipo/values.py')",
        "os.fork()",
        "os.kill(os.getppid(), 0)",
        "open(f'/proc/self/mem', 'r+b')",
        "socket.socket()",
        "resource.setrlimit(resource.RLIMIT_CPU, (6, 6))",
    ]
    with closing(Pool(sandbox, 1)) as pool, pool.worker() as worker:
        for attempt in attempts:
            fault = once(worker, function("import os, resource, socket", attempt))
            assert fault.detail.startswith(("PermissionError", "ValueError: not allowed")), attempt
        once(worker, function("import builtins, math", "builtins.left = math.pi = 3"))
        assert once(worker, function("import math", "return math.pi")).value == "3.141592653589793"
        assert "NameError" in once(worker, function("return left")).detail


def test_an_earlier_programs_text_and_value_are_not_in_memory(worker):
    assert once(worker, function("return 'needle' + '-4711' * 50  # needle-4711")).value
    search = function(
        "import ctypes, re",
        "places = [line.split() for line in open('/proc/self/maps')]",
        "spans = [[int(end, 16) for end in place[0].split('-')] for place in places if place[1] == 'rw-p']",
        "views = [(ctypes.c_char * (high - low)).from_address(low) for low, high in spans]",
        "return [any(re.search(b'needle[-]' + n, view) for view in views) for n in (b'4711', b'0815')]",
        "# needle-0815",
    )
    assert once(worker, search).value == "[False, True]"


@pytest.mark.parametrize(
    "source",
    [
        "seen = []\ndef f(x):\n    seen.append(x)\n    return len(seen)",
        "def f(x, seen=[]):\n    seen.append(x)\n    return len(seen)",
        "import math\ndef f(x):\n    math.e += 1\n    return int(math.e) - 2",
        "import sys\ndef f(x):\n    sys.argv.append(x)\n    return len(sys.argv) - 1",
        "def f(x):\n    __builtins__['n'] = __builtins__.get('n', 0) + 1\n    return n",
    ],
)
def test_no_call_sees_an_earlier_one(worker, source):
    assert settled(worker, source, "1", "2", "3") == [Returned("1", True)] * 3


def test_a_call_that_ends_its_process_costs_no_other_call(worker):
    source = function("while x == 2: pass", "return bytearray(2**30) if x == 3 else x")
    found = Program(worker, source, "f").execute(["1", "2", "3", "4"], enforce_steps=True)
    assert [getattr(item, "value", None) or item.reason for item in found.values()] == [
        "1",
        "steps",
        "memory",
        "4",
    ]


def test_a_program_that_keeps_running_out_of_time_is_given_up(worker, monkeypatch):
    monkeypatch.setattr(calls, "CPU_SECONDS", 1)
    monkeypatch.setattr(calls, "TIMEOUTS", 1)
    found = Program(worker, function("while x: pass"), "f").execute(["1", "0"], seconds=1)
    assert list(found.values()) == [TIMEOUT, GIVEN_UP]


@pytest.mark.parametrize(
    "lines",
    [
        ["return list(set(x))"],
        ["return {*x}.pop()"],
        ["return hash(x) % 2"],
        ["import random", "return random.random() < 0.7"],
        ["import time", "return int(time.time()) // 86400"],
        ["from datetime import datetime", "return datetime.now().year"],
        ["return id(object())"],
    ],
)
def test_what_differs_between_processes_is_no_value(worker, lines):
    found = settled(worker, function(*lines), *(repr(letter + "z") for letter in "abcdefgh"))
    assert {item.reason for item in found} == {"nondeterministic"}


def test_a_set_or_a_dict_is_one_value_in_any_order(worker):
    (found,) = settled(worker, function("return set(x), {letter: 1 for letter in set(x)}"), "'abcdef'")
    assert eval(found.value) == (set("abcdef"), dict.fromkeys("abcdef", 1))


def test_a_value_that_does_not_read_back_is_refused(worker):
    claims = function("import os", """os.write(3, b'{"value": "1 + 1"}\\n')""")
    assert settled(worker, claims, "")[0].reason == "unwritable-output"


def test_a_worker_that_dies_is_an_error_and_is_replaced(pool):
    with pytest.raises(CannotProceed, match="A worker ended"), pool.worker() as worker:
        worker._process.kill()
        once(worker, function("return 1"))
    with pool.worker() as worker:
        assert once(worker, function("return 1")).value == "1"


def test_a_job_holds_no_descriptor_but_its_own(worker):
    source = function(
        "import os",
        "def is_open(number):",
        "    try: return bool(os.fstat(number))",
        "    except OSError: return False",
        "return list(filter(is_open, range(200)))",
    )
    assert {once(worker, source, seed=seed).value for seed in (0, 1, 5)} == {"[0, 1, 2, 3]"}


def test_every_job_of_a_seed_draws_the_same_random_numbers(worker):
    source = function("import random", "return random.random()")
    drawn = [once(worker, source, seed=seed).value for seed in (0, 0, 1)]
    assert drawn == [repr(random.Random(seed).random()) for seed in (0, 0, 1)]


def test_a_missing_libseccomp_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "pyseccomp", raising=False)
    monkeypatch.setattr("ctypes.util.find_library", lambda _name: None)
    with pytest.raises(CannotProceed, match="apt install libseccomp2"):
        libseccomp()
