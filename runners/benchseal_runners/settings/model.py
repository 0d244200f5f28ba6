"""The model under test."""

from typing import Annotated, Any, Literal

import msgspec

from benchseal.protocols.shared.model import REQUEST_SECONDS
from benchseal_runners.settings.section import Section, about

Dollars = Annotated[float, msgspec.Meta(ge=0, le=10**9)]

Temperature = Annotated[float, about("Sent with each request to the model.", ge=0, le=10)]
SamplingSeed = Annotated[
    int,
    about("Sets the requests' `seed` above temperature 0. A sweep adds 1 for each repeat.", ge=0, lt=2**31),
]


class PriceSettings(Section, frozen=True):
    input: Annotated[Dollars | None, about("Dollars for a million input tokens.")] = None
    cached_input: Annotated[
        Dollars | None, about("Dollars for a million cached input tokens. By default the price of input.")
    ] = None
    cache_write: Annotated[
        Dollars | None,
        about("Dollars for a million input tokens written to the cache. By default 1.25 times `input`."),
    ] = None
    output: Annotated[Dollars | None, about("Dollars for a million output tokens.")] = None


class ModelSettings(Section, frozen=True):
    may_change = (
        *("name", "serve", "revision", "command", "files", "extra_body", "prices", "request_seconds"),
        *(
            "api_key_env",
            "after",
            "stream",
            "concurrency",
            "spending_cap",
            "startup_seconds",
            "retries",
            "retry_seconds",
        ),
    )

    name: Annotated[str | None, about("The model's name, sent to the endpoint as given.")] = None
    base_url: Annotated[str | None, about("An OpenAI-compatible endpoint, usually ending in /v1.")] = None
    api_key_env: Annotated[str | None, about("The environment variable that holds the API key.")] = None
    serve: Annotated[str | None, about("A Hugging Face id or folder to serve while a runner needs it.")] = (
        None
    )
    revision: Annotated[str | None, about("The commit, branch or tag of the id in `serve`.")] = None
    dtype: Annotated[
        Literal["auto", "float32", "bfloat16", "float16"],
        about("The dtype in which `serve` runs the model. `auto` takes it from the model's files."),
    ] = "auto"
    command: Annotated[
        str | None,
        about("A shell command that serves the model in the foreground, at `base_url` or on `{port}`."),
    ] = None
    before: Annotated[str | None, about("A shell command to run before the model is used.")] = None
    after: Annotated[
        str | None, about("A shell command to run afterwards, on failure and Ctrl-C as well.")
    ] = None
    files: Annotated[tuple[str, ...], about("The model's files or folders, whose hashes are recorded.")] = ()
    quantisation: Annotated[str | None, about("The quantisation, for the record, such as Q4_K_M.")] = None
    hardware: Annotated[
        dict[str, str | int | float | bool],
        about("Hardware settings, for the record, such as a power limit or the number of GPU layers."),
    ] = msgspec.field(default_factory=dict)
    extra_body: Annotated[
        dict[str, Any], about("Further fields for every request, such as `top_k` or `chat_template_kwargs`.")
    ] = msgspec.field(default_factory=dict)
    stream: Annotated[
        bool, about("Whether to stream replies, so that no proxy cuts a long one as a silent request.")
    ] = True
    concurrency: Annotated[
        int, about("Tasks to put to the model at once. Above 1, times are not comparable.", ge=1, le=64)
    ] = 1
    prices: PriceSettings = PriceSettings()
    spending_cap: Annotated[
        Dollars | Literal["none"] | None,
        about('Dollars for the whole run. A remote endpoint needs a number, or the word "none".'),
    ] = None
    startup_seconds: Annotated[
        int, about("How long the model may take to load, and `before` or `after` to run.", ge=1, le=86400)
    ] = 900
    request_seconds: Annotated[
        int, about("How long a request may take, where a runner sets no limit of its own.", ge=1, le=86400)
    ] = REQUEST_SECONDS
    retries: Annotated[int, about("How often to retry after a transient error.", ge=0, le=100)] = 5
    retry_seconds: Annotated[
        float, about("The pause before the first retry. It doubles each time, up to a minute.", ge=0, le=60)
    ] = 2
    test_double: Annotated[
        bool, about("Declares that the endpoint is no real model, which makes the claim `smoke`.")
    ] = False

    @property
    def configured(self) -> bool:
        return bool(self.name or self.base_url or self.serve or self.command)


QUICK: dict[str, object] = {"serve": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "float32"}
"""Used only when the user names no model of their own."""
