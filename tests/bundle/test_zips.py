"""A zip that two tools could read differently, or that asks too much, is refused."""

import io
import stat
import warnings
import zipfile

import pytest

import benchseal
from benchseal.format import limits
from tests.bundle.conftest import contents, problems, zipped
from tests.forgery import KEY, PUBLIC, sign


def said(bundle):
    return "\n".join(map(str, benchseal.verify(bundle, keys=PUBLIC).problems))


def with_entry(bag, path, entry, data=b"x"):
    with (
        warnings.catch_warnings(action="ignore"),
        zipfile.ZipFile(zipped(contents(bag), path), "a") as archive,
    ):
        archive.writestr(entry, data)
    return path


def test_a_name_that_is_there_twice(bag, tmp_path):
    twice = with_entry(bag, tmp_path / "b.zip", "bag/bagit.txt", (bag / "bagit.txt").read_bytes())
    assert problems(twice) == {("duplicate", "bag/bagit.txt")}


@pytest.mark.parametrize("name", ["bag/../x", "/etc/x", "bag/data/..\\..\\x", "C:/x"])
def test_a_path_that_leaves_the_bag(bag, tmp_path, name):
    assert problems(with_entry(bag, tmp_path / "b.zip", name)) == {("escape", name)}


def test_a_file_beside_the_bag(bag, tmp_path):
    assert problems(with_entry(bag, tmp_path / "b.zip", "run-me.sh")) == {("added", "run-me.sh")}


def test_a_link(bag, tmp_path):
    link = zipfile.ZipInfo("bag/data/link")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    assert problems(with_entry(bag, tmp_path / "b.zip", link)) == {("link", "data/link")}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "cut-off download"),
        (lambda data: data[:-1], "cut-off download"),
        (lambda data: b"", "cut-off download"),
        (lambda data: b"#!/bin/sh\n" + data, "added or lost before it"),
        (lambda data: data + b"more", "bytes lie after its end"),
        (lambda data: data.replace(b"bagit.txt", b"bagit.exe", 1), "two headers"),
    ],
)
def test_damage_to_the_archive_itself(sealed, tmp_path, damage, cause):
    (tmp_path / "b.zip").write_bytes(damage((sealed / "bag.zip").read_bytes()))
    assert cause in said(tmp_path / "b.zip")


@pytest.mark.parametrize("zip64", [False, True])
def test_a_streamed_zip_with_folder_entries_verifies(bag, tmp_path, zip64):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    with zipfile.ZipFile(pipe := Pipe(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("bag/", b"")
        for name, data in contents(bag).items():
            with archive.open(f"bag/{name}", "w", force_zip64=zip64) as entry:
                entry.write(data)
    (tmp_path / "b.zip").write_bytes(pipe.getvalue())
    assert benchseal.verify(tmp_path / "b.zip", keys=PUBLIC)


def test_another_packing_method_is_not_unpacked(bag, tmp_path):
    entry = zipfile.ZipInfo("bag/data/more")
    entry.compress_type = zipfile.ZIP_BZIP2
    with pytest.raises(benchseal.CannotProceed, match="neither stored nor deflated"):
        benchseal.verify(with_entry(bag, tmp_path / "b.zip", entry))


@pytest.mark.parametrize(
    ("limit", "cause"), [("MAX_ENTRIES", "entries"), ("MAX_UNPACKED_BYTES", "bytes, over")]
)
@pytest.mark.parametrize("form", ["bag", "bag.zip"])
def test_too_many_entries_or_bytes(sealed, monkeypatch, limit, cause, form):
    monkeypatch.setattr(limits, limit, 10)
    assert cause in said(sealed / form)


def test_a_bomb_is_refused_and_honest_zeros_are_sealed_so_that_they_verify(own, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EXPANSION_IGNORED_BELOW", 2**20)
    (own / "zeros").write_bytes(bytes(2**24))
    assert "over the limit of 200 times" in said(
        zipped(contents(sign(own, tmp_path / "bag")), tmp_path / "a.zip")
    )
    benchseal.seal(own, tmp_path / "b.zip", key=KEY)
    assert benchseal.verify(tmp_path / "b.zip", keys=PUBLIC)


@pytest.mark.parametrize(
    ("record", "cause"),
    [(b"[" * 10**6, "nested deeper"), (b" " * (2**26 + 1), "limit of 64 MiB")],
    ids=["deep", "big"],
)
def test_a_record_past_its_limits(run, record, cause):
    (run / "anchors/plan.json").write_bytes(record)
    assert cause in said(run)
