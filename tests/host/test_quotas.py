"""A small container on a large host, as each version of control groups shows it."""

import os
from types import SimpleNamespace

import pytest

from benchseal_runners.host import quotas

GIB = 2**30
V2 = {"cpu.max": "150000 100000", "memory.max": 4 * GIB, "memory.current": 3 * GIB}
V2 |= {"memory.stat": f"anon 1\ninactive_file {2 * GIB}"}
V1 = {
    "cpu/cpu.cfs_quota_us": 150000,
    "cpu/cpu.cfs_period_us": 100000,
    "memory/memory.limit_in_bytes": 4 * GIB,
    "memory/memory.usage_in_bytes": 3 * GIB,
    "memory/memory.stat": f"total_inactive_file {2 * GIB}",
}
UNLIMITED = {"cpu.max": "max 100000", "memory.max": "max", "memory.current": GIB, "memory.stat": "anon 1"}


def within(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


@pytest.fixture
def large_host(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(128)))
    monkeypatch.setattr(
        "psutil.virtual_memory", lambda: SimpleNamespace(total=512 * GIB, available=400 * GIB)
    )
    monkeypatch.setattr(quotas, "GROUPS", tmp_path)
    monkeypatch.setattr(quotas, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "environ", {})

    def show(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        quotas.keep_threads_to_the_quota()
        return (
            quotas.cores(),
            quotas.memory_mib(),
            quotas.free_memory_mib(),
            os.environ.get("OMP_NUM_THREADS"),
        )

    return show


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", V2),
        ("0::/pod/task", within("pod", V2) | within("pod/task", UNLIMITED)),
        ("4:memory:/docker/unseen\n2:cpu,cpuacct:/docker/unseen\n0::/", V1),
    ],
    ids=["its own group", "the group above", "version 1"],
)
def test_the_quota_counts_and_not_the_host(large_host, membership, files):
    assert large_host(membership, files) == (2, 4096, 3072, "2")


@pytest.mark.parametrize(
    ("membership", "files"),
    [("0::/", UNLIMITED), ("2:cpu:/", V1 | {"cpu/cpu.cfs_quota_us": -1}), ("0::/other", within("pod", V2))],
)
def test_without_a_quota_the_host_counts(large_host, membership, files):
    assert large_host(membership, files) == (128, 512 * 1024, 400 * 1024, None)
