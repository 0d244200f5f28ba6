"""What a server takes from the logits of tokens that it has seen, before it chooses one."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from benchseal.protocols.shared.samplers import PENALTIES
from benchseal_runners.authorship.margins import Step

FOLLOWED = ("repeat_penalty", "repetition_penalty", "presence_penalty", "frequency_penalty")
WINDOW = 64
"""So many of the last tokens count in llama.cpp and Ollama. In transformers and vLLM all do."""


def is_followed(name: str, value: object) -> bool:
    """Say whether the check can apply this setting. One that favours seen tokens is no penalty."""
    return name in FOLLOWED and isinstance(value, int | float) and PENALTIES[name] <= value <= 100


@dataclass(frozen=True)
class Penalty:
    repeat: float = 1
    presence: float = 0
    frequency: float = 0
    window: int | None = None

    def __str__(self) -> str:
        if self.presence:
            return f"a presence penalty of {self.presence}"
        return f"a repeat penalty of {self.repeat}"

    def applied(self, prompt: Sequence[int], before: Sequence[int], steps: Sequence[Step]) -> Iterator[Step]:
        """Penalise the steps that follow a prompt and a reply's first tokens."""
        tokens, counts = [*prompt, *before], Counter(before)
        seen = set(tokens)
        for step in steps:
            if self.window:
                counts = Counter(tokens[-self.window :])
                seen = set(counts)
            ways = (self._penalised(step, offset, seen, counts) for offset in step.offsets)
            yield min(ways, key=attrgetter("margin"))
            tokens.append(step.token)
            seen.add(step.token)
            counts[step.token] += 1

    def _penalised(self, step: Step, offset: float, seen: set[int], counts: Counter[int]) -> Step:
        """Without a window, presence and frequency count the reply's tokens only."""
        lowered = {}
        for token in step.logprobs.keys() & seen:
            logit = step.logprobs[token] + offset
            logit = min(logit / self.repeat, logit * self.repeat)
            lowered[token] = (
                logit - offset - self.presence * bool(counts[token]) - self.frequency * counts[token]
            )
        logprobs = {**step.logprobs, **lowered}
        unlisted = max(1e-30, 1 - sum(map(math.exp, step.logprobs.values())))
        total = math.log(unlisted + sum(map(math.exp, logprobs.values())))
        return replace(step, logprobs={token: value - total for token, value in logprobs.items()})


class AnyPenalty(Penalty):
    """The one most in the reply's favour. A token that misfits under it lost to one that was never seen."""

    def _penalised(self, step: Step, offset: float, seen: set[int], counts: Counter[int]) -> Step:
        return replace(step, no_rivals=frozenset(step.logprobs.keys() & seen))


def penalties_in(settings: Mapping[str, object]) -> tuple[Penalty, ...]:
    """Give each way in which a server may have read the penalty in these settings, if there is one."""
    given = {
        name: value
        for name, value in settings.items()
        if isinstance(value, int | float) and is_followed(name, value) and value != PENALTIES[name]
    }
    if not given:
        return ()
    frequency = given.get("frequency_penalty", 0)
    repeat = given.get("repeat_penalty", given.get("repetition_penalty", 1))
    stated = Penalty(repeat, given.get("presence_penalty", 0), frequency)
    in_transformers = [Penalty(1 + frequency)] if frequency else []
    return replace(stated, window=WINDOW), stated, *in_transformers


USUAL_PENALTIES = (
    *(
        Penalty(repeat, window=window)
        for repeat in (1.05, 1.1, 1.15, 1.2, 1.3, 1.5)
        for window in (WINDOW, None)
    ),
    *(Penalty(presence=presence, window=window) for presence in (1.0, 1.5, 2.0) for window in (WINDOW, None)),
)
"""Those that a server may apply without being asked to, and without saying so."""
