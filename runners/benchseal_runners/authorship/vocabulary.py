"""Which bytes each token stands for, and whether a list of tokens spells a reply."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

END = b"\xff"
"""Stands for the end token. No UTF-8 text holds this byte."""

_SPACE = b" \t\r\n"
_TRIMMED_BESIDE = re.compile(rb"\A|</?think>|\xff|\Z")


@dataclass(frozen=True)
class Vocabulary:
    pieces: Sequence[bytes]
    """The bytes of each token, by its id."""
    special: Collection[int]
    """Control tokens. A server leaves them out of a reply, and may stop at any of them."""
    ends: Sequence[int]
    """The tokens at which every server stops."""

    @cached_property
    def ids(self) -> dict[bytes, int]:
        return {piece: token for token, piece in enumerate(self.pieces)} | {END: self.ends[0]}

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.pieces))

    def readings(self, token: int) -> tuple[bytes, ...]:
        """Return what a token can have become in a reply's text."""
        if token >= len(self.pieces):
            return ()
        if token in self.ends:
            return END, self.pieces[token]
        if token in self.special:
            return END, self.pieces[token], b""
        return () if END in self.pieces[token] else (self.pieces[token],)


@dataclass(frozen=True)
class Placed:
    """A token, and the bytes of the reply that it covers."""

    token: int
    start: int
    end: int


class Text:
    """A reply as bytes, to be covered by tokens."""

    def __init__(self, vocabulary: Vocabulary, reply: str, *, ended: bool) -> None:
        self.vocabulary = vocabulary
        self.data = reply.encode(errors="replace") + (END if ended else b"")
        # Servers trim the white space around a reply and around its thinking.
        self._trimmed = {at for found in _TRIMMED_BESIDE.finditer(self.data) for at in found.span()}

    def place(self, token: int, start: int) -> Placed | None:
        """Put a token at a byte offset; None if the reply does not go on with it there."""
        for piece in self.vocabulary.readings(token):
            end = self._end_of(piece, start)
            if end is not None:
                return Placed(token, start, end)
        return None

    def _end_of(self, piece: bytes, at: int) -> int | None:
        for byte in piece:
            if at < len(self.data) and self.data[at] == byte:
                at += 1
            elif byte not in _SPACE or at not in self._trimmed:
                return None
        return at

    def spelled_by(self, tokens: Iterable[int]) -> list[Placed] | None:
        """Place tokens one after another, and add the end token; None unless they spell the whole reply."""
        path: list[Placed] = []
        at = 0
        for token in tokens:
            if at == len(self.data):
                break
            placed = self.place(token, at)
            if placed is None:
                return None
            path.append(placed)
            at = placed.end
        if self.data[at:] == END:
            return [*path, Placed(self.vocabulary.ends[0], at, at + 1)]
        return path if at == len(self.data) else None

    def cover(self, start: int, end: int) -> list[Placed] | None:
        """Cover some bytes with the longest tokens that fit; None if a byte has no token."""
        path = []
        while start < end:
            stops = range(min(end, start + self.vocabulary.longest), start, -1)
            stop = next((stop for stop in stops if self.data[start:stop] in self.vocabulary.ids), None)
            if stop is None:
                return None
            path.append(Placed(self.vocabulary.ids[self.data[start:stop]], start, stop))
            start = stop
        return path

    def shown(self, start: int, end: int) -> str:
        return self.data[start:end].replace(END, b"<end>").decode(errors="replace")
