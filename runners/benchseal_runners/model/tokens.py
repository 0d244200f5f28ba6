"""Ask a server for each reply's tokens. They show `authorship` how it was split, and what the server cut."""

import json
import re
from collections.abc import Mapping
from typing import Any

from benchseal.protocols.shared.model import OUTPUT_LIMITS
from benchseal.protocols.shared.replies import CLOSE, OPEN, Message

_LLAMA_CPP = {"logprobs": True, "top_logprobs": 1, "post_sampling_probs": True}
"""Without the last field, llama.cpp sorts its whole vocabulary for each token, which slows it down."""
_VLLM = {"return_token_ids": True}

TOKEN_FIELDS = (*_LLAMA_CPP, *_VLLM)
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
        return _VLLM if "prompt_token_ids" in body else {}
    except (ValueError, AttributeError, TypeError, RecursionError):
        return {}


def with_token_fields(request: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    """Add those fields to a request that `authorship` could check, unless it sets any of them itself."""
    limit = max((request.get(name) or 0 for name in OUTPUT_LIMITS), default=0)
    wanted = request.get("temperature") == 0 and 0 < limit <= MOST_TOKENS
    return {**request, **fields} if wanted and not request.keys() & fields.keys() else dict(request)


def with_empty_thinking(message: Message, response: str) -> Message:
    """Give a reply back the empty `<think></think>` that its tokens show. llama.cpp drops it silently."""
    if message.thinking is not None:
        return message
    try:
        written = "".join(item["token"] for item in json.loads(response)["choices"][0]["logprobs"]["content"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return message
    return Message("", message.answer.lstrip()) if _EMPTY_THINKING.match(written) else message
