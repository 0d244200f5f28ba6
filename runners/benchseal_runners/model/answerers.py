"""Who answered, and to what. A reply of another model, or to part of the prompt, stops the run."""

import re
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.protocols.shared.model import Exchange
from benchseal.protocols.shared.replies import content_of

_NEXT_STEPS = {
    "model": "Make the endpoint serve the first one under the same name, turn off any gateway's fallback, "
    "and continue with --resume.",
    "provider": "Providers differ in quantisation, so pin one and use a new --out. For OpenRouter, add:\n"
    '  [model.extra_body]\n  provider = { only = ["NAME"], allow_fallbacks = false }',
}

_PIECE = re.compile(r"(?:[^\w\n]|_)?[^\W\d_]+(?:'\w\w?)?|\d{1,3}|(?:[^\w\s]|_)+")
"""A word, up to three digits, or a run of punctuation. Tokenizers split text at least this finely."""
_MARGIN = 0.8
"""For the few that join some pieces."""
_SHORTEST_CUT = 512
"""No server cuts a prompt shorter than this. A smaller count is made up, or leaves out cached tokens."""


class Answerers:
    """The model and provider that a run's responses have named.

    A name may be dated, an alias or a path, so it is compared with earlier responses, not with the plan.
    """

    def __init__(self, earlier: Iterable[Exchange]) -> None:
        self._known: dict[str, set[str]] = {role: set() for role in _NEXT_STEPS}
        self._lock = threading.Lock()
        for exchange in earlier:
            for role, name in exchange.answerer.items():
                self._known[role].add(name)

    def change_in(self, exchange: Exchange) -> CannotProceed | None:
        """Give the error for a response that names someone new. The first to be named is accepted."""
        with self._lock:
            for role, name in exchange.answerer.items():
                known = self._known[role]
                if known and name not in known:
                    cause = f"The {role} that answers changed from {min(known)!r} to {name!r}."
                    return CannotProceed(f"{cause} That reply is not scored.", _NEXT_STEPS[role])
                known.add(name)
        return None


def fewest_tokens(request: Mapping[str, Any]) -> int:
    """Give a lower bound for the tokens of a request's messages, whatever the tokenizer."""
    # Chat templates drop the thinking of earlier replies.
    texts = (content_of(message) for message in request["messages"] if message.get("role") != "assistant")
    return int(_MARGIN * sum(len(_PIECE.findall(text)) for text in texts))


def cut_prompt(request: Mapping[str, Any], exchange: Exchange, context: int | None) -> CannotProceed | None:
    """Give the error for a response whose count of tokens shows that the server cut the prompt to fit.

    Ollama does so silently: down to its context, or to half of that.
    """
    usage = exchange.usage
    if usage is None or usage.input_tokens < _SHORTEST_CUT:
        return None
    read, fewest = usage.input_tokens, fewest_tokens(request)
    if read < fewest:
        sign = f"it read {read:,} tokens of at least {fewest:,}"
    elif read == context:
        sign = f"it read {read:,} tokens, which is its whole context"
    else:
        return None
    return CannotProceed(
        f"The server truncated a prompt: {sign}. That reply is not scored.",
        "Start the server with a larger context (Ollama: OLLAMA_CONTEXT_LENGTH), and continue with --resume.",
    )
