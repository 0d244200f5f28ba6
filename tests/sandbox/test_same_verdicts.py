"""A right solution passes under every sandbox, or its failure is marked as the sandbox's."""

import pytest

from benchseal_runners.exercism.corpus import load_corpus
from benchseal_runners.exercism.languages import laid_out, reference_files, run_tests

MULTIPROCESSING = """
import concurrent.futures, mimetypes, multiprocessing as mp, multiprocessing.pool, subprocess, sys, zoneinfo
from multiprocessing import shared_memory
with mp.Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
with mp.pool.ThreadPool(2) as pool:
    assert pool.map(abs, [-1]) == [1]
with concurrent.futures.ProcessPoolExecutor(1) as pool:
    assert pool.submit(abs, -3).result() == 3
with mp.Manager() as manager:
    assert manager.dict(a=1)["a"] == 1
assert mp.Value("i", 4).value == 4
block = shared_memory.SharedMemory(create=True, size=8)
block.buf[0] = 5
same = shared_memory.SharedMemory(block.name)
assert same.buf[0] == 5
block.unlink()
for method in ("spawn", "forkserver"):
    code = f"import multiprocessing as mp; assert mp.get_context('{method}').Pool(1).map(abs, [-1]) == [1]"
    subprocess.run([sys.executable, "-c", code], check=True)
assert mimetypes.guess_type("a.txt")[0] == "text/plain"
zoneinfo.ZoneInfo("Europe/Oslo")
"""


def with_this_first(sandbox, code):
    """Test a reference that begins with this code."""
    task = load_corpus("samples").select()["python/bus-fare"]
    files = {path: f"{code}\n".encode() + source for path, source in reference_files(task).items()}
    with laid_out(sandbox, task, files) as folder:
        return run_tests(sandbox, task, folder)


def test_a_solution_may_use_multiprocessing(sandbox):
    tested = with_this_first(sandbox, MULTIPROCESSING)
    assert tested.run.passed, tested.log


@pytest.mark.parametrize(
    "code",
    [
        "open('/tmp/scratch', 'w').close()",
        "open('/proc/self/status').read()",
        "import socket; socket.create_server(('127.0.0.1', 0)).close()",
        "import os; os.sched_setaffinity(0, os.sched_getaffinity(0))",
        "import getpass; getpass.getuser()",
    ],
)
def test_what_only_landlock_denies_is_marked(sandbox, code):
    tested = with_this_first(sandbox, code)
    is_landlock = sandbox.record.backend == "landlock"
    assert (tested.run.passed, tested.was_denied) == (not is_landlock, is_landlock), tested.log


def test_a_wrong_solution_is_not_marked(sandbox):
    tested = with_this_first(sandbox, "raise ValueError")
    assert (tested.run.passed, tested.was_denied) == (False, False)
