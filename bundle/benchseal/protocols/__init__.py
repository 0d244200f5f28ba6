"""Every protocol that was ever released. None is removed or changed, so that old bundles verify.

Each module here, but for `shared`, is one family, and lists its versions in `PROTOCOLS`. A protocol's name
begins with its module's. On the trust path.
"""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from benchseal.errors import NeedsUpgrade
from benchseal.format.evidence import Protocol

AnyProtocol = Protocol[Any, Any, Any, Any]


@cache
def families() -> tuple[str, ...]:
    """List the built-in modules. A name from a bundle is only ever looked up in this list."""
    return tuple(sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name != "shared"))


def family_of(protocol: str) -> str:
    """Give the name of the protocol's module, which its view and its pages have too."""
    return protocol.partition("-")[0]


def _versions(family: str) -> tuple[AnyProtocol, ...]:
    return tuple(import_module(f"{__name__}.{family}").PROTOCOLS) if family in families() else ()


def all_protocols() -> list[AnyProtocol]:
    """Load every version of every protocol."""
    return [protocol for family in families() for protocol in _versions(family)]


def protocol_named(name: str) -> AnyProtocol:
    """Load one protocol, or raise `NeedsUpgrade`."""
    for protocol in _versions(family_of(name)):
        if protocol.name == name:
            return protocol
    raise NeedsUpgrade(f"The protocol {name!r} is unknown to this benchseal.")
