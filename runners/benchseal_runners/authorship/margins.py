"""How far below the model's top token a reply's tokens lie, and how far is too far.

A token's margin is the top logit less its own. `docs/figures.md` has the measurements behind the limits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

Precision = Literal["16-bit", "8-bit", "4-bit", "unmeasured"]


@dataclass(frozen=True)
class Step:
    """The model's logits at one position: those of its best tokens, and that of the reply's token."""

    token: int
    logits: Mapping[int, float]

    @property
    def top(self) -> int:
        return max(self.logits, key=self.logits.__getitem__)

    @property
    def margin(self) -> float:
        return self.margin_of(self.token)

    def margin_of(self, token: int) -> float:
        return max(self.logits.values()) - self.logits[token]


@dataclass(frozen=True)
class Limits:
    """A reply between `consistent` and `contradicted` is inconclusive."""

    consistent: float
    """No margin of a consistent reply is larger."""
    mean: float
    """Nor is their mean. This bounds how often a forger can pick the second of two near-ties."""
    contradicted: float
    """One margin above this contradicts the reply."""
    drawn: float = 0
    """How far below the top token the sampler reaches. The other limits include it."""

    def for_sampler(self, reach: float) -> "Limits":
        """Any token within the sampler's reach may be drawn, however often."""
        return Limits(self.consistent + reach, self.mean + reach, self.contradicted + reach, reach)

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


@dataclass(frozen=True)
class Penalty:
    """What a server may subtract from the logits of tokens that it has seen, without being asked to."""

    repeat: float
    presence: float
    window: int | None
    """How many of the last tokens count; None for all."""

    def __str__(self) -> str:
        return (
            f"a presence penalty of {self.presence}"
            if self.presence
            else f"a repeat penalty of {self.repeat}"
        )

    def margins(
        self, prompt: Sequence[int], steps: Sequence[Step], offsets: Sequence[float]
    ) -> Iterator[float]:
        # Where a presence penalty has no window, it counts the reply's tokens only.
        before = () if self.presence and self.window is None else prompt
        last_seen = {token: at - len(before) for at, token in enumerate(before)}
        for at, step in enumerate(steps):
            seen = step.logits.keys() & last_seen.keys()
            recent = [token for token in seen if self.window is None or at - last_seen[token] <= self.window]
            yield min(self._margin(step, recent, offset) for offset in offsets)
            last_seen[step.token] = at

    def _margin(self, step: Step, recent: Sequence[int], offset: float) -> float:
        logits = {token: logit + offset for token, logit in step.logits.items()}
        for token in recent:
            logits[token] = min(logits[token] / self.repeat, logits[token] * self.repeat) - self.presence
        return max(logits.values()) - logits[step.token]


_WINDOWS = (64, None)
"""That of llama.cpp and Ollama, and that of transformers and vLLM."""
_USUAL_PENALTIES = (
    *(Penalty(repeat, 0, window) for repeat in (1.05, 1.1, 1.15, 1.2, 1.3, 1.5) for window in _WINDOWS),
    *(Penalty(1, presence, window) for presence in (1.0, 1.5, 2.0) for window in _WINDOWS),
)


def explaining_penalty(
    prompt: Sequence[int], steps: Sequence[Step], limits: Limits, offsets: Sequence[float]
) -> Penalty | None:
    """Find a usual penalty under which the whole reply fits. One edited token seldom leaves such a one."""
    for penalty in _USUAL_PENALTIES:
        if limits.fit(list(penalty.margins(prompt, steps, offsets))):
            return penalty
    return None
