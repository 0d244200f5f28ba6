"""Several lessons on each GPU. No test here has one: they are told of GPUs, and of their faults."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal_runners.config.loading import load_settings
from benchseal_runners.host.children import Ended
from benchseal_runners.mnist import runner as lessons
from benchseal_runners.registry import runner_named
from benchseal_runners.training import runner as training
from benchseal_runners.training.capacity import GPU_MIB_A_RUN, Room, jobs_by_gpu, jobs_that_fit
from benchseal_runners.training.device import VISIBLE, GpuShares, UsableGpu
from benchseal_runners.training.faults import GpuFull, gpu_full
from tests.course.small_run import TRAIN, write_course

GIB = 1024
OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 MiB"


@pytest.fixture
def planned(monkeypatch):
    def plan(name, cores, host_gib, gpu_gib, *settings):
        monkeypatch.setattr(lessons, "cores", lambda: cores)
        monkeypatch.setattr(lessons, "free_memory_mib", lambda: host_gib * GIB)
        gpus = tuple(UsableGpu("Card", int(free * GIB)) for free in gpu_gib)
        monkeypatch.setattr(training, "usable_gpus", lambda _python: gpus)
        chosen = load_settings(assignments=["mnist.dataset=fake", f"{name}.device=cuda", *settings])
        [stage] = runner_named(name, chosen).plan({}).stages
        return stage

    return plan


@pytest.mark.parametrize(
    ("cores", "host_gib", "gpu_gib", "jobs"),
    [(16, 64, [79], 16), (16, 64, [3.6], 3), (2, 64, [79], 2), (16, 8, [79], 4), (16, 64, [3.6, 0.2, 5], 8)],
)
def test_the_plan_runs_what_fits_and_the_longest_first(planned, cores, host_gib, gpu_gib, jobs):
    stage = planned("mnist", cores, host_gib, gpu_gib)
    assert stage.jobs == jobs
    assert (stage.units[:4], stage.units[-1]) == (("gan/41", "gan/42", "gan/43", "consistency/41"), "mlp/43")


def test_the_users_jobs_count_and_a_course_is_not_packed(planned, tmp_path):
    assert planned("mnist", 16, 64, [79], "jobs=3").jobs == 3
    assert planned("course", 16, 64, [79], f"course.dir={write_course(tmp_path, one=TRAIN)}").jobs == 1


@given(st.integers(1, 256), st.integers(0, 2**20), st.lists(st.integers(0, 2**17), min_size=1, max_size=8))
def test_no_gpu_gets_more_than_fits_unless_one_run_alone_is_too_much(cores, free_mib, free_gpu_mib):
    jobs = jobs_that_fit(Room(cores, free_mib, tuple(free_gpu_mib)))
    counts = jobs_by_gpu(jobs, free_gpu_mib)
    assert 1 <= sum(counts) == jobs <= cores
    if max(free_gpu_mib) >= GPU_MIB_A_RUN:
        assert all(count * GPU_MIB_A_RUN <= free for count, free in zip(counts, free_gpu_mib, strict=True))


def test_runs_that_find_the_gpu_full_are_tried_again_with_fewer(monkeypatch):
    monkeypatch.setenv(VISIBLE, "3")
    shares, memory, refused = GpuShares(1, [8]), threading.Semaphore(3), []
    together = threading.Barrier(8)

    def train(environment):
        if not memory.acquire(blocking=False):
            refused.append(environment[VISIBLE])
            raise gpu_full(OUT_OF_MEMORY)
        time.sleep(0.05)
        memory.release()
        return "trained"

    def run(unit):
        together.wait()
        return shares.run(unit, train)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, "abcdefgh")) == ["trained"] * 8
    assert set(refused) == {"3"}


@pytest.mark.parametrize(
    "ended",
    [Ended(2, f"Error: {gpu_full(OUT_OF_MEMORY)}"), Ended(-6, OUT_OF_MEMORY)],
    ids=["told", "aborted"],
)
def test_a_gpu_that_is_full_for_one_run_alone_stops_the_run(ended):
    tries = []

    def train(_environment):
        tries.append(1)
        lessons._refuse_faults_of_the_machine("mlp/41", ended)

    with pytest.raises(GpuFull):
        GpuShares(1, [4]).run("mlp/41", train)
    assert len(tries) == 3
