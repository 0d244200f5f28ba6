"""Find secrets in text or in a stream of any size, and replace them."""

import json
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from benchseal.secrets.formats import Rule, format_rules
from benchseal.secrets.known import Known, known_here

_OVERLAP = 2**14
"""Longer than any match, so that none is lost between two chunks."""

_WORD_BYTES = (string.ascii_letters + string.digits + "_+/-").encode()
_AS_WORDS = bytes(ord("w") if byte in _WORD_BYTES else ord(" ") for byte in range(256))
_LONG_WORD = b"w" * 16
_REACH = 64
"""How far before a long word its name or prefix may begin."""

_AFTER_A_NAME = r"""(?:[\\"',\s=:]|&#3[49];){0,12}(?:(?:Bearer|Basic) )?"""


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


def _beside_long_words(data: bytes) -> bytes:
    """Give the long words with what precedes them, in lower case. Checkpoints and prose have next to none."""
    words = data.translate(_AS_WORDS)
    pieces = []
    end = 0
    while (start := words.find(_LONG_WORD, end)) >= 0:
        begin = max(end, start - _REACH)
        # Where long words crowd, as hashes do, one slice for many is quicker.
        end = words.find(b" ", words.rfind(_LONG_WORD, start, start + 1024))
        if end < 0:
            end = len(data)
        pieces.append(data[begin:end])
    return b"".join(pieces).lower()


class Scanner:
    """Finds the known keys' formats, this process's own secrets, and the secrets `known` besides.

    Each is replaced by `mark`, or else by `[SECRET]` or the name of its variable.
    """

    def __init__(self, known: Iterable[Known] = (), mark: str | None = None) -> None:
        own = (rule for secret in dict.fromkeys((*known, *known_here())) for rule in _known_rules(secret))
        self._rules = [replace(rule, mark=mark or rule.mark) for rule in (*own, *format_rules())]

    def hits(self, data: bytes) -> list[Hit]:
        """Give the secrets in order. Where several rules match in one place, the first of them names it."""
        beside = _beside_long_words(data)
        hits = []
        for rule in self._rules:
            if rule.keyword in (beside if rule.beside_a_long_word else data):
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
