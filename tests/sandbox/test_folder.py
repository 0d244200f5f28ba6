"""What the code under test leaves in its folder is never followed out of it."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchseal.errors import CannotProceed
from benchseal_runners.sandbox.folder import TaskFolder, is_relative_name
from tests.sandbox.conftest import shell


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "secret").write_text("outside")
    return tmp_path


def test_links_are_neither_read_nor_written_through(sandbox, outside):
    with sandbox.folder("task") as folder:
        script = f"ln -s {outside}/secret file; ln -s {outside} dir; mkfifo pipe; echo own >plain"
        assert shell(sandbox, script, folder=folder).exit_code == 0
        assert folder.names() == ["plain"]
        assert [folder.read(name) for name in ("file", "dir/secret", "pipe")] == [None] * 3
        folder.write("file", b"inside")
        folder.write("dir/secret", b"inside")
        assert folder.read("file") == folder.read("dir/secret") == b"inside"
    assert (outside / "secret").read_text() == "outside"


def test_a_locked_and_deep_folder_is_removed_without_its_links_targets(sandbox, outside):
    with sandbox.folder("task") as folder:
        script = f"ln -s {outside} dir; mkdir -p $(printf 'd/%.0s' $(seq 1500)); chmod 0 d/d d"
        assert shell(sandbox, script, folder=folder).exit_code == 0
    assert not folder.path.exists()
    assert (outside / "secret").exists()


def test_a_file_past_the_limit_is_not_read(tmp_path):
    folder = TaskFolder(tmp_path, "/work/task")
    folder.write("big", b"12345")
    assert (folder.read("big", limit=5), folder.read("big", limit=4)) == (b"12345", None)


@pytest.mark.parametrize("name", ["../x", "/etc/x", "a/../../x", "", "a\0b", "x" * 256])
def test_a_name_that_leaves_the_folder_is_refused(tmp_path, name):
    with pytest.raises(CannotProceed, match="not a path within"):
        TaskFolder(tmp_path, "/work/task").write(name, b"")


@given(st.lists(st.sampled_from(["..", ".", "", "a", "b c", "..."]), min_size=1).map("/".join))
def test_an_accepted_name_is_already_normal(name):
    assert is_relative_name(name) == (os.path.normpath(f"/top/{name}") == f"/top/{name}")
