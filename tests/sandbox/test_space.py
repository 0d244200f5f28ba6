"""A command that passes its quota fails. A disk that is full stops the run."""

from contextlib import closing, contextmanager

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from benchseal.errors import CannotProceed
from benchseal_runners.engine.readiness import SPARE_FILES, SPARE_MEGABYTES
from benchseal_runners.sandbox import QUOTA, Limits, Sandbox, open_sandbox
from benchseal_runners.sandbox.folder import Space, TaskFolder
from benchseal_runners.sandbox.unconfined import Unconfined
from tests.disks import small_disk
from tests.sandbox.conftest import shell
from tests.sandboxes import BACKENDS, require

SMALL = Space(4 * 2**20, 200)
FILLERS = {
    "one file": "cat /dev/zero >big; exit 0",
    "many files": "for i in $(seq 9); do head -c 1M /dev/zero >$i; done; sleep 60",
    "inodes": "touch $(seq 300); sleep 60",
    "a locked folder": "mkdir d; touch $(seq -f d/%g 300); chmod 0 d",
    "depth": "mkdir -p $(printf 'd/%.0s' $(seq 70))",
}


@pytest.fixture(scope="module", params=[*BACKENDS, "none"])
def each(request):
    with open_sandbox(require(request.param)) as opened:
        yield opened


@contextmanager
def on_disk(tmp_path, options):
    with small_disk(tmp_path, options) as disk, closing(Sandbox(Unconfined(), Limits(), disk)) as sandbox:
        yield sandbox, disk


@pytest.mark.parametrize("filler", FILLERS)
def test_a_filler_fails_and_its_folder_is_put_back(each, filler):
    with each.folder("task") as folder:
        folder.write("src/solution", b"kept")
        done = shell(each, f"echo lost >src/solution; {FILLERS[filler]}", folder=folder, quota=SMALL)
        assert (done.exit_code, done.over_quota) == (153, True)
        assert done.text.endswith("passed its quota of 4 MiB and 200 files.\n")
        folder.reset()
        assert (folder.names(), folder.read("src/solution")) == (["src/solution"], b"kept")


def test_words_and_exit_codes_fake_nothing(each):
    script = "head -c 3M /dev/zero >a; ln a b; echo No space left on device, Disk quota exceeded; exit 153"
    done = shell(each, script, quota=SMALL)
    assert (done.exit_code, done.over_quota) == (153, False)


@pytest.mark.parametrize("script", ["cat /dev/zero >/tmp/big", "exec 3>big; rm big; cat /dev/zero >&3"])
def test_a_filler_outside_its_folder_does_not_stop_the_run(tmp_path, script):
    with on_disk(tmp_path, "size=16m") as (sandbox, _):
        assert shell(sandbox, script, quota=SMALL).exit_code == 153


@pytest.mark.parametrize(
    ("options", "script"),
    [
        ("size=16m", "head -c 20M /dev/zero >objects 2>/dev/null; exit 0"),
        ("size=16m", "fallocate -l 20M objects || { rm objects; exit 1; }"),
        ("size=900m,nr_inodes=200", "touch $(seq 300) 2>/dev/null"),
    ],
)
def test_a_disk_that_runs_out_within_the_quota_stops_the_run(tmp_path, options, script):
    with on_disk(tmp_path, options) as (sandbox, _):
        assert shell(sandbox, "exit 1", quota=QUOTA).exit_code == 1
        with pytest.raises(CannotProceed, match="is full, so nothing was scored"):
            shell(sandbox, script, quota=QUOTA)


def test_a_machine_that_is_ready_has_room_for_the_quota():
    assert not QUOTA.exceeds(Space(SPARE_MEGABYTES * 10**6, SPARE_FILES))


@given(st.lists(st.tuples(st.sampled_from(["a", "a/b", "a/b/c", "d"]), st.none() | st.binary(max_size=3))))
@example([("a", b""), ("a/b", b""), ("a/b", None)])
@example([("a/b/c", b""), ("a", b""), ("a/b", None)])
def test_a_reset_gives_back_what_was_written(tmp_path_factory, steps):
    folder = TaskFolder(tmp_path_factory.mktemp("task"), "/work/task")
    for name, data in steps:
        if data is None:
            folder.remove(name)
        else:
            folder.write(name, data)
    before = {name: folder.read(name) for name in folder.names()}
    (folder.path / "built").touch()
    folder.reset()
    assert {name: folder.read(name) for name in folder.names()} == before
