"""Ed25519 keys in the forms in which people have them. A key is known by its OpenSSH fingerprint."""

import base64
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from benchseal.errors import CannotProceed
from benchseal.format.atomic import drafted, write_durably, write_new
from benchseal.format.limits import MAX_TAG_BYTES

PrivateKey = Ed25519PrivateKey
KeySource = str | os.PathLike[str]
"""A path, or text as it follows `--key`."""

PASSPHRASE_VARIABLE = "BENCHSEAL_PASSPHRASE"

_MAKE_ONE = "Make an Ed25519 key with: benchseal keygen PATH"
_PUBLIC_FORMS = "Give a PEM file, a file of OpenSSH lines, one such line, or a SHA256: fingerprint."
_PUBLIC_PEM = re.compile(r"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----")
_OPENSSH_LINE = re.compile(r"(?:^|\s)((?:ssh|ecdsa|sk)-\S+)\s+(\S+)")
_FINGERPRINT = re.compile(r"(?:^|\s)(SHA256:[A-Za-z0-9+/]{43})=?(?:\s|$)")


def fingerprint(key: Ed25519PublicKey | PrivateKey) -> str:
    """Give the fingerprint that `ssh-keygen -l` prints for this key."""
    line = _public(key).public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    digest = hashlib.sha256(base64.b64decode(line.split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def public_pem(key: Ed25519PublicKey | PrivateKey) -> str:
    """Give the public key as PEM, which OpenSSL, cosign and browsers all read."""
    return _public(key).public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def private_pem(key: PrivateKey, passphrase: str | None = None) -> bytes:
    encryption = (
        serialization.BestAvailableEncryption(passphrase.encode())
        if passphrase
        else serialization.NoEncryption()
    )
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption)


def _public(key: Ed25519PublicKey | PrivateKey) -> Ed25519PublicKey:
    return key.public_key() if isinstance(key, PrivateKey) else key


def public_path(private: Path) -> Path:
    return private.with_name(f"{private.name}.pub")


def generate_key(path: Path, passphrase: str | None = None) -> PrivateKey:
    """Write a new key to `path`, for its owner's eyes only, and its public half to `path`.pub."""
    for taken in filter(os.path.lexists, (path, public_path(path))):
        raise CannotProceed(f"{taken} exists, and a key is never overwritten.", "Choose another path.")
    key = PrivateKey.generate()
    with drafted(public_path(path)) as public:
        write_durably(public, public_pem(key).encode())
        write_new(path, private_pem(key, passphrase), mode=0o600)
    return key


def load_private_key(source: KeySource, ask: Callable[[], str | None] = lambda: None) -> PrivateKey:
    """Read a PEM or OpenSSH key from a file or from `env:NAME`.

    If the key has a passphrase, that comes from `ask`, or else from the environment.
    """
    origin, text = _private_text(os.fspath(source))
    if "PRIVATE KEY-----" not in text:
        is_public = "PUBLIC KEY-----" in text or _OPENSSH_LINE.search(text)
        found = "a public key; signing needs the private one" if is_public else "no PEM or OpenSSH key"
        raise CannotProceed(f"{origin} holds {found}.", _MAKE_ONE)
    is_openssh = "OPENSSH PRIVATE KEY" in text
    load = serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key
    passphrase = None
    try:
        try:
            key = load(text.encode(), None)
        except (TypeError, ValueError) as error:
            # cryptography has said this with either type of error, from release to release.
            if "password" not in str(error).lower():
                raise
            if not (passphrase := ask() or os.environ.get(PASSPHRASE_VARIABLE)):
                raise CannotProceed(
                    f"{origin} is protected by a passphrase.", f"Put it in {PASSPHRASE_VARIABLE}."
                ) from None
            key = load(text.encode(), os.fsencode(passphrase))
    except (ValueError, UnsupportedAlgorithm):
        cause = "the passphrase is wrong" if passphrase else "it is damaged, or of a kind that is not read"
        raise CannotProceed(f"{origin} cannot be used: {cause}.") from None
    if not isinstance(key, PrivateKey):
        raise CannotProceed(f"{origin} is not an Ed25519 key.", _MAKE_ONE)
    return key


def _private_text(source: str) -> tuple[str, str]:
    if "PRIVATE KEY" in source:
        raise CannotProceed(
            "The key itself was given, where other users of this machine can see it.",
            "Give its path, or env:NAME for an environment variable that holds it.",
        )
    if not source.startswith("env:"):
        return source, _read(source, _MAKE_ONE)
    name = source.removeprefix("env:")
    if not os.environ.get(name):
        raise CannotProceed(f"The environment variable {name} is empty or not set.", "Put the key in it.")
    # Stores of secrets that keep one line hold line ends as backslash and n.
    return f"The environment variable {name}", _tidy(os.environ[name].replace("\\n", "\n"))


def _read(source: str, next_step: str) -> str:
    try:
        with Path(source).expanduser().open("rb") as file:
            return _tidy(file.read(MAX_TAG_BYTES).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise CannotProceed(f"The key {source} is not UTF-8 text.", "Save it as UTF-8.") from None
    except OSError as error:
        raise CannotProceed(f"The key {source} cannot be read: {error.strerror}.", next_step) from None


def _tidy(text: str) -> str:
    return "".join(f"{line.strip()}\n" for line in text.splitlines() if not line.lstrip().startswith("#"))


def trusted_fingerprints(sources: Iterable[KeySource]) -> frozenset[str]:
    """Read the public keys that the user trusts. Each source must give one; other key types are skipped."""
    found: set[str] = set()
    for source in _with_folders_listed(sources):
        is_text = source.lstrip().startswith(("SHA256:", "-----")) or " AAAA" in source
        origin = "The text given as a key" if is_text else source
        text = _tidy(source) if is_text else _read(source, _PUBLIC_FORMS)
        if "PRIVATE KEY-----" in text:
            raise CannotProceed(f"{origin} holds a private key.", "Give the public one: its .pub file.")
        if not (listed := _fingerprints_in(text, origin)):
            raise CannotProceed(f"{origin} holds no Ed25519 public key or whole fingerprint.", _PUBLIC_FORMS)
        found.update(listed)
    return frozenset(found)


def _with_folders_listed(sources: Iterable[KeySource]) -> Iterator[str]:
    """A folder stands for the `.pub` files directly in it."""
    for given in sources:
        source = os.fspath(given)
        folder = os.path.expanduser(source)  # noqa: PTH111
        if not os.path.isdir(folder):  # noqa: PTH112
            yield source
            continue
        files = public_key_files(Path(folder))
        if not files:
            raise CannotProceed(f"The folder {source} holds no .pub file.", _PUBLIC_FORMS)
        yield from map(str, files)


def public_key_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*.pub") if not file.name.startswith("."))


def _fingerprints_in(text: str, origin: str) -> list[str]:
    keys: list[object] = []
    stated = []
    try:
        keys += [serialization.load_pem_public_key(pem.encode()) for pem in _PUBLIC_PEM.findall(text)]
        # One key a line: what follows it is a comment, even if it looks like another key.
        for line in text.splitlines():
            if openssh := _OPENSSH_LINE.search(line):
                if openssh[1] == "ssh-ed25519":
                    keys.append(serialization.load_ssh_public_key(" ".join(openssh.groups()).encode()))
            elif named := _FINGERPRINT.search(line):
                stated.append(named[1])
    except (ValueError, UnsupportedAlgorithm):
        raise CannotProceed(f"{origin} holds a damaged public key.", "Copy it again, whole.") from None
    return stated + [fingerprint(key) for key in keys if isinstance(key, Ed25519PublicKey)]
