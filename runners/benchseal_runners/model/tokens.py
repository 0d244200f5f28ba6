"""Ask a server for each reply's tokens. They show `authorship` how it was split, and what the server cut."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from benchseal.protocols.shared.model import OUTPUT_LIMITS
from benchseal.protocols.shared.replies import CLOSE, OPEN, Message

_LLAMA_CPP = {"logprobs": True, "top_logprobs": 1, "post_sampling_probs": True}
"""Without the last field, llama.cpp sorts its whole vocabulary for each token, which slows it down."""
VLLM_TOKENS = {"return_token_ids": True}

TOKEN_FIELDS = (*_LLAMA_CPP, *VLLM_TOKENS)
"""Request fields that only add to the response."""

MOST_TOKENS = 50_000
"""llama.cpp spends about 200 bytes on listing a token. A longer list might pass the limit for a response."""

_EMPTY_THINKING = re.compile(rf"\s*(?:{OPEN}\s*)?{CLOSE}")


def token_fields(response: str) -> Mapping[str, Any]:
    """Return the request fields with which the server that sent this response lists tokens, if it can.

    Only servers that are known to leave the reply as it is are asked. Each is known by a field of its own.
    """
    try:
        body = json.loads(response)
        if "predicted_n" in body.get("timings", ()):
            return _LLAMA_CPP
        return VLLM_TOKENS if "prompt_token_ids" in body else {}
    except (ValueError, AttributeError, TypeError, RecursionError):
        return {}


def with_token_fields(request: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Add those fields to a request with a modest limit, unless it sets any of them itself."""
    limit = max((request.get(name) or 0 for name in OUTPUT_LIMITS), default=0)
    wanted = 0 < limit <= MOST_TOKENS
    return {**request, **fields} if wanted and not request.keys() & fields.keys() else dict(request)


def with_empty_thinking(message: Message, response: str) -> Message:
    """Give a reply back the empty `<think></think>` that its tokens show. llama.cpp drops it silently."""
    if message.thinking is not None:
        return message
    try:
        tokens = [item["token"] for item in json.loads(response)["choices"][0]["logprobs"]["content"]]
        had_tags = _EMPTY_THINKING.match("".join(tokens)) or _begins_with_dropped_tag(tokens, message.answer)
    except (ValueError, LookupError, TypeError, RecursionError):
        return message
    return Message("", message.answer.lstrip()) if had_tags else message


def _begins_with_dropped_tag(tokens: Sequence[str], answer: str) -> bool:
    """Of the tokens that it drops, a stream lists only the reply's first. The answer's own then follow."""
    first = tokens[0].strip()
    if not first or not (OPEN.startswith(first) or CLOSE.startswith(first)):
        return False
    head = answer.lstrip()[:12]
    return head in "".join(tokens[1:]).lstrip()[: len(head) + len(CLOSE)]
