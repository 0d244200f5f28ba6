"""The languages that benchseal can test. Each is a module of this package, which exports `LANGUAGE`."""

from importlib import import_module

from benchseal.errors import CannotProceed
from benchseal_runners.exercism.languages.language import Language

NAMES = ("cpp", "go", "java", "javascript", "python", "rust")


def language_named(name: str) -> Language:
    if name not in NAMES:
        raise CannotProceed(
            f"benchseal has no toolchain for the language {name!r}.",
            f"Select among {', '.join(NAMES)} with selfcheck.languages and polyglot.languages.",
        )
    language: Language = import_module(f"{__package__}.{name}").LANGUAGE
    return language
