"""Every protocol that was ever released. None is removed or changed, so that old bundles verify."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from benchseal.errors import CannotProceed
from benchseal.evidence import Protocol

AnyProtocol = Protocol[Any, Any, Any, Any]

MODULES = {
    "selfcheck-v1": "selfcheck",
    "polyglot-v1": "polyglot",
    "polyglot-v2": "polyglot",
    "mnist-real-v1": "mnist",
    "course-v1": "course",
    "ipo-v1": "ipo",
    "ipo-v2": "ipo",
    "anchors-v1": "anchors",
}
"""A module's `PROTOCOL` is its newest version. Its functions read the version from the plan."""


def protocol_named(name: str) -> AnyProtocol:
    if name not in MODULES:
        raise CannotProceed(
            f"The protocol {name!r} is unknown to this benchseal, which has {', '.join(MODULES)}.",
            "A newer benchseal may have it: upgrade, and try again.",
        )
    protocol: AnyProtocol = import_module(f"{__name__}.{MODULES[name]}").PROTOCOL
    return replace(protocol, name=name)
