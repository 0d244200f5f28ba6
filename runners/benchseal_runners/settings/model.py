"""The model under test."""

from typing import Annotated

from benchseal_runners.settings.section import Section, about


class ModelSettings(Section, frozen=True):
    name: Annotated[str | None, about("The model's name, sent to the endpoint as given.")] = None
    base_url: Annotated[str | None, about("An OpenAI-compatible endpoint, usually ending in /v1.")] = None
    api_key_env: Annotated[str | None, about("The environment variable that holds the API key.")] = None
    serve: Annotated[str | None, about("A Hugging Face id or folder to serve while a runner needs it.")] = (
        None
    )

    @property
    def configured(self) -> bool:
        return bool(self.name or self.base_url or self.serve)


QUICK: dict[str, object] = {"serve": "HuggingFaceTB/SmolLM2-135M-Instruct"}
"""Used only when the user names no model of their own."""
