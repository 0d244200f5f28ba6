import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from benchseal import CannotProceed
from benchseal.signing.keys import (
    fingerprint,
    load_private_key,
    private_pem,
    public_pem,
    trusted_fingerprints,
)
from tests.forgery import KEY, OTHER_KEY, OTHER_PUBLIC, PUBLIC

ECDSA = ec.derive_private_key(7, ec.SECP256R1())


def ssh_line(key):
    return key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


@pytest.mark.parametrize("form", [PrivateFormat.PKCS8, PrivateFormat.OpenSSH])
@pytest.mark.parametrize("passphrase", [None, "pässword"])
def test_a_private_key_from_a_file_or_a_variable(tmp_path, monkeypatch, form, passphrase):
    locked = BestAvailableEncryption(passphrase.encode()) if passphrase else NoEncryption()
    text = KEY.private_bytes(Encoding.PEM, form, locked).decode()
    (path := tmp_path / "key").write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.setenv("MY_KEY", text.replace("\n", "\\n"))
    if passphrase:
        with pytest.raises(CannotProceed, match="protected by a passphrase"):
            load_private_key(path)
        with pytest.raises(CannotProceed, match="passphrase is wrong"):
            load_private_key(path, lambda: "guess")
        monkeypatch.setenv("BENCHSEAL_PASSPHRASE", passphrase)
    assert fingerprint(load_private_key(path)) == fingerprint(load_private_key("env:MY_KEY")) == PUBLIC


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (public_pem(KEY), "signing needs the private one"),
        (private_pem(ECDSA).decode(), "not an Ed25519 key"),
        (private_pem(KEY).decode().replace("MC4C", "MC4"), "damaged"),
        ("", "no PEM or OpenSSH key"),
    ],
    ids=["public", "ecdsa", "damaged", "empty"],
)
def test_what_cannot_sign(tmp_path, text, cause):
    (tmp_path / "key").write_text(text)
    with pytest.raises(CannotProceed, match=cause):
        load_private_key(tmp_path / "key")


def test_the_fingerprint_is_that_of_ssh_keygen():
    assert PUBLIC == "SHA256:lbmsoA0yIEcEiVDRnMWuzm+nV+3ZEEpVIURqFoeSspg"


@pytest.mark.parametrize(
    "text", [public_pem(KEY), f"{ssh_line(KEY)} me@laptop", PUBLIC], ids=["pem", "ssh", "sum"]
)
def test_a_public_key_as_text_or_in_a_file(tmp_path, text):
    (tmp_path / "key.pub").write_text(f"\n{text} \n", encoding="utf-8-sig", newline="\r\n")
    assert trusted_fingerprints([text]) == trusted_fingerprints([tmp_path / "key.pub"]) == {PUBLIC}


def test_a_code_hosts_list_of_keys(tmp_path):
    (tmp_path / "user.keys").write_text("\n".join(map(ssh_line, (ECDSA, KEY, OTHER_KEY))))
    assert trusted_fingerprints([tmp_path / "user.keys"]) == {PUBLIC, OTHER_PUBLIC}


def test_a_comment_earns_no_trust(tmp_path):
    (tmp_path / "keys").write_text(f"# {ssh_line(OTHER_KEY)}\n{ssh_line(KEY)} replaces {OTHER_PUBLIC}\n")
    assert trusted_fingerprints([tmp_path / "keys"]) == {PUBLIC}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PUBLIC[:20], "whole fingerprint"),
        (ssh_line(ECDSA), "no Ed25519"),
        (ssh_line(KEY)[:-5], "damaged"),
        (private_pem(KEY).decode(), "holds a private key"),
        ("absent.pub", "cannot be read"),
    ],
    ids=["short", "ecdsa", "cut", "private", "absent"],
)
def test_what_cannot_be_trusted(text, cause):
    with pytest.raises(CannotProceed, match=cause):
        trusted_fingerprints([text])
