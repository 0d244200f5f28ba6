"""Requests to a model and its replies, as they crossed the wire."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from benchseal.analysis.transcripts import ChatMessage, reply_messages, request_messages
from benchseal.format.run_folder import Entry
from benchseal.format.text import counted
from benchseal.protocols.shared.model import TRANSCRIPT, Bodies, Exchange, ModelIdentity, exchanges_in
from benchseal.protocols.shared.model_use import ModelUse, dollars
from benchseal.protocols.shared.replies import read_transcript
from benchseal_site.html.excerpts import HELD_CHARACTERS, Whole, excerpt
from benchseal_site.html.markup import Content, aside, chip, clip, folded, link, muted, notice, tag
from benchseal_site.html.tables import duration
from benchseal_site.pages.section import DECLARED, SuiteSection

MAX_REQUESTS = 12
MAX_EARLIER = 12
SHORTEST_REPEAT = 1_000
"""In characters. A shorter text is easier to read again than to look up."""

_FENCE = re.compile(r"(?m)^```.*\n?")


class Chat:
    """Shows messages, and a link in place of a long text that the page has shown already."""

    def __init__(self, whole: Whole) -> None:
        """`whole` gives a file to a text that is too long for the page."""
        self._whole = whole
        self._seen: set[ChatMessage] = set()
        """Each request repeats the chat so far, but the page shows a message once."""
        self._repeatable: dict[str, Content] = {}
        """Long texts that the page has shown, each with the words that stand for it in a later request."""

    def remember(self, text: str, *called: Content) -> None:
        """Take a text as shown. Where a later request repeats it exactly, the page has `called` instead."""
        if len(text) >= SHORTEST_REPEAT:
            self._repeatable.setdefault(text, called)

    def gave(self, code: str) -> bool:
        """Say whether a reply that is shown so far has exactly this text as a code block."""
        replies = (message.text for message in self._seen if message.role == "assistant")
        return any(code in _FENCE.split(reply)[1::2] for reply in replies if len(reply) <= HELD_CHARACTERS)

    def message(self, message: ChatMessage, *, is_reply: bool = False) -> Content:
        self._seen.add(message)
        role, text = message.role, message.text
        repeats = [] if is_reply else [one for one in self._repeatable if one in text]
        shown = list(self._without_repeats(text, sorted(repeats, key=len, reverse=True)[:MAX_EARLIER]))
        anchor = None
        if len(text) >= SHORTEST_REPEAT and text not in self._repeatable:
            anchor = f"message-{len(self._repeatable)}"
            self.remember(text, link(f"#{anchor}", f"the {clip(role, 40)}'s message above"))
        return tag("div", clip(role, 40), class_="bs-role", id=anchor), shown

    def _without_repeats(self, text: str, candidates: Sequence[str]) -> Iterator[Content]:
        """Show a text, with a link in place of the first repeat of each candidate."""
        for index, repeat in enumerate(candidates):
            before, found, after = text.partition(repeat)
            if found:
                others = candidates[index + 1 :]
                if before.strip():
                    yield from self._without_repeats(before, others)
                yield aside(f"Here it repeats {len(found):,} characters: ", self._repeatable[repeat], ".")
                if after.strip():
                    yield from self._without_repeats(after, others)
                return
        yield excerpt(text, self._whole)


class Conversation(Chat):
    """A unit's requests and replies."""

    def __init__(self, section: SuiteSection[Any], entry: Entry[Any]) -> None:
        fetched = section.fetch(entry, TRANSCRIPT)
        transcript, self._address = fetched or (b"", "")
        super().__init__(section.raw.text)
        self.available = fetched is not None
        self._texts = read_transcript(transcript, list(exchanges_in(entry.result)))
        self._absent = None if self.available else section.attachment(entry, TRANSCRIPT)

    def show(self, exchanges: Sequence[Exchange], start: int = 0) -> Content:
        """`start` is the number of the unit's exchanges that came before these."""
        more = len(exchanges) - MAX_REQUESTS
        return (
            self._absent,
            [self._exchange(index, one) for index, one in enumerate(exchanges[:MAX_REQUESTS], start)],
            self._rest(counted(more, "more request")) if more > 0 else None,
        )

    def _rest(self, what: str) -> Content:
        return aside(
            f"Not shown: {what}. ", link(self._address, "Open the transcript") if self.available else None
        )

    def _exchange(self, index: int, exchange: Exchange) -> Content:
        usage = exchange.usage
        tokens = f", {usage.input_tokens:,} tokens in, {usage.output_tokens:,} out" if usage else ""
        title = (
            tag("strong", f"Request {index + 1}"),
            muted(f" {clip(exchange.purpose, 40)}, {duration(exchange.duration_ms)}{tokens} "),
            chip(exchange.outcome, "warn") if exchange.outcome not in ("reply", "cut-off") else None,
            chip("cut off", "warn") if exchange.cut_off else None,
        )
        if not self.available:
            return tag("p", title)
        return folded(title, tag("div", self._bodies(self._texts[index]), class_="bs-chat"), open_=True)

    def _bodies(self, bodies: Bodies | None) -> Content:
        if bodies is None:
            transcript = link(self._address, "The transcript")
            return notice("warn", "Not shown.", transcript, " lacks the texts whose hashes the record gives.")
        *earlier, last = request_messages(bodies)
        new = [message for message in earlier if message not in self._seen]
        shown = [self.message(message) for message in new[:MAX_EARLIER]]
        repeated, more = len(earlier) - len(new), len(new) - MAX_EARLIER
        return (
            folded(
                counted(len(earlier), "earlier message"),
                aside(f"Already shown above: {repeated:,} of them.") if repeated else None,
                shown,
                self._rest(counted(more, "more message")) if more > 0 else None,
            )
            if earlier
            else None,
            self.message(last),
            [self.message(message, is_reply=True) for message in reply_messages(bodies)],
        )


def model_facts(model: ModelIdentity, use: ModelUse, total: ModelUse) -> list[tuple[str, Content]]:
    """`use` is that of the scored tasks, and `total` that of the whole run."""
    cost = "" if total.cost_microusd is None else f", {dollars(total.cost_microusd)}"
    hardware = ", ".join(f"{name}: {value}" for name, value in model.hardware.items())
    uncounted = f"; {use.uncounted:,} requests came with no count" if use.uncounted else ""
    return [
        ("Model", (f"{model} ", DECLARED)),
        ("Its hardware", hardware or None),
        ("Requests", f"{use.requests:,}, of which {use.cut_offs:,} were cut off at the output limit"),
        ("Tokens", f"{use.input_tokens:,} in, {use.output_tokens:,} out{uncounted}"),
        ("Cost", None if use.cost_microusd is None else dollars(use.cost_microusd)),
        ("With warm-ups, probes and unscored tasks", f"{counted(total.requests, 'request')}{cost}"),
    ]
