"""No change that alters a bundle's meaning verifies, and no damage ends in a traceback."""

import base64
import io
import json
import zipfile
from contextlib import suppress

from hypothesis import assume, given, settings
from hypothesis import strategies as st

import benchseal
from tests.bundle.conftest import contents, write_files, zipped
from tests.forgery import KEY, PUBLIC, sign
from tests.runs import shared_run


@st.composite
def damaged(draw, data):
    start = draw(st.integers(0, len(data)))
    if start < len(data) and draw(st.booleans()):
        return data[:start] + bytes([data[start] ^ 1 << draw(st.integers(0, 7))]) + data[start + 1 :]
    changed = (
        data[:start] + draw(st.binary(max_size=4)) + data[start + draw(st.sampled_from([0, 1, 4, 10**9])) :]
    )
    assume(changed != data)
    return changed


def verifies(bundle):
    with suppress(benchseal.CannotProceed):
        return bool(benchseal.verify(bundle, keys=PUBLIC))
    return False


def what_is_signed(signature):
    envelope = json.loads(signature)["dsseEnvelope"]
    texts = (envelope["payload"], envelope["signatures"][0]["sig"])
    return envelope["payloadType"], *(base64.urlsafe_b64decode(text + "==") for text in texts)


@settings(max_examples=500)
@given(st.data())
def test_no_change_to_a_file_verifies(sealed, tmp_path_factory, data):
    files = contents(sealed / "bag")
    name = data.draw(st.sampled_from(sorted(files)) | st.just(next(n for n in files if "signatures/" in n)))
    changed = data.draw(damaged(files[name]))
    if verifies(zipped(files | {name: changed}, tmp_path_factory.getbasetemp() / "changed.zip")):
        assert name.startswith("signatures/")
        assert what_is_signed(changed) == what_is_signed(files[name])


def test_no_file_can_be_removed(sealed, tmp_path):
    files = contents(sealed / "bag")
    assert verifies(zipped(files, tmp_path / "b.zip"))
    for name in files:
        assert not verifies(
            zipped({other: files[other] for other in files if other != name}, tmp_path / "b.zip")
        )


@settings(max_examples=1000)
@given(st.data())
def test_a_damaged_zip_verifies_only_if_it_unpacks_to_the_same_files(sealed, tmp_path_factory, data):
    def unpacked(archive):
        with zipfile.ZipFile(io.BytesIO(archive)) as opened:
            return {name: opened.read(name) for name in opened.namelist()}

    original = (sealed / "bag.zip").read_bytes()
    directory = original.index(b"PK\1\2")
    in_directory = damaged(original[directory:]).map(lambda end: original[:directory] + end)
    (path := tmp_path_factory.getbasetemp() / "damaged.zip").write_bytes(
        data.draw(damaged(original) | in_directory)
    )
    if verifies(path):
        # zipfile refuses an entry that asks for a later version of the format.
        with suppress(NotImplementedError):
            assert unpacked(path.read_bytes()) == unpacked(original)


@settings(max_examples=200)
@given(st.data())
def test_a_damaged_run_that_is_signed_verifies_only_with_the_same_numbers(tmp_path_factory, data):
    files = {name: text for name, text in contents(shared_run("anchors")).items() if ".work" not in name}
    name = data.draw(st.sampled_from(sorted(files)))
    scratch = tmp_path_factory.mktemp("signed")
    bundle = sign(
        write_files(scratch / "run", files | {name: data.draw(damaged(files[name]))}), scratch / "b.zip"
    )
    if verifies(bundle):
        summary = benchseal.verify(bundle).runners["anchors"].summary
        assert summary == json.loads(files["anchors/summary.json"])


@given(st.dictionaries(st.text(min_size=1, max_size=8), st.binary(max_size=20), min_size=1, max_size=4))
def test_whatever_is_sealed_verifies_and_unpacks_to_the_same_files(tmp_path_factory, files):
    assume(all(name not in (".", "..", "run.json") and {"/", "\0"}.isdisjoint(name) for name in files))
    scratch = tmp_path_factory.mktemp("any")
    try:
        benchseal.seal(write_files(scratch / "own", files), scratch / "b.zip", key=KEY)
    except benchseal.CannotProceed as refusal:
        assert "would misread" in str(refusal)
        return
    assert verifies(scratch / "b.zip")
    with zipfile.ZipFile(scratch / "b.zip") as archive:
        archive.extractall(scratch / "out")
    assert contents(next(scratch.glob("out/*/data"))) == files
    assert verifies(scratch / "out")
