"""What is particular to each protocol's pages. Every runner's page shares the frame in `runner_page`."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from benchseal.protocols import MODULES
from benchseal_site.markup import Content
from benchseal_site.section import Section


@dataclass(frozen=True)
class Score:
    """The one result by which runs stand side by side."""

    text: str
    value: float


def share(passed: int, total: int) -> Score:
    return Score(f"{passed:,} / {total:,}", passed / total if total else 0)


@dataclass(frozen=True)
class Pages:
    score: Callable[[Any], Score]
    """Of a summary."""
    body: Callable[[Section[Any], Any], Content]
    """Stages the units' pages, and returns the middle of the runner's page."""


def pages_of(protocol: str) -> Pages:
    pages: Pages = import_module(f"{__name__}.{MODULES[protocol]}").PAGES
    return pages
