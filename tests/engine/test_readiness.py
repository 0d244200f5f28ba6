import pytest

from tests.cli import sets
from tests.disks import benchseal_with_disk

IPO = ("ipo", *sets("ipo.problems=samples", "sandbox=none"))


@pytest.mark.parametrize(
    ("options", "said"),
    [("ro", "cannot be written: Read-only"), ("noexec", "mounted noexec"), ("nr_inodes=500", "free inodes")],
)
def test_doctor_finds_a_cache_that_cannot_hold_a_task(tmp_path, monkeypatch, options, said):
    monkeypatch.setenv("BENCHSEAL_CACHE", str(tmp_path))
    done = benchseal_with_disk(tmp_path, options, "doctor", *IPO)
    assert done.returncode == 2
    assert said in done.stdout
    assert "BENCHSEAL_CACHE" in done.stdout


def test_doctor_finds_a_run_folder_that_cannot_be_written(tmp_path):
    done = benchseal_with_disk(tmp_path, "ro", "doctor", *IPO, "--out", tmp_path / "run")
    assert done.returncode == 2
    assert "MISSING  run folder" in done.stdout
