"""The Polyglot suite."""

from typing import Annotated

from benchseal_runners.settings.section import Section, about


class PolyglotSettings(Section, frozen=True):
    corpus: Annotated[
        str, about("`aider-polyglot` (pinned), `samples`, or a folder or git URL in Exercism's layout.")
    ] = "aider-polyglot"
    languages: Annotated[tuple[str, ...] | None, about("Only these languages.")] = None
    tasks: Annotated[tuple[str, ...] | None, about("Only these tasks, each as `language/name`.")] = None


QUICK: dict[str, object] = {"corpus": "samples", "languages": ["python", "cpp"]}
