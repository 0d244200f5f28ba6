"""Damaged and oversized files get a clear refusal, and never a crash or a misreading."""

import io
import json
import struct
import zipfile
import zlib

import msgspec
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from benchseal.analysis.imported_samples import sections
from benchseal.errors import BadEvidence, BenchsealError
from benchseal.protocols.imported import originals
from tests.imported.files import (
    evalplus_file,
    harbor_job,
    inspect_log,
    read,
    transcripts,
    verdicts,
    write,
    write_eval,
)

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


def zstd_log(path, frames, stated=None):
    """A log whose header is packed as these zstd frames, and is listed as holding `stated`."""
    stated = b"".join(frames) if stated is None else stated
    with zipfile.ZipFile(path, "w") as packed:
        packed.writestr("header.json", b"".join(map(zstandard.compress, frames)))
    data = bytearray(path.read_bytes())
    for method in (8, data.rindex(b"PK\1\2") + 10):
        struct.pack_into("<H", data, method, 93)
        struct.pack_into("<L", data, method + 6, zlib.crc32(stated))
        struct.pack_into("<L", data, method + 14, len(stated))
    return write(path, bytes(data))


def test_an_entry_in_several_zstd_frames_is_read_whole(tmp_path):
    header = json.dumps(inspect_log("", 0.5)).encode()
    assert verdicts(read(zstd_log(tmp_path / "a.eval", [header[:50], header[50:]]))) == {"declared": 1}


def test_an_entry_that_holds_more_than_is_listed_is_damaged(tmp_path):
    with pytest.raises(BadEvidence, match=r"header\.json is damaged"):
        read(zstd_log(tmp_path / "a.eval", [b" " * 2**24], stated=b"{}"))


@pytest.mark.parametrize(("size", "message"), [(2**29, "200 times its size"), (2**27, "limit of 64 MiB")])
def test_a_listed_size_past_a_limit_is_refused_before_unpacking(tmp_path, size, message):
    data = bytearray(zstd_log(tmp_path / "a.eval", [b"{}"]).read_bytes())
    struct.pack_into("<L", data, data.rindex(b"PK\1\2") + 24, size)
    with pytest.raises(BadEvidence, match=message):
        read(write(tmp_path / "a.eval", bytes(data)))


def test_an_archive_past_its_limit_is_refused_unread(tmp_path):
    with write(tmp_path / "a.eval", b"PK\3\4").open("ab") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(BadEvidence, match="limit of 1 GiB"):
        read(tmp_path / "a.eval")


def test_too_many_entries_or_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(originals, "MAX_ENTRIES", 6)
    log = inspect_log("C" * 7, 1.0)
    table = "id,score\n" + "".join(f"{n},1\n" for n in range(7))
    for path in (
        write_eval(tmp_path / "a.eval", log),
        write(tmp_path / "a.json", log),
        write(tmp_path / "a.csv", table),
    ):
        with pytest.raises(BadEvidence, match="more than the limit of 6"):
            read(path)


@pytest.mark.parametrize("depth", [105, 100_000])
def test_deep_nesting_is_refused_in_every_container(tmp_path, depth):
    deep = "[" * depth + "]" * depth
    log = json.dumps(inspect_log("C", 1.0)).replace('"yes"', deep)
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as packed:
        packed.writestr("header.json", deep)
    for path in (write(tmp_path / "a.json", log), write(tmp_path / "a.jsonl", deep), tmp_path / "a.eval"):
        with pytest.raises(BadEvidence, match="nested deeper than the limit of 100"):
            read(path)


def test_one_huge_value_or_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(originals, "MAX_RECORD_BYTES", 2**10)
    log = json.dumps(inspect_log("C", 1.0)).replace("yes", "y" * 2**11)
    for path in (write(tmp_path / "a.json", log), write(tmp_path / "a.csv", "id,score\n" + "y" * 2**11)):
        with pytest.raises(BadEvidence, match="larger than the limit"):
            read(path)


def test_a_second_set_of_results_is_refused(tmp_path):
    text = json.dumps(inspect_log("C", 1.0))[:-1] + ', "results": {}}'
    with pytest.raises(BadEvidence, match="a key is repeated"):
        read(write(tmp_path / "a.json", text))


@given(st.data())
def test_a_cut_or_changed_file_is_refused_or_reads_the_same(tmp_path, data):
    log = inspect_log("CIC", 2 / 3)
    path = write_eval(tmp_path / "a.eval", log)
    whole, right = path.read_bytes(), read(path)
    at = data.draw(st.integers(1, len(whole) - 1))
    for cut in (
        write(tmp_path / "b.eval", whole[:at]),
        write(tmp_path / "b.json", json.dumps(log)[:-1][:at]),
    ):
        with pytest.raises(BenchsealError):
            read(cut)
    try:
        found = read(write(path, whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]))
    except BenchsealError:
        return
    assert found == right or "equal" not in verdicts(found)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@given(st.data())
def test_any_value_anywhere_in_a_log_is_read_or_refused(tmp_path, data):
    log = inspect_log("CI", 0.5)
    holder, key = data.draw(st.sampled_from(list(places(log))))
    holder[key] = data.draw(JSON)
    path = write(tmp_path / "a.json", log)
    try:
        results = read(path)
    except BenchsealError:
        return
    for number in results.numbers:
        if number.verdict == "equal":
            assert number.stated == pytest.approx(number.recomputed, rel=2e-9, abs=2e-12)
    for transcript in transcripts(path).values():
        assert all(msgspec.json.encode(section) for section in sections(transcript))


@given(st.lists(JSON, max_size=4), st.integers(1, 9))
def test_a_stream_gives_what_the_whole_text_holds_however_it_is_cut(monkeypatch, values, size):
    monkeypatch.setattr(originals, "_READ_AHEAD", size)
    stream = originals.JsonStream(io.StringIO(json.dumps(values, indent=1)), "a.json")
    assert json.dumps([stream.value() for _ in stream.elements()]) == json.dumps(values)


@given(st.data())
def test_any_value_in_a_job_of_harbor_or_a_file_of_evalplus_is_read_or_refused(tmp_path, data):
    job = harbor_job(tmp_path / "job", {"a": [1, None]}, {"metrics": [{"mean": 0.5}], "pass_at_k": {"2": 1}})
    single = evalplus_file(
        tmp_path / "a.json", {"Mbpp/1": [("pass", "fail")]}, pass_at_k={"base": {"pass@1": 1}}
    )
    path = data.draw(
        st.sampled_from([job, job.with_name("config.json"), job.parent / "a__0/result.json", single])
    )
    fields = json.loads(path.read_bytes())
    holder, key = data.draw(st.sampled_from(list(places(fields))))
    holder[key] = data.draw(JSON)
    write(path, fields)
    given_path = single if path == single else job
    try:
        results = read(given_path)
    except BenchsealError:
        return
    assert msgspec.json.encode([results, [list(sections(own)) for own in transcripts(given_path).values()]])
