"""Say in plain words how the files in a store differ from those that were signed."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from benchseal.bag.signed_files import hash_files
from benchseal.errors import BadEvidence
from benchseal.format.files import Store
from benchseal.format.records import MAX_RECORD_BYTES, Problem, sha256


def link_problem(name: str) -> Problem:
    return Problem("link", name, "is a link or a special file; only regular files are evidence")


def litter_warning(litter: Collection[str]) -> Iterator[Problem]:
    """Warn of each file that a file manager left, such as `.DS_Store`."""
    for name in sorted({"__MACOSX" if name.startswith("__MACOSX/") else name for name in litter}):
        yield Problem("litter", name, "was left by a file manager; it is never read or published")


def differences(store: Store, signed: Mapping[str, str], extra: Collection[str]) -> Iterator[Problem]:
    """Report each file that was changed, removed, renamed or added since signing.

    `extra` are the files that nothing lists. They are read only to recognise a missing one.
    """
    found = hash_files(store, (name for name in signed if name in store.names))
    links = set(store.irregular)
    missing = {}
    for name, expected in signed.items():
        actual = found.get(name)
        if actual == expected:
            continue
        if isinstance(actual, BadEvidence):
            yield Problem("changed", name, actual.cause)
        elif actual:
            yield _change(store, name, expected)
        elif name not in links:
            missing[name] = expected
    yield from _moves(store, missing, extra)


def _change(store: Store, name: str, expected: str) -> Problem:
    if store.names[name] <= MAX_RECORD_BYTES:
        unix = b"".join(store.chunks(name)).replace(b"\r\n", b"\n")
        if expected in (sha256(unix), sha256(unix.replace(b"\n", b"\r\n"))):
            cause = "had its line ends converted, as git and text-mode transfers do; get the zip itself"
            return Problem("line-ends", name, cause)
    return Problem("changed", name, "was changed: it does not have the hash that was signed")


def _moves(store: Store, missing: Mapping[str, str], extra: Collection[str]) -> Iterator[Problem]:
    unexplained = hash_files(store, extra) if missing else dict.fromkeys(extra, "")
    composed = {unicodedata.normalize("NFC", name): name for name in extra}
    lost = []
    for name, expected in missing.items():
        if name in composed and unexplained.get(composed[name]) == expected:
            del unexplained[composed[name]]
            cause = "had its name normalised to another Unicode form, as macOS can do; verify the zip itself"
            yield Problem("normalised", name, cause)
        else:
            lost.append(name)
    by_hash = defaultdict(list)
    for name in sorted(unexplained, reverse=True):
        by_hash[unexplained[name]].append(name)
    for name in lost:
        if twins := by_hash[missing[name]]:
            twin = twins.pop()
            del unexplained[twin]
            yield Problem("renamed", name, f"was renamed to {twin}")
        else:
            yield Problem("missing", name, "is missing")
    for name in sorted(unexplained):
        yield Problem("added", name, "was added: nobody signed it")
