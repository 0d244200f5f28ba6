"""The weights under llama.cpp. It scores no prompt, so a grammar makes it write the reply."""

import codecs
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from typing import Any, TypeVar

import msgspec

from benchseal.errors import CannotProceed
from benchseal_runners.authorship.margins import Precision, Step
from benchseal_runners.authorship.scorer import BEST_TOKENS, TODAY
from benchseal_runners.authorship.vocabulary import END, Vocabulary
from benchseal_runners.model.responses import complaint
from benchseal_runners.model.wire import Response, Wire

T = TypeVar("T")

SECONDS = 3600
"""For one request. A large model on a CPU reads a long prompt slowly."""
OFFSETS = (5, 20, 40)
"""Usual values of the top logit. The server gives only log-probabilities, which are about that much lower."""


class _Candidate(msgspec.Struct):
    id: int
    logprob: float
    bytes: list[int] = []


class _Position(_Candidate):
    top_logprobs: list[_Candidate] = []


class _Completion(msgspec.Struct):
    completion_probabilities: list[_Position] = []


class _Slot(msgspec.Struct):
    n_ctx: int


class _Props(msgspec.Struct):
    default_generation_settings: _Slot
    chat_template: str
    eos_token: str
    bos_token: str = ""
    build_info: str = ""


class ServedModel:
    def __init__(self, wire: Wire, precision: Precision) -> None:
        self._wire = wire
        props = self._ask("/props", None, _Props)
        if not props.default_generation_settings.n_ctx:
            raise CannotProceed("The server is in router mode.", "Start llama-server with one --model.")
        self.device = f"llama.cpp {props.build_info}".strip()
        self.precision = precision
        # It stops a token before its context is full.
        self.context_tokens: int | None = props.default_generation_settings.n_ctx - 3
        self.template = props.chat_template
        self.start_token = next(iter(self.encode(props.bos_token)), None)
        self._plain_token = self.encode("a")[-1]
        self.vocabulary = self._vocabulary(self.encode(props.eos_token)[-1])

    def _ask(self, path: str, body: Mapping[str, Any] | None, kind: type[T]) -> T:
        content = None if body is None else json.dumps(body).encode()
        response = self._wire.request(
            self._wire.address.server_route(path), SECONDS, content, most_bytes=2**27
        )
        try:
            if isinstance(response, Response) and response.status == 200:
                return msgspec.json.decode(response.text, type=kind)
        except msgspec.DecodeError:
            pass
        raise _Unusable(
            f"The server gave no usable answer at {path}: {complaint(response.text)}",
            "It must be a running llama-server, of build 9222 or later.",
            response.status if isinstance(response, Response) else None,
        )

    def _vocabulary(self, end: int) -> Vocabulary:
        """No route lists the tokens, but the candidates at a position do. Control tokens have no bytes."""
        [position] = self._force([self._plain_token], [self._plain_token], candidates=2**20)
        pieces = [END] * (max(candidate.id for candidate in position.top_logprobs) + 1)
        special = set()
        for candidate in position.top_logprobs:
            pieces[candidate.id] = bytes(candidate.bytes)
            if not candidate.bytes:
                special.add(candidate.id)
                named = self._ask("/detokenize", {"tokens": [candidate.id]}, dict[str, str])
                pieces[candidate.id] = named["content"].encode() or END
        return Vocabulary(pieces, special | {end}, [end])

    def render(
        self, messages: Sequence[Mapping[str, str]], variables: Mapping[str, object], today: datetime
    ) -> str | None:
        body = {"messages": list(messages), "chat_template_kwargs": dict(variables)}
        try:
            prompt = self._ask("/apply-template", body, dict[str, str])["prompt"]
        except _Unusable as error:
            if error.status in (400, 500):
                return None
            raise
        for _, form in TODAY.findall(self.template):
            prompt = prompt.replace(datetime.now().strftime(form), today.strftime(form), 1)
        return prompt

    def encode(self, text: str) -> list[int]:
        body = {
            "content": text.encode(errors="replace").decode(),
            "add_special": False,
            "parse_special": True,
        }
        return self._ask("/tokenize", body, dict[str, list[int]])["tokens"]

    def steps(self, tokens: Sequence[int], start: int) -> list[Step]:
        steps: list[Step] = []
        while (at := start + len(steps)) < len(tokens):
            run = list(takewhile(self._can_force, tokens[at:]))
            positions = self._force(tokens[:at], run) if run else []
            matched = takewhile(lambda pair: pair[0] == pair[1].id, zip(run, positions, strict=False))
            steps += [_step(token, position) for token, position in matched] or [self._look(tokens, at)]
        return steps

    def _can_force(self, token: int) -> bool:
        """A grammar refuses an end token, and the server reports nothing for a part of a character."""
        if token in self.vocabulary.special:
            return False
        try:
            codecs.decode(self.vocabulary.pieces[token])
        except UnicodeDecodeError:
            return False
        return True

    def _look(self, tokens: Sequence[int], at: int) -> Step:
        """Score one token by the best candidates at its place. Any other is no likelier than the last."""
        positions = self._force(tokens[:at], [self._plain_token])
        if not positions:
            raise CannotProceed("The server gave no probabilities.", "Start it without speculative decoding.")
        best = {candidate.id: candidate.logprob for candidate in positions[0].top_logprobs}
        return Step(tokens[at], {tokens[at]: min(best.values()), **best}, OFFSETS)

    def _force(
        self, prompt: Sequence[int], tokens: Sequence[int], candidates: int = BEST_TOKENS
    ) -> list[_Position]:
        """Have the server write these tokens. The probabilities precede the grammar and any penalty."""
        body = {
            "prompt": list(prompt),
            "grammar": "root ::= " + " ".join(f"<[{token}]>" for token in tokens),
            "n_predict": len(tokens),
            "n_probs": candidates,
            "temperature": 0,
            "post_sampling_probs": False,
            "cache_prompt": True,
            "response_fields": ["completion_probabilities"],
        }
        return self._ask("/completion", body, _Completion).completion_probabilities


class _Unusable(CannotProceed):
    def __init__(self, cause: str, next_step: str, status: int | None) -> None:
        super().__init__(cause, next_step)
        self.status = status


def _step(token: int, position: _Position) -> Step:
    best = {candidate.id: candidate.logprob for candidate in position.top_logprobs}
    # A probability too small for a float comes as the lowest float of all.
    return Step(token, best | {token: max(position.logprob, -100.0)}, OFFSETS)
