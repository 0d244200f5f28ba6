"""How far outside the sampler's choice a reply's tokens lie, and how far is too far.

A token's margin is the least by which differences of logits must change for the sampler to be able to choose
it. At temperature 0 that is the top logit less its own. The limits rest on `docs/figures.md`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Precision = Literal["16-bit", "8-bit", "4-bit", "unmeasured"]

LEAST_MIN_P, MOST_TOP_P = 0.018, 0.95
"""Under a wider sampler, too many texts that the model never wrote would fit."""


@dataclass(frozen=True)
class Sampler:
    """The tokens that a server can draw, at most. Top-k is left out, since it can only take more away."""

    min_p: float = 1
    top_p: float = 1

    @classmethod
    def at(cls, temperature: float, min_p: float, top_p: float) -> "Sampler":
        """Servers cut before or after the temperature, so this goes by the order that keeps more."""
        if temperature == 0:
            return GREEDY
        min_p = min_p if 0 < min_p <= 1 else 0
        if temperature > 1:
            # The flattened nucleus depends on all of the vocabulary, of which only the best are known.
            return cls(min_p**temperature)
        return cls(min_p, top_p if 0 < top_p < 1 else 1)

    @property
    def is_narrow(self) -> bool:
        return self.min_p >= LEAST_MIN_P or self.top_p <= MOST_TOP_P

    def margin(self, logprobs: Mapping[int, float], token: int) -> float:
        margin = 0.0
        if self.min_p:
            margin = max(logprobs.values()) + math.log(self.min_p) - logprobs[token]
        if self.top_p < 1:
            margin = max(margin, self._outside_nucleus(logprobs, token))
        return max(0, margin)

    def _outside_nucleus(self, logprobs: Mapping[int, float], token: int) -> float:
        """A token gets in by overtaking some better ones, while the rest hold less than `top_p` together."""
        own = logprobs[token]
        least, ahead = math.inf, 0.0
        for better in sorted((value for value in logprobs.values() if value > own), reverse=True):
            least = min(least, max(better - own, _log_odds(ahead) - _log_odds(self.top_p)))
            ahead += math.exp(better)
        return min(least, _log_odds(ahead) - _log_odds(self.top_p))


def _log_odds(probability: float) -> float:
    """Log-probabilities come in float32, so a sum of probabilities says nothing this near to 0 or 1."""
    bounded = min(max(probability, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))


GREEDY = Sampler()


@dataclass(frozen=True)
class Step:
    """The model's log-probabilities at one position: of its best tokens, and of the reply's token."""

    token: int
    logprobs: Mapping[int, float]
    offsets: Sequence[float] = (0,)
    """What, added to them, may give the logits. Margins do not depend on it, but penalties do."""
    sampler: Sampler = GREEDY
    no_rivals: frozenset[int] = frozenset()
    """Tokens that a penalty of unknown size may have put out of the way."""

    @property
    def top(self) -> int:
        return max(self._contest(self.token), key=self.logprobs.__getitem__)

    @cached_property
    def margin(self) -> float:
        return self.margin_of(self.token)

    def margin_of(self, token: int) -> float:
        return self.sampler.margin(self._contest(token), token)

    def _contest(self, token: int) -> dict[int, float]:
        rivals = {rival: value for rival, value in self.logprobs.items() if rival not in self.no_rivals}
        return rivals | {token: self.logprobs[token]}


@dataclass(frozen=True)
class Limits:
    """A reply between `consistent` and `contradicted` is inconclusive."""

    consistent: float
    """No margin of a consistent reply is larger."""
    mean: float
    """Nor is their mean. This bounds how often a forger can pick the second of two near-ties."""
    contradicted: float
    """One margin above this contradicts the reply."""

    def fit(self, margins: Sequence[float]) -> bool:
        """Say whether margins are those of an honest reply. A short one may spend its sum on one token."""
        allowed = self.consistent + self.mean * len(margins)
        return max(margins, default=0) <= self.consistent and sum(margins) <= allowed


LIMITS: Mapping[Precision, Limits] = {
    "16-bit": Limits(consistent=0.5, mean=0.005, contradicted=1.5),
    "8-bit": Limits(consistent=0.75, mean=0.005, contradicted=1.5),
    "4-bit": Limits(consistent=1.25, mean=0.015, contradicted=2.5),
    "unmeasured": Limits(consistent=1.25, mean=0.015, contradicted=10.0),
}
