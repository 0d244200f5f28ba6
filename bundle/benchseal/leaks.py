"""Find a private key or a secret in what is about to be published."""

import json
import os
import re
from collections.abc import Iterable

from benchseal.redaction import secrets_in
from benchseal.signing.keys import PrivateKey, private_pem

# The header alone is common in code and prose; a key has a body, perhaps with its line ends escaped.
_PRIVATE_KEY = re.compile(
    rb"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\+[rn]|[A-Za-z-]{1,20}: [^\n\\]{1,100}+){0,100}+[A-Za-z0-9+/]{40}"
)
_LONGEST_KEY_HEAD = 1024


class LeakFinder:
    def __init__(self, key: PrivateKey) -> None:
        self._needles = {private_pem(key).splitlines()[1]: "the private key that signs this bundle"}
        for name, value in secrets_in(os.environ).items():
            for form in (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
                self._needles[os.fsencode(form)] = f"the value of the environment variable {name}"
        self._overlap = max(_LONGEST_KEY_HEAD, *map(len, self._needles))

    def leak(self, chunks: Iterable[bytes]) -> str | None:
        """What a file gives away, in words that do not."""
        window = b""
        for chunk in chunks:
            window = window[-self._overlap :] + chunk
            if _PRIVATE_KEY.search(window):
                return "a private key"
            for needle, words in self._needles.items():
                if needle in window:
                    return words
        return None
