"""Classify a response: the model's output, which is scored, or an endpoint error, which never is."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
from msgspec import UNSET

from benchseal.protocols.shared.model import BUSY, Outcome, Usage
from benchseal.protocols.shared.replies import Message, split_thinking
from benchseal_runners.model.tokens import with_empty_thinking

_EXHAUSTED = re.compile(
    "|".join(
        (
            "context_length_exceeded|maximum context length|exceeds the context window",  # OpenAI, vLLM
            "maximum model length",  # vLLM
            "exceeds? the available context size|context size has been exceeded",  # llama.cpp
            "but the model takes at most",  # transformers serve
            "prompt is too long|exceeds? context limit",  # Anthropic
            "exceeds the maximum number of tokens",  # Gemini
            "context length of only|context the overflows|greater than the context length",  # LM Studio
            "(?:longer than|exceeds?) the (?:model's )?(?:maximum )?context",
            "reduce the length of the messages",
        )
    ),
    re.IGNORECASE,
)
_OUTPUT_LIMIT = re.compile("max_tokens or model output limit was reached", re.IGNORECASE)  # OpenAI, Azure
_UNPARSED = re.compile(  # llama.cpp
    "Failed to parse input at pos|The model produced output that does not match the expected"
)
_BUSY = re.compile("rate.?limit|too many requests|overloaded|tokens per min", re.IGNORECASE)
"""Under any status. Groq sends its limit on tokens a minute as 413."""
_FILTERED = re.compile(r"\bcontent_filter\b")  # Azure, gateways
_MUST_THINK = re.compile("reasoning is mandatory|only works in thinking mode", re.IGNORECASE)
"""How OpenRouter and Gemini refuse `reasoning_effort` without naming it."""
_OPTIONAL = ("reasoning_effort", "seed", "top_p", "temperature", "stream_options", "stream")
"""Without one of these a request is still the same task. The output limit is renamed, never dropped."""

_Tokens = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class _Details(msgspec.Struct):
    cached_tokens: _Tokens | None = None
    cache_write_tokens: _Tokens | None = None
    reasoning_tokens: _Tokens | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: _Tokens
    completion_tokens: _Tokens
    total_tokens: _Tokens | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Choice(msgspec.Struct):
    message: dict[str, Any] | None = None
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    model: str | None = None
    provider: Any = None
    usage: Any = None


_NOTHING = Message(None, "")


@dataclass(frozen=True)
class Reading:
    outcome: Outcome
    message: Message = _NOTHING
    finish_reason: str | None = None
    usage: Usage | None = None
    answered_by: str | None = None
    provider: str | None = None
    refused_parameter: str | None = None


def read_response(status: int, body: str, sent: Mapping[str, Any]) -> Reading:
    """Classify an HTTP response, and extract its message and token counts."""
    if status == 200 and (reading := _completion(body)):
        return reading
    # These come first, since their texts can repeat the prompt or the model's output.
    # With 200, a stream or a gateway had already sent its status, and reports the error in the body.
    if status in (200, 500) and _UNPARSED.search(body):
        return Reading("invalid-output")
    if status in (200, 400) and _FILTERED.search(body):
        return Reading("content-filter")
    if status in (200, 400) and _OUTPUT_LIMIT.search(body):
        return Reading("cut-off")
    if is_busy(status, body):
        return Reading("transient")
    if status in (200, 400, 413, 422, 500) and _EXHAUSTED.search(body):
        return Reading("context-exhausted")
    if status in (400, 422) and (name := _refused_parameter(body, sent)):
        return Reading("refused-parameter", refused_parameter=name)
    passes = status == 200 or (status >= 500 and status != 501)
    return Reading("transient" if passes and not blames_account(status, body) else "refused")


def is_busy(status: int, body: str) -> bool:
    """Whether an error is a rate limit, an overload or a gateway's. Those say nothing about a request."""
    return not blames_account(status, body) and (status in BUSY or bool(_BUSY.search(_said(body))))


def blames_account(status: int, body: str) -> bool:
    """Whether an error is about the key or the credit, which the user can fix and no request causes."""
    return status in (401, 402) or "insufficient_quota" in body


def _completion(body: str) -> Reading | None:
    try:
        completion = msgspec.convert(json.loads(body), _Completion)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return None
    choice, usage = completion.choices[0], _usage(completion.usage)
    if choice.finish_reason in ("error", "abort", "insufficient_system_resource"):
        return Reading("transient", usage=usage)
    provider = completion.provider if isinstance(completion.provider, str) else None
    # Gemini adds its reason, as in `content_filter: RECITATION`.
    if (choice.finish_reason or "").startswith("content_filter"):
        return Reading("content-filter", _NOTHING, choice.finish_reason, usage, completion.model, provider)
    if choice.message is None or not isinstance(choice.message.get("content"), str | list | None):
        return None
    message = with_empty_thinking(split_thinking(choice.message), body)
    return Reading("reply", message, choice.finish_reason, usage, completion.model, provider)


def _usage(stated: object) -> Usage | None:
    try:
        usage = msgspec.convert(stated, _Usage)
    except msgspec.ValidationError:
        return None
    prompt = usage.prompt_tokens_details or _Details()
    cached = min(prompt.cached_tokens or 0, usage.prompt_tokens)
    written = min(prompt.cache_write_tokens or 0, usage.prompt_tokens - cached)
    reasoning = (usage.completion_tokens_details or _Details()).reasoning_tokens or 0
    # Some services bill reasoning as output, but count it only in the total.
    output = max(usage.completion_tokens, (usage.total_tokens or 0) - usage.prompt_tokens)
    if not usage.prompt_tokens:
        return None
    return Usage(usage.prompt_tokens, output, cached, reasoning, written or UNSET)


def _complaints(value: object) -> str:
    """An error's texts, without the copy of the request that a validation error holds under `input`."""
    if isinstance(value, dict):
        return " ".join(_complaints(inner) for key, inner in value.items() if key != "input")
    return " ".join(map(_complaints, value)) if isinstance(value, list) else str(value)


def _said(body: str) -> str:
    try:
        return _complaints(json.loads(body))
    except (ValueError, RecursionError):
        return body


def _refused_parameter(body: str, sent: Mapping[str, Any]) -> str | None:
    said = _said(body)
    if "max_tokens" in sent and "max_tokens" in said and "max_completion_tokens" in said:
        return "max_tokens"
    if "reasoning_effort" in sent and _MUST_THINK.search(said):
        return "reasoning_effort"
    # Services spell `top_p` also as `topP`, and `reasoning_effort` as `reasoning.effort`.
    named = {name: re.search(rf"\b{name.replace('_', '[_. ]?')}\b", said, re.I) for name in _OPTIONAL}
    return next((name for name in _OPTIONAL if name in sent and named[name]), None)


def without(body: Mapping[str, Any], refused: set[str]) -> dict[str, Any]:
    """Rewrite a request without the parameters that the service has refused."""
    kept = {name: value for name, value in body.items() if name not in refused}
    if "max_tokens" in refused and "max_tokens" in body:
        kept["max_completion_tokens"] = body["max_tokens"]
    return kept


def complaint(body: str) -> str:
    """Shorten a response's text for a message."""
    text = " ".join(body.split())
    return text if len(text) <= 400 else f"{text[:397]}..."


EXHAUSTED_BODY = json.dumps(
    {
        "error": {
            "message": "This model's maximum context length is exceeded by the request.",
            "type": "invalid_request_error",
            "param": "messages",
            "code": "context_length_exceeded",
        }
    }
).encode()
"""Exhaustion in the one wording that every client knows."""
