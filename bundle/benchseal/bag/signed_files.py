"""Files that are handed out only with the hashes that a manifest gives them."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping

from benchseal.errors import BadEvidence
from benchseal.format.files import Store, chunks_sha256

_WORTH_A_THREAD = 2**20


class SignedFiles:
    """The `Files` under `prefix` in a store. Each read checks the hash again: the disk may have changed."""

    def __init__(
        self, store: Store, hashes: Mapping[str, str], withheld: Mapping[str, str], prefix: str = ""
    ) -> None:
        self.names = hashes
        self.withheld = withheld
        self._store = store
        self._prefix = prefix

    def chunks(self, name: str) -> Iterator[bytes]:
        """Stream a file, and check its hash.

        A change shows only at the end, so use nothing of the bytes before then.
        """
        if name not in self.names or self._prefix + name not in self._store.names:
            raise BadEvidence(f"{name} is missing")
        digest = hashlib.sha256()
        try:
            for chunk in self._store.chunks(self._prefix + name):
                digest.update(chunk)
                yield chunk
        except BadEvidence as error:
            raise BadEvidence(f"{name} {error.cause}") from None
        if digest.hexdigest() != self.names[name]:
            raise BadEvidence(f"{name} was changed after its hash was taken")

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def size(self, name: str) -> int:
        return self._store.names.get(self._prefix + name, 0)

    def sha256(self, name: str) -> str:
        return self.names[name]


def hash_files(store: Store, names: Iterable[str]) -> dict[str, str | BadEvidence]:
    """Give each file's SHA-256, or why it cannot be read. Only large files are hashed in threads."""

    def attempt(name: str) -> str | BadEvidence:
        try:
            return chunks_sha256(store.chunks(name))
        except BadEvidence as error:
            return error

    sizes = store.names
    hashes = {}
    large = []
    for name in names:
        if sizes[name] < _WORTH_A_THREAD:
            hashes[name] = attempt(name)
        else:
            large.append(name)
    if large:
        from concurrent.futures import ThreadPoolExecutor  # Slow to import.

        large.sort(key=lambda name: -sizes[name])
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            hashes.update(zip(large, pool.map(attempt, large), strict=True))
    return hashes
