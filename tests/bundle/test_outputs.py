"""What `-o` names is whole or absent, and never takes the place of a user's file."""

from pathlib import Path

import pytest

from benchseal.cli import invoke
from tests.disks import small_disk
from tests.timestamp_authority import Authority

BUNDLE = Path(__file__).parents[1] / "frozen/v1/bundle.zip"


@pytest.fixture
def commands(tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/scores.csv").write_text("1")
    assert invoke(["keygen", str(tmp_path / "key")]) == 0
    with Authority(tmp_path / "authority") as authority:
        yield {
            "timestamp": ("timestamp", BUNDLE, "--authority", authority.url, "-o"),
            "keygen": ("keygen",),
            "schema": ("schema", "-o"),
            "seal": ("seal", tmp_path / "own", "--key", tmp_path / "key", "-o"),
            "parquet": ("export", BUNDLE, "--format", "parquet", "-o"),
        }


@pytest.mark.parametrize("name", ["timestamp", "keygen", "schema", "seal", "parquet"])
def test_a_full_disk_leaves_nothing_that_blocks_the_same_command(commands, name, tmp_path):
    with small_disk(tmp_path / "disk", "size=2m") as disk:
        command = [*map(str, commands[name]), str(disk / "output")]
        # One block stays free for those that write several files, so that their first one fits.
        free = 4096 if name in ("keygen", "schema", "seal") else 0
        (disk / "fill").write_bytes(bytes(2**21 - free))
        assert invoke(command) == 2
        assert [path.name for path in disk.rglob("*") if path.is_file()] == ["fill"]
        (disk / "fill").unlink()
        assert invoke(command) == 0


def test_schemas_replace_only_earlier_schemas(tmp_path):
    command = ["schema", "-o", str(tmp_path)]
    assert [invoke(command), invoke(command)] == [0, 0]
    (tmp_path / "run.schema.json").write_text('{"title": "mine"}')
    assert invoke(command) == 2
    assert (tmp_path / "run.schema.json").read_text() == '{"title": "mine"}'
