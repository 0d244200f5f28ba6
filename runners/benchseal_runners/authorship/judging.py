"""Judge one reply: consistent with the weights, contradicted by them, or inconclusive."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial

from benchseal.format.authorship import AuthorshipVerdict
from benchseal_runners.authorship.margins import GREEDY, Limits, Step
from benchseal_runners.authorship.penalties import USUAL_PENALTIES, AnyPenalty, Penalty
from benchseal_runners.authorship.replies import SealedReply
from benchseal_runners.authorship.scorer import Scorer
from benchseal_runners.authorship.splitting import Score, Split, best_split
from benchseal_runners.authorship.vocabulary import Placed, Text
from benchseal_runners.model.prefill import left_to_write
from benchseal_runners.model.sealed import first_mark

_TIME_ZONES = (0, -12, 14)
"""Hours from UTC. Between them they give every date that a server's clock can have shown."""
_THINKING_TAGS = re.compile(r"</think>|<\|channel\|?>|\[/THINK\]")


@dataclass(frozen=True)
class Judgement:
    verdict: AuthorshipVerdict
    detail: str
    margins: Sequence[float] = ()
    """Those of the tokens that were scored."""


@dataclass(frozen=True)
class _Prompt:
    text: str
    tokens: tuple[int, ...]


def judge(model: Scorer, reply: SealedReply, limits: Limits, doubt: str | None = None) -> Judgement:
    """Score a reply under the weights.

    `doubt` is a reason why an honest server may have had other logits. With one, or with any that the reply
    itself gives, a reply that does not fit is inconclusive, and never contradicted.
    """
    if reply.sampler is None:
        return Judgement("inconclusive", "the request set no temperature, so the server may have sampled")
    if not reply.sampler.is_narrow:
        return Judgement(
            "inconclusive", "it was sampled, and no top_p or min_p on record rules out enough tokens"
        )
    prompts = list(dict.fromkeys(_prompts(model, reply)))
    if not prompts:
        return Judgement("inconclusive", "the weights' chat template refuses the request's messages")
    counted = [prompt for prompt in prompts if len(prompt.tokens) == reply.prompt_tokens]
    found = []
    for prompt in counted or prompts[:1]:
        found.append(_judge_after(model, prompt, reply, limits, doubt))
        if found[-1].verdict == "consistent":
            return found[-1]
    return next((item for item in found if item.verdict == "inconclusive"), found[0])


def _prompts(model: Scorer, reply: SealedReply) -> Iterator[_Prompt]:
    """Yield each way in which a server may have applied the weights' own template, the likeliest first."""
    efforts: list[dict[str, object]] = [{}]
    if reply.reasoning_effort:
        efforts.append({"reasoning_effort": reply.reasoning_effort})
    efforts += [{"enable_thinking": False}, {"enable_thinking": True}]
    sent = datetime.fromtimestamp(reply.sent / 1000, UTC)
    texts = (
        model.render(reply.messages, {**effort, **reply.template_variables}, sent + timedelta(hours=hours))
        for effort in efforts
        for hours in _TIME_ZONES
    )
    for text in dict.fromkeys(filter(None, texts)):
        text += left_to_write(text, reply.prefill)
        tokens = tuple(model.encode(text))
        yield _Prompt(text, tokens)
        if model.start_token is not None and model.start_token != tokens[0]:
            yield _Prompt(text, (model.start_token, *tokens))


def _written(prompt: _Prompt, reply: SealedReply) -> str:
    """Return the reply as the model wrote it, with its thinking put back."""
    closing = "</think>" if reply.answer or reply.ended else ""
    thinking = f"<think>{reply.thinking}{closing}" if reply.thinking else ""
    return left_to_write(prompt.text, thinking + reply.answer)


def _first_split(model: Scorer, text: Text, written: str, reply: SealedReply) -> list[Placed] | None:
    """Return the server's tokens if they spell the reply, and otherwise the tokenizer's."""
    recorded: list[int] = []
    for token in reply.tokens:
        if isinstance(token, int):
            recorded.append(token)
        elif token in model.vocabulary.ids:
            recorded.append(model.vocabulary.ids[token])
        else:
            # llama.cpp joins the tokens of one character, and gives the end token no bytes.
            recorded += model.encode(token.decode(errors="replace"))
    return text.spelled_by(recorded) or text.spelled_by(model.encode(written))


