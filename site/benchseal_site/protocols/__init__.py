"""Each protocol's pages, in a module named as its own. One without a module gets `generic`."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from statistics import fmean
from typing import Any

from benchseal.analysis.view import Score
from benchseal.protocols import family_of
from benchseal_site.html.markup import Content
from benchseal_site.pages.section import SuiteSection


@dataclass(frozen=True)
class HeadlineScore:
    """The one result by which runs stand side by side."""

    text: str
    value: float


def share(passed: int, total: int) -> HeadlineScore:
    return HeadlineScore(f"{passed:,} / {total:,}", passed / total if total else 0)


def overall(score: Score) -> HeadlineScore:
    """Count a score's passes or, for a number, take its mean."""
    values: Collection[float] = score.values.values()
    if score.is_verdict:
        return share(int(sum(values)), len(values))
    if not values:
        return HeadlineScore("not scored", 0)
    return HeadlineScore(f"{fmean(values):.4g}", -fmean(values) if score.lower_is_better else fmean(values))


@dataclass(frozen=True)
class Pages:
    score: Callable[[Any], HeadlineScore]
    """Of a view."""
    body: Callable[[SuiteSection[Any], Any], Content]
    """Stages the units' pages, and returns the middle of the runner's page."""
    task_address: Callable[[str, str], str] | None = None
    """From the address of the runner's page and a task, where that is not the page of its unit."""
    row_address: Callable[[str, str], str] = lambda page, _: page
    """The same for a task whose unit got no page."""


def pages_of(protocol: str) -> Pages:
    """Load a protocol's pages."""
    own = f"{__name__}.{family_of(protocol)}"
    pages: Pages = import_module(own if find_spec(own) else f"{__name__}.generic").PAGES
    return pages
