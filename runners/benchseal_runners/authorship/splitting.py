"""Find the tokens in which a model wrote a reply.

A server returns text, and a model need not split it as the tokenizer would. So where a token is not the
model's first choice, the other splits of the bytes around it are tried, and the one that fits best is kept.
"""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from benchseal_runners.authorship.margins import Step
from benchseal_runners.authorship.vocabulary import Placed, Text

Score = Callable[[Sequence[int], int], list[Step]]
"""Given a reply's first tokens, returns the step of each from a position on."""

CHUNK = 256
"""The most tokens to score at once. After a better split is found, the rest of the chunk is scored again."""
FIRST_CHUNK = 16
"""Chunks grow from this size, since a server takes its time for each token and most forgeries fail early."""
BEHIND, AHEAD = 8, 3
"""How many tokens around a poor one may be split otherwise."""
MOST_TRIES = 32
"""Other splits to score around one token."""
ENOUGH_MISFITS = 5
"""After so many tokens over the limit, the rest of the reply would add only time."""


@dataclass
class Split:
    path: list[Placed]
    steps: list[Step] = field(default_factory=list)
    """Those of the path's first tokens, as far as it was scored."""
    unsettled: bool = False
    """Whether a search gave up with splits left to try."""

    def score_to(self, score: Score, count: int) -> None:
        if len(self.steps) < min(count, len(self.path)):
            self.steps += score([placed.token for placed in self.path[:count]], len(self.steps))


def best_split(score: Score, text: Text, first: list[Placed], limit: float) -> Split:
    """Score a reply, starting from the split `first`. No token with a margin over `limit` is swapped in."""
    split = Split(first)
    at = misfits = 0
    searched_to = -1
    while at < len(split.path) and misfits < ENOUGH_MISFITS:
        if at == len(split.steps):
            split.score_to(score, at + min(CHUNK, FIRST_CHUNK + at))
        if split.steps[at].margin > 0 and split.path[at].start > searched_to:
            searched_to = split.path[at].start
            split = _search(score, text, split, at, limit)
            at = max(0, at - BEHIND)
            misfits = sum(step.margin > limit for step in split.steps[:at])
            continue
        misfits += split.steps[at].margin > limit
        at += 1
    del split.steps[at:]
    return split


def _search(score: Score, text: Text, split: Split, at: int, limit: float) -> Split:
    """Try other splits around one token, the likeliest first, and return the one with the least margins."""
    first = max(0, at - BEHIND)
    horizon = split.path[min(at + AHEAD, len(split.path) - 1)].end

    def reach(candidate: Split) -> int:
        return sum(placed.start < horizon for placed in candidate.path)

    def cost(candidate: Split) -> float:
        candidate.score_to(score, reach(candidate))
        return sum(step.margin for step in candidate.steps[first : reach(candidate)])

    waiting: list[tuple[float, int, int, Split]] = []

    def branch(candidate: Split, start: int, stop: int) -> None:
        for place, other in _branches(text, candidate, range(start, stop), limit):
            so_far = sum(step.margin for step in other.steps[first:])
            heapq.heappush(waiting, (so_far, -place, id(other), other))

    branch(split, first, at + 1)
    if not waiting:
        return split
    best, least = split, cost(split)
    for _ in range(MOST_TRIES):
        if not waiting or waiting[0][0] >= least:
            return best
        candidate = heapq.heappop(waiting)[-1]
        decided = len(candidate.steps)
        if cost(candidate) < least:
            best, least = candidate, cost(candidate)
        branch(candidate, decided, reach(candidate))
    best.unsettled = True
    return best


def _branches(text: Text, split: Split, places: range, limit: float) -> Iterator[tuple[int, Split]]:
    """Yield each split that first differs at one of `places`, by a token that the model might have chosen."""
    for place in places:
        step = split.steps[place]
        for token in step.logprobs:
            if token == step.token or step.margin_of(token) > limit:
                continue
            path = _swapped(text, split.path, place, token)
            if path is not None:
                yield place, Split(path, [*split.steps[:place], replace(step, token=token)], split.unsettled)


def _swapped(text: Text, path: list[Placed], place: int, token: int) -> list[Placed] | None:
    """Put another token at one place, and rejoin the old path as soon as possible."""
    placed = text.place(token, path[place].start)
    if placed is None:
        return None
    rest = [later for later in path[place:] if later.start >= placed.end]
    bridge = text.cover(placed.end, rest[0].start if rest else len(text.data))
    return None if bridge is None else [*path[:place], placed, *bridge, *rest]
