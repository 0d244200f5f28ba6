"""Find a private key or a secret in what is about to be published."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator

from benchseal.secrets.known import secrets_in
from benchseal.signing.keys import PrivateKey, private_pem

# The header alone is common in code and prose; a key has a body, perhaps with its line ends escaped.
_PRIVATE_KEY = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+[rn]|[A-Za-z-]{1,20}: [^\n\\]{1,100}+){0,100}+[A-Za-z0-9+/]{40}"
)
_LONGEST_KEY_HEAD = 1024
_LINE_BREAKS = re.compile(rb"\s|\\+[rn]")

SOME_KEY = "a private key"
"""What `leak` says of text that has a key's shape, if nothing that is known to be secret is in the file."""
_SIGNING_KEY = "the private key that signs this bundle"


def _in_base64(secret: bytes) -> Iterator[bytes]:
    """The characters that stand for `secret` in a longer base64 text, for each place where it can start."""
    for start in range(3):
        yield base64.b64encode(secret[start : start + 30])


class LeakFinder:
    def __init__(self, key: PrivateKey) -> None:
        self._needles = {private_pem(key).splitlines()[1]: _SIGNING_KEY}
        self._key_bodies = tuple(_in_base64(key.private_bytes_raw()))
        for name, value in secrets_in(os.environ).items():
            for form in (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
                self._needles[os.fsencode(form)] = f"the value of the environment variable {name}"
        self._overlap = max(_LONGEST_KEY_HEAD, *map(len, self._needles))

    def leak(self, chunks: Iterable[bytes]) -> str | None:
        """Name the secret that a file holds, without quoting it; None if it holds none."""
        window = b""
        found = None
        for chunk in chunks:
            window = window[-self._overlap :] + chunk
            if _PRIVATE_KEY.search(window):
                found = SOME_KEY
                unwrapped = _LINE_BREAKS.sub(b"", window)
                if any(body in unwrapped for body in self._key_bodies):
                    return _SIGNING_KEY
            for needle, words in self._needles.items():
                if needle in window:
                    return words
        return found
