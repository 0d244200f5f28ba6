"""Start or reach the model under test, give a ready endpoint, and clean up afterwards."""

import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from typing import Literal

from msgspec import UNSET

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.format.files import file_sha256
from benchseal.format.run_folder import RunnerName
from benchseal.protocols.shared.model import Abandoned, ModelIdentity, Prices, Served, exchanges_in
from benchseal.protocols.shared.model_use import dollars
from benchseal.sealing.redaction import Redactor
from benchseal_runners.api import Check, Download, StageContext
from benchseal_runners.model.address import Address, free_address, parse_address
from benchseal_runners.model.answerers import Answerers
from benchseal_runners.model.context import NeededContext, stated_context
from benchseal_runners.model.endpoint import Endpoint
from benchseal_runners.model.extra_body import check_extra_body
from benchseal_runners.model.processes import Server, before_and_after, serving
from benchseal_runners.model.sampling import sampling
from benchseal_runners.model.spending import Ledger
from benchseal_runners.model.traffic import Traffic
from benchseal_runners.model.transcript import recover
from benchseal_runners.model.tries import broke_despite_probe
from benchseal_runners.model.warm_up import warm_up
from benchseal_runners.model.weights import Weights, listed_files
from benchseal_runners.model.wire import LOOK_SECONDS, NoResponse, Response, Wire, connect
from benchseal_runners.settings.model import ModelSettings, PriceSettings

PORT = "{port}"

_LINES_TO_ADD = """Add these lines to benchseal.toml, with your own model and server:
  [model]
  name = "my-model"
  base_url = "http://127.0.0.1:8080/v1"
or have benchseal serve one:
  [model]
  serve = "Qwen/Qwen2.5-Coder-1.5B-Instruct\""""


def _millionths(amount: float) -> int:
    return round(Decimal(str(amount)) * 10**6)


