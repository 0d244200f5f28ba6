"""Find secrets in text or in a stream of any size, and replace them."""

import json
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from benchseal.secrets.formats import SHORTEST_KEY_OF_LETTERS, SHORTEST_RANDOM_WORD, Rule, format_rules
from benchseal.secrets.known import Known, in_command, remembered

_OVERLAP = 2**14
"""Longer than any match, so that none is lost between two chunks."""


def _mask(characters: str) -> bytes:
    """A table that turns these into `x` and all else into spaces. A row of `x` is found at memory's speed."""
    return bytes(ord("x" if chr(byte) in characters else " ") for byte in range(256))


_PRINTABLE = _mask(string.ascii_letters + string.digits + string.punctuation)
_ALPHANUMERIC = _mask(string.ascii_letters + string.digits)
_LONG_WORD = re.compile(b"x" * SHORTEST_RANDOM_WORD + b"x*")
_REACH = 160
"""How far before its first random word a key's name or prefix may begin."""

_AFTER_A_NAME = r"""(?:[\\"',\s\0=:]|&#3[49];){0,40}(?:(?:Bearer|Basic) )?"""
_PASSED = re.compile(r'--api-key.{1,200}|api_key\\?":.{1,200}')
"""How a bundle of an earlier release gives a server its key, which may have any form."""


@dataclass(frozen=True)
class Hit:
    rule: Rule
    value: bytes
    start: int
    end: int
    context: int
    """Where the name or the header before it starts."""


def _known_rules(known: Known) -> Iterator[Rule]:
    before = re.escape(known.name) + _AFTER_A_NAME if known.is_short else ""
    after = r"(?![A-Za-z0-9])" if known.is_short else ""
    escaped = (json.dumps(known.value)[1:-1], json.dumps(known.value, ensure_ascii=False)[1:-1])
    for form in dict.fromkeys((*escaped, known.value)):
        pattern = re.compile(f"{before}({re.escape(form)}){after}".encode(errors="replace"))
        yield Rule(known.kind, pattern, form.encode(errors="replace"), is_known=True, mark=known.mark)


def _may_hold_text(data: bytes) -> bool:
    """Most of a checkpoint has no 16 printable characters in a row, and so no key of any format."""
    return data[:64].isascii() or b"x" * 16 in data.translate(_PRINTABLE)


def _around_random_words(data: bytes) -> bytes:
    """Give each word that could be part of a key, with what precedes it, in lower case."""
    pieces = []
    done = 0
    for match in _LONG_WORD.finditer(data.translate(_ALPHANUMERIC)):
        start, end = match.span()
        if end - start >= SHORTEST_KEY_OF_LETTERS or not data[start:end].isalpha():
            pieces.append(data[max(done, start - _REACH) : end])
            done = end
    return b"".join(pieces).lower()


class Scanner:
    """Finds keys by their formats, and the secrets `known` by their values.

    Each is replaced by `mark`, or else by `[SECRET]` or the name of its variable.
    """

    def __init__(self, known: Iterable[Known] = (), mark: str | None = None) -> None:
        own = (rule for secret in dict.fromkeys(known) for rule in _known_rules(secret))
        self._rules = [replace(rule, mark=mark or rule.mark) for rule in (*own, *format_rules())]

    def hits(self, data: bytes) -> list[Hit]:
        """Give the secrets in order. Where several rules match in one place, the first of them names it."""
        may_hold_text = _may_hold_text(data)
        around = _around_random_words(data) if may_hold_text else b""
        hits = []
        for rule in self._rules:
            if (may_hold_text or rule.is_known) and rule.keyword in (around if rule.is_random else data):
                for match in filter(rule.accepts, rule.pattern.finditer(data)):
                    hits.append(Hit(rule, match[1], *match.span(1), match.start()))
        merged: list[Hit] = []
        for hit in sorted(hits, key=lambda hit: hit.start):
            if not merged or hit.start >= merged[-1].end:
                merged.append(hit)
                continue
            first = merged[-1]
            end = max(first.end, hit.end)
            rule = hit.rule if hit.rule.is_known and not first.rule.is_known else first.rule
            merged[-1] = Hit(rule, data[first.start : end], first.start, end, min(first.context, hit.context))
        return merged

    def pieces(self, chunks: Iterable[bytes]) -> Iterator[tuple[bytes, list[Hit]]]:
        """Cut a stream anew, so that no cut lies in a secret or after its name. Give each piece its hits."""
        pending = b""
        for chunk in chunks:
            if len(pending) > 2 * _OVERLAP:
                hits = self.hits(pending)
                cut = len(pending) - _OVERLAP
                for hit in reversed(hits):
                    if hit.context < cut < hit.end:
                        cut = hit.context
                yield pending[:cut], [hit for hit in hits if hit.end <= cut]
                pending = pending[cut:]
            pending += chunk
        yield pending, self.hits(pending)

    def redacted_chunks(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for piece, hits in self.pieces(chunks):
            done = 0
            for hit in hits:
                yield piece[done : hit.start] + hit.rule.mark.encode()
                done = hit.end
            yield piece[done:]

    def redacted(self, data: bytes) -> bytes:
        return b"".join(self.redacted_chunks([data]))

    def redacted_text(self, text: str) -> str:
        return self.redacted(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")


@lru_cache(maxsize=1)
def _scanner_for(known: tuple[Known, ...]) -> Scanner:
    return Scanner(known)


def without_secrets(text: str) -> str:
    """Give text as it may be printed: without keys in any known format, or those of this process's settings.

    The environment does not count here. It may hold a public key, or a path, that a report must print.
    """
    passed = (secret for part in _PASSED.findall(text) for secret in in_command(part.replace('\\"', '"')))
    return _scanner_for((*remembered(), *passed)).redacted_text(text)
