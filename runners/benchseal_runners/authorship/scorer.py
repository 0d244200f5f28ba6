"""What the check needs of a model, whether transformers holds it or a server does."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Protocol

from benchseal_runners.authorship.margins import Precision, Step
from benchseal_runners.authorship.vocabulary import Vocabulary

BEST_TOKENS = 32
"""How many log-probabilities are kept at each position."""

TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
"""Where a chat template asks for the date. The second group is its format."""


class Scorer(Protocol):
    device: str
    precision: Precision
    context_tokens: int | None
    vocabulary: Vocabulary
    template: str
    start_token: int | None

    def render(
        self, messages: Sequence[Mapping[str, str]], variables: Mapping[str, object], today: datetime
    ) -> str | None:
        """Put messages through the chat template; None if it refuses them."""

    def encode(self, text: str) -> list[int]: ...

    def steps(self, tokens: Sequence[int], start: int) -> list[Step]:
        """Return the step of each token from `start` on."""