class Model:
    """The model under test, as the settings describe it. Making one has no effects."""

    def __init__(self, settings: ModelSettings, sent: Collection[str] = ()) -> None:
        """`sent` names the fields that the runner puts into its requests."""
        self.settings = settings
        self._sent = sent
        self._weights = Weights(settings.serve, settings.revision) if settings.serve else None

    @property
    def name(self) -> str:
        return self.settings.name or (self._weights.name if self._weights else "")

    def left_out(self) -> CannotProceed | None:
        return None if self.settings.configured else CannotProceed("No model is configured.", _LINES_TO_ADD)

    def checks(self) -> Iterable[Check]:
        return (Check("model", self._diagnose),)

    def diagnose_context(self, needed: NeededContext) -> str:
        """Check the context of a running server, or of weights that are on this machine. Starts nothing."""
        later = f"{needed.context_tokens:,} tokens are needed; checked once the model has answered"
        try:
            context = self._context_now()
        except CannotProceed:
            return later  # The check of the model itself reports this.
        needed.require(context, served=bool(self._weights))
        return later if context is None else f"{context:,} tokens, and {needed.context_tokens:,} are needed"

    def _context_now(self) -> int | None:
        address = self._address()
        if self._weights:
            return (
                self._weights.context_tokens() if (self._weights.folder / "config.json").is_file() else None
            )
        if address is None or self.settings.command or self.settings.before:
            return None
        with connect(address, self._key()) as wire:
            return stated_context(wire, self.name)

    def downloads(self) -> Iterable[Download]:
        return self._weights.downloads() if self._weights else ()

    def prepare(self) -> None:
        if self._weights:
            self._weights.prepare()

    def identity(self) -> ModelIdentity:
        """Describe the model for the plan, and hash all its files. It is called after `prepare`."""
        settings, address = self.settings, self._address()
        files = self._weights.hashes() if self._weights else {}
        for name, path in listed_files(settings.files).items():
            say(f"Hashing {name}")
            files[name] = file_sha256(path)
        origin: Literal["served", "command", "local", "remote"]
        if settings.serve or settings.command:
            origin = "served" if settings.serve else "command"
        else:
            origin = "local" if address and address.local else "remote"
        command = settings.command
        if command and address:
            command = re.sub(rf"(?<![\w.]){address.port}(?![\w.])", PORT, command)
        dtype = None if settings.dtype == "auto" else settings.dtype
        commit = self._weights.commit if self._weights else None
        return ModelIdentity(
            name=self.name,
            origin=origin,
            test_double=settings.test_double,
            service=address.service if address else None,
            command=command,
            files=files,
            quantisation=", ".join(filter(None, (settings.quantisation, dtype))) or None,
            hardware={name: str(value) for name, value in sorted(settings.hardware.items())},
            prices=self._prices(),
            extra_body=dict(settings.extra_body) or UNSET,
            served=Served(settings.serve, commit, settings.dtype) if settings.serve and commit else UNSET,
        )

    def conditions(self) -> dict[str, str]:
        address, cap = self._address(), self._cap()
        port = {"port": str(address.port)} if address else {}
        return {**port, "spending_cap": "none" if cap is None else dollars(cap)}

    @contextmanager
    def open(
        self,
        ctx: StageContext,
        runner: RunnerName,
        needed: NeededContext | None = None,
        limit_setting: str = "model.request_seconds",
    ) -> Iterator[Endpoint]:
        """Start the server if needed, warm it up, and give its endpoint.

        `needed` is the context that the runner counts on, and `limit_setting` what limits a reply's time.
        """
        settings, address, key, prices = self.settings, self._address(), self._key(), self._prices()
        if needed and self._weights:
            needed.require(self._weights.context_tokens(), served=True)
        abandoned = [note.result for note in ctx.notes if isinstance(note.result, Abandoned)]
        spool = ctx.work / f"{runner}.calls"
        recover(spool, ctx.note)
        with ExitStack() as stack:
            stack.enter_context(before_and_after(settings, ctx.note))
            address = address or free_address()
            server = self._start(address, stack)
            if address.local:
                stack.enter_context(sampling(address.port, server, ctx.note))
            endpoint = Endpoint(
                settings=settings,
                name=self.name,
                wire=stack.enter_context(connect(address, key)),
                ledger=Ledger(ctx.work, prices, self._cap()) if prices else None,
                spool=spool,
                note=ctx.note,
                redactor=Redactor(),
                require_server=server.require_running if server else lambda: None,
                traffic=Traffic(settings.concurrency),
                answerers=Answerers(exchanges_in(ctx.finished)),
                breaks=Counter(note.unit for note in abandoned if broke_despite_probe(note.exchanges)),
                limit_setting=limit_setting,
            )
            warm_up(endpoint, needed, self._weights)
            yield endpoint
            endpoint.stop_after_truncation()

    def _start(self, address: Address, stack: ExitStack) -> Server | None:
        if self._weights:
            return stack.enter_context(self._weights.served(self.name, address.port, self.settings.dtype))
        if not self.settings.command:
            return None
        if address.local and address.in_use():
            raise CannotProceed(
                f"Port {address.port} is in use, so another server would answer for model.command.",
                f"Stop it, or write {PORT} in the command and leave out model.base_url.",
            )
        command = self.settings.command.replace(PORT, str(address.port))
        return stack.enter_context(serving(["/bin/sh", "-c", command]))

    def _address(self) -> Address | None:
        """None for a free port on loopback. Nothing is contacted under settings that do not pass here."""
        settings = self.settings
        if error := self.left_out():
            raise error
        check_extra_body(settings.extra_body, self._sent)
        if settings.serve and (settings.command or settings.base_url):
            raise CannotProceed(
                "model.serve starts a server of its own, so it excludes model.command and model.base_url.",
                "Keep one of them.",
            )
        if settings.dtype != "auto" and not settings.serve:
            raise CannotProceed(
                "model.dtype applies only to model.serve, not to your own server.",
                "Remove it, set the dtype on your own server, and declare that in model.quantisation.",
            )
        if not self.name:
            raise CannotProceed("model.name is not set.", "Set it to the name that the endpoint knows.")
        if not (settings.base_url or settings.serve or PORT in (settings.command or "")):
            other = (
                f"write {PORT} in model.command"
                if settings.command
                else "set model.serve to a Hugging Face id"
            )
            raise CannotProceed(
                "model.base_url is not set.",
                f"Set it to your server's address, such as http://127.0.0.1:8080/v1, or {other}.",
            )
        if self._cap() is not None and self._prices() is None:
            raise CannotProceed(
                "model.spending_cap cannot be enforced without prices.",
                "Set model.prices.input and model.prices.output, in dollars for a million tokens.",
            )
        address = parse_address(settings.base_url) if settings.base_url else None
        if address and address.service and settings.api_key_env and address.url.startswith("http://"):
            raise CannotProceed(
                f"model.base_url would send your key to {address.service} unencrypted.", "Write https://."
            )
        if address and not address.local and settings.spending_cap is None:
            raise CannotProceed(
                "The endpoint is not on this machine, and no spending cap is set.",
                'Set model.spending_cap in dollars, with model.prices; or say model.spending_cap = "none".',
            )
        return address

    def _cap(self) -> int | None:
        cap = self.settings.spending_cap
        return None if cap is None or cap == "none" else _millionths(cap)

    def _prices(self) -> Prices | None:
        prices = self.settings.prices
        if prices.input is not None and prices.output is not None:
            cached = prices.input if prices.cached_input is None else prices.cached_input
            written = UNSET if prices.cache_write is None else _millionths(prices.cache_write)
            return Prices(_millionths(prices.input), _millionths(cached), _millionths(prices.output), written)
        if prices != PriceSettings():
            raise CannotProceed(
                "model.prices needs both input and output.", "Give each in dollars for a million tokens."
            )
        return None

    def _key(self) -> str:
        """No message holds the key, nor a key that was pasted in place of the variable's name."""
        if not (variable := self.settings.api_key_env):
            return ""
        if not (key := os.environ.get(variable, "").strip()):
            if not re.fullmatch("[A-Z_][A-Z0-9_]*", variable):
                raise CannotProceed(
                    "model.api_key_env names no environment variable that is set.",
                    "It takes the name of a variable, such as OPENAI_API_KEY, and never the key itself.",
                )
            raise CannotProceed(
                f"The variable {variable} is not set.", f"Run: export {variable}=<your API key>"
            )
        if not (key.isascii() and key.isprintable()):
            raise CannotProceed(f"The key in {variable} holds a character that no key has.", "Copy it again.")
        return key

    def _diagnose(self) -> str:
        address, key = self._address(), self._key()
        self._prices()
        listed_files(self.settings.files)
        if self._weights:
            return self._weights.check()
        if address is None or self.settings.command or self.settings.before:
            return f"{self.name}, once model.{'command' if self.settings.command else 'before'} has run"
        with connect(address, key) as wire:
            response = wire.request(address.route("/models"), LOOK_SECONDS)
            unauthorised = _is_unauthorised(response) and _is_unauthorised(self._empty_chat(wire))
        if isinstance(response, NoResponse):
            raise CannotProceed(
                f"The endpoint does not answer: {response.text}",
                f"Start the server at {address.url}, or correct model.base_url.",
            )
        if unauthorised:
            raise CannotProceed(
                f"The endpoint refuses {'the key' if key else 'requests without a key'} (HTTP 401).",
                "Put a valid key into an environment variable, and name that in model.api_key_env.",
            )
        return f"{self.name} at {address.url}"

    def _empty_chat(self, wire: Wire) -> Response | NoResponse:
        """Try the key on the chat route, since some gateways allow no other. No messages cost nothing."""
        body = json.dumps({"model": self.name, "messages": [], "max_tokens": 1}).encode()
        return wire.request(wire.address.route("/chat/completions"), LOOK_SECONDS, body)


def _is_unauthorised(response: Response | NoResponse) -> bool:
    return isinstance(response, Response) and response.status == 401
