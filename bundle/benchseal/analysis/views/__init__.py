"""One view for each module of `benchseal.protocols`, under the same name."""

from importlib import import_module

from benchseal.analysis.view import AnyView
from benchseal.protocols import families, family_of
from benchseal.verifier.summaries import RunnerOutcome


def view_type(protocol: str) -> type[AnyView]:
    """Load the view of a protocol that the verifier knows."""
    view: type[AnyView] = import_module(f"{__name__}.{family_of(protocol)}").VIEW
    return view


def view_types() -> list[type[AnyView]]:
    """Load every view."""
    return [view_type(family) for family in families()]


def view_of(outcome: RunnerOutcome) -> AnyView | None:
    """Give a runner's view, or None if it never came to have a plan."""
    if outcome.evidence is None:
        return None
    return view_type(outcome.protocol.name)(outcome.evidence, outcome.summary)
