import subprocess
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from benchseal import verify
from benchseal.cli import invoke
from benchseal.errors import BadEvidence, CannotProceed
from benchseal.signing.timestamps import MAX_TOKEN_BYTES, check_timestamp, read_certificates
from tests.timestamp_authority import Authority

FROZEN = Path(__file__).parents[1] / "frozen/v1"
DATA = b"a tag manifest\n"


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority") / "own", chain=True)


@pytest.fixture(scope="module")
def token(authority):
    return authority.stamp(DATA)


def checked(token, authority, data=DATA):
    return check_timestamp(token, data, read_certificates(authority.root))


@pytest.mark.parametrize(("chain", "digest"), [(False, "-sha256"), (True, "-sha512")])
def test_a_token_gives_its_time_and_authority(tmp_path, chain, digest):
    authority, before = Authority(tmp_path / "own", chain=chain), int(time.time())
    found = checked(authority.stamp(DATA, digest), authority)
    assert before <= found.time / 1000 <= time.time()
    assert found.authority == "CN=Timestamps for the tests"


def test_a_token_for_other_data_is_refused(token, authority):
    with pytest.raises(BadEvidence, match="something other than this bundle"):
        checked(token, authority, b"another\n")


def test_the_root_in_a_token_is_not_trusted(token, tmp_path):
    with pytest.raises(BadEvidence, match="not signed by an authority whose root"):
        checked(token, Authority(tmp_path / "other"))


def test_an_earlier_time_breaks_the_signature(token, authority):
    at = token.index(b"\x18\x0f20") + 2
    second = token[at + 13] ^ 1
    with pytest.raises(BadEvidence, match="not signed by"):
        checked(token[: at + 13] + bytes([second]) + token[at + 14 :], authority)


def test_a_certificate_is_judged_at_the_stamped_time(tmp_path):
    authority = Authority(tmp_path / "own", seconds=3)
    expiry, early = time.time() + 3, authority.stamp(DATA)
    time.sleep(max(0, expiry + 1 - time.time()))
    assert checked(early, authority).time / 1000 < expiry
    with pytest.raises(BadEvidence, match="not signed by"):
        checked(authority.stamp(DATA), authority)


def test_a_refusal_is_named(authority):
    with pytest.raises(BadEvidence, match=r"is a refusal.*not supported"):
        checked(authority.stamp(DATA, "-sha1"), authority)


def test_what_is_no_token_or_certificate_is_named(authority):
    with pytest.raises(BadEvidence, match="not an RFC 3161"):
        checked(b"<html>", authority)
    with pytest.raises(BadEvidence, match="larger than the limit"):
        checked(bytes(MAX_TOKEN_BYTES + 1), authority)
    with pytest.raises(CannotProceed, match="no certificate in PEM form"):
        read_certificates(authority.folder / "own.key")


@pytest.mark.filterwarnings("ignore::UserWarning")  # cryptography remarks on a damaged name or serial number.
@pytest.mark.parametrize("flip", [0x01, 0x20, 0x80])
def test_a_token_damaged_in_any_byte_is_refused_or_says_the_same(token, authority, flip):
    whole = checked(token, authority)
    for place in range(len(token)):
        damaged = bytearray(token)
        damaged[place] ^= flip
        with suppress(BadEvidence):
            assert checked(bytes(damaged), authority) == whole


def test_a_released_bundle_is_stamped_and_checked_by_verify_and_openssl(tmp_path, capsys):
    bundle, token = FROZEN / "bundle.zip", tmp_path / "bundle.tsr"
    with Authority(tmp_path / "own", chain=True) as authority:
        assert invoke(["timestamp", str(bundle), "--authority", authority.url, "-o", str(token)]) == 0
    options = ["--key", FROZEN / "signer.pub", "--timestamp", token, "--authority-cert", authority.root]
    assert invoke(["verify", str(bundle), *map(str, options)]) == 0
    assert "  existed   by 20" in capsys.readouterr().out
    with zipfile.ZipFile(bundle) as archive:
        [name] = [name for name in archive.namelist() if name.endswith("tagmanifest-sha256.txt")]
        data = archive.extract(name, tmp_path)
    command = ["openssl", "ts", "-verify", "-data", data, "-in", token, "-CAfile", authority.root]
    assert subprocess.run(command, capture_output=True).returncode == 0
    other = verify(FROZEN / "course.zip", timestamp=token, authority_cert=authority.root)
    assert ([problem.code for problem in other.problems], other.timestamp) == (["timestamp"], None)
    with pytest.raises(CannotProceed, match="go together"):
        verify(bundle, timestamp=token)


def test_a_bad_answer_leaves_no_token(tmp_path, capsys):
    def refusal(url):
        assert (
            invoke(["timestamp", str(FROZEN / "course.zip"), "--authority", url, "-o", str(tmp_path / "t")])
            == 2
        )
        assert not (tmp_path / "t").exists()
        return capsys.readouterr().err

    with Authority(tmp_path / "own") as authority:
        assert "404" in refusal(f"{authority.url}other")
        authority.tamper = lambda _: authority.stamp(DATA)
        assert "something other than this bundle" in refusal(authority.url)
    assert "does not start with http" in refusal(authority.root.as_uri())