def _judge_after(
    model: Scorer, prompt: _Prompt, reply: SealedReply, limits: Limits, doubt: str | None
) -> Judgement:
    written = _written(prompt, reply)
    if not reply.ended:
        # The limit can fall within a character.
        written = written.rstrip("\ufffd")
    text = Text(model.vocabulary, written, ended=reply.ended)
    first = _first_split(model, text, written, reply)
    if first is None:
        return Judgement("inconclusive", "the weights' tokenizer cannot spell the reply")
    if not first:
        return Judgement("inconclusive", "the reply is empty")
    if model.context_tokens and len(prompt.tokens) + len(first) > model.context_tokens + 1:
        return Judgement("inconclusive", f"it is longer than the model's {model.context_tokens:,} tokens")

    @cache
    def unpenalised(tokens: tuple[int, ...], start: int) -> list[Step]:
        steps = model.steps([*prompt.tokens, *tokens], len(prompt.tokens) + start)
        return [replace(step, sampler=reply.sampler or GREEDY) for step in steps]

    def score(penalty: Penalty | None, tokens: Sequence[int], start: int) -> list[Step]:
        steps = unpenalised(tuple(tokens), start)
        return list(penalty.applied(prompt.tokens, tokens[:start], steps)) if penalty else steps

    def under(penalty: Penalty | None) -> tuple[Split, Judgement]:
        split = best_split(partial(score, penalty), text, first, limits.contradicted)
        return split, _by_margins(text, split, limits)

    for penalty in reply.penalties or [None]:
        split, found = under(penalty)
        if found.verdict == "consistent":
            return found
    if reply.penalties:
        # No record shows how far back the server looked, so only a misfit under every penalty counts.
        split, at_best = under(AnyPenalty())
        if at_best.verdict == "contradicted":
            found = at_best
        else:
            doubt = doubt or "the server may have applied the penalty on record in a way of its own"
    doubt = doubt or next(_doubts(model, prompt, reply, text, split, limits), None)
    if doubt is None and not reply.penalties:
        doubt = _unrecorded_penalty(partial(score, None), prompt, first, split, limits)
    return replace(found, verdict="inconclusive", detail=f"{doubt}; {found.detail}") if doubt else found


def _unrecorded_penalty(
    score: Score, prompt: _Prompt, first: list[Placed], split: Split, limits: Limits
) -> str | None:
    """Name a usual penalty under which the whole reply fits. One edited token seldom leaves such a one."""
    scored = len(split.steps)
    splits = [split.steps]
    if first[:scored] != split.path[:scored]:
        # The search knew of no penalty, so under one it may have left the true split.
        splits.append(score([placed.token for placed in first[:scored]], 0))
    for steps in splits:
        for penalty in USUAL_PENALTIES:
            if limits.fit([step.margin for step in penalty.applied(prompt.tokens, (), steps)]):
                return f"the reply fits {penalty}, which the server may have applied"
    return None


def _by_margins(text: Text, split: Split, limits: Limits) -> Judgement:
    margins = [step.margin for step in split.steps]
    if limits.fit(margins):
        return Judgement("consistent", f"the largest margin is {max(margins):.2f}", margins)
    if max(margins) <= limits.consistent:
        others = sum(margin > 0 for margin in margins)
        detail = f"{others} of {len(margins):,} tokens narrowly miss the model's choice, too many to confirm"
        return Judgement("inconclusive", detail, margins)
    at = _misfit(split, limits)
    placed, step = split.path[at], split.steps[at]
    preferred = (text.vocabulary.readings(step.top) or (b"",))[0].replace(b"\xff", b"<end>")
    rival = repr(preferred.decode(errors="replace"))
    if step.sampler == GREEDY:
        misfit = f"the model prefers {rival} by {step.margin:.1f} logits"
    else:
        misfit = f"the model prefers {rival}, and the sampler's reach ends {step.margin:.1f} logits short"
    detail = (
        f"token {at + 1} is {text.shown(placed.start, placed.end)!r}, after "
        f"{text.shown(max(0, placed.start - 30), placed.start)!r}, where {misfit}"
    )
    if step.margin > limits.contradicted:
        return Judgement("contradicted", detail, margins)
    return Judgement("inconclusive", f"{detail}: too much to confirm, too little to contradict", margins)


def _misfit(split: Split, limits: Limits) -> int:
    """Return the place of the first token that contradicts the reply, or else that of the worst."""
    margins = [min(step.margin, limits.contradicted + 1e-6) for step in split.steps]
    return margins.index(max(margins))


def _doubts(
    model: Scorer, prompt: _Prompt, reply: SealedReply, text: Text, split: Split, limits: Limits
) -> Iterator[str]:
    """Yield each honest cause that this reply's misfit may have."""
    if reply.other_fields:
        yield f"the request or the server sets {', '.join(reply.other_fields)}, which can change the tokens"
    if reply.request_redacted:
        yield "the request was redacted"
    misfit = split.path[_misfit(split, limits)].end
    whole = text.shown(0, len(text.data))
    # A change can show a token early, where the space before it was part of the changed word.
    reached = len(text.shown(0, misfit)) + 1
    mark = first_mark(whole)
    if mark is not None and mark <= reached:
        yield "the reply may have been redacted"
    if "\ufffd" in whole[: reached + 1]:
        yield "the reply held bytes that are no text, which the server replaced"
    thinks = bool(_THINKING_TAGS.search(model.template)) or b"</think>" in model.vocabulary.ids
    if reply.thinking and "</think>" not in model.template:
        yield "the server took the thinking out of the reply, and the chat template does not show its tags"
    # Counts excuse a misfit only if they come from this tokenizer, which a script's made-up ones do not.
    unseen = (reply.reply_tokens or 0) - len(split.path)
    counts_agree = bool(reply.reply_tokens) and abs(unseen) <= 2 + len(split.path) // 50
    if thinks and unseen > 0 and not counts_agree:
        yield f"the server counted {unseen:,} tokens that it did not send, which may have been thinking"
    if reply.prompt_tokens not in (None, len(prompt.tokens)) and (counts_agree or reply.thinking):
        yield (
            f"the server used another chat template or cut the prompt: it counted {reply.prompt_tokens:,} "
            f"tokens, and the weights' template gives {len(prompt.tokens):,}"
        )
    if split.unsettled:
        yield "the reply can be split into tokens in too many ways"
