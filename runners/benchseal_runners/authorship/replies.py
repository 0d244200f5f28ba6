"""Read a sealed request and its response as what the model was given and what it wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from benchseal.errors import BadEvidence
from benchseal.format.records import decode
from benchseal.protocols.shared.samplers import PENALTIES, defaults_applied
from benchseal_runners.authorship.margins import GREEDY, Sampler
from benchseal_runners.authorship.penalties import Penalty, is_followed, penalties_in
from benchseal_runners.model.dialects import is_added

_UNDERSTOOD = {
    *("model", "messages", "temperature", "top_p", "top_k", "min_p", "seed", "stream", "user"),
    *("max_tokens", "max_completion_tokens", "logprobs", "top_logprobs", "return_token_ids", "cache_prompt"),
    *("reasoning_effort", "chat_template_kwargs", "reasoning_format", "post_sampling_probs"),
}
"""Request fields that leave the top token as it is, or that the check follows."""


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    role: str = "assistant"
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(part.text for part in self.content)
        return self.content or ""


class _Request(msgspec.Struct):
    messages: Annotated[list[_Message], msgspec.Meta(min_length=1)]
    temperature: float | None = None
    min_p: float | None = None
    top_p: float | None = None
    reasoning_effort: str | None = None
    chat_template_kwargs: dict[str, Any] | None = None


class _Token(msgspec.Struct):
    bytes: list[Annotated[int, msgspec.Meta(ge=0, le=255)]] | None = None


class _Logprobs(msgspec.Struct):
    content: list[_Token] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None
    token_ids: list[Annotated[int, msgspec.Meta(ge=0)]] | None = None


class _Usage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Response(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    usage: _Usage | None = None


@dataclass(frozen=True)
class SealedReply:
    messages: tuple[Mapping[str, str], ...]
    answer: str
    thinking: str = ""
    """What the server took out of the reply and sent in a field of its own."""
    ended: bool = True
    """Whether the model ended it, and not a limit."""
    sampler: Sampler | None = GREEDY
    """None if the request set no temperature."""
    penalties: tuple[Penalty, ...] = ()
    """The ways in which a server may have applied the penalty on record."""
    reasoning_effort: str | None = None
    template_variables: Mapping[str, object] = field(default_factory=dict)
    other_fields: tuple[str, ...] = ()
    """Settings, such as a grammar, that can change the tokens, and that the check cannot follow."""
    prompt_tokens: int | None = None
    reply_tokens: int | None = None
    """Both as the server counted."""
    tokens: tuple[int | bytes, ...] = ()
    """The reply's tokens, if the server gave them: as ids, or as the bytes of one or more."""
    sent: int = 0
    """Milliseconds since 1970. Some chat templates hold the date."""
    request_redacted: bool = False
    prefill: str = ""
    """What the reply was made to begin with. It is no part of `answer`."""


@dataclass(frozen=True)
class TrainedWeights:
    """What a run trained on top of the weights whose hashes it sealed."""

    safetensors: bytes
    lora_scale: float | None
    """None if they replace the base model's."""


@dataclass(frozen=True)
class OwnReplies:
    """One unit's replies, from a model that its runner held in its own process."""

    replies: Sequence[tuple[str, SealedReply]]
    """Each with the name of what it answers."""
    trained: TrainedWeights | None


def _sampler(asked: _Request, defaults: Mapping[str, float]) -> Sampler | None:
    """Some servers ignore a request's min_p in silence, so it counts only as far as the server states one."""
    if asked.temperature is None:
        return None
    min_p = defaults.get("min_p", 0)
    if asked.min_p is not None:
        min_p = min(min_p, asked.min_p)
    top_p = defaults.get("top_p", 1) if asked.top_p is None else asked.top_p
    return Sampler.at(asked.temperature, min_p, top_p)


def read_reply(
    request: str,
    response: str,
    sent: int = 0,
    *,
    request_redacted: bool = False,
    defaults: Mapping[str, float] | None = None,
) -> SealedReply:
    """Parse the two bodies of an exchange. Raises `BadEvidence` if they are no chat request and reply.

    `defaults` are the penalties and samplers that the server stated as its own.
    """
    asked = decode(request.encode(), _Request)
    fields = decode(request.encode(), dict[str, Any])
    answered = decode(response.encode(), _Response)
    choice, usage = answered.choices[0], answered.usage or _Usage()
    if any(message.content is None for message in asked.messages):
        raise BadEvidence("has a message without text")
    # Mirostat takes the place of the other samplers.
    applied = defaults_applied(defaults or {}, fields)
    fields |= {name: value for name, value in applied.items() if name in (*PENALTIES, "mirostat")}
    others = [
        name
        for name, value in fields.items()
        if not (name in _UNDERSTOOD or is_added(name, value) or is_followed(name, value))
    ]
    listed = choice.logprobs.content if choice.logprobs else None
    return SealedReply(
        messages=tuple({"role": message.role, "content": message.text} for message in asked.messages),
        answer=choice.message.text,
        thinking=choice.message.reasoning_content or choice.message.reasoning or "",
        ended=choice.finish_reason == "stop",
        sampler=_sampler(asked, defaults or {}),
        penalties=penalties_in(fields),
        reasoning_effort=asked.reasoning_effort,
        template_variables=asked.chat_template_kwargs or {},
        other_fields=tuple(sorted(others)),
        prompt_tokens=usage.prompt_tokens,
        reply_tokens=usage.completion_tokens,
        tokens=tuple(choice.token_ids or [bytes(token.bytes or ()) for token in listed or ()]),
        sent=sent,
        request_redacted=request_redacted,
    )
