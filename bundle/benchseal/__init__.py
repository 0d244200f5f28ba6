"""What evidence is, and how it is checked."""

from importlib import import_module
from typing import TYPE_CHECKING

from benchseal.errors import BadEvidence, BenchsealError, CannotProceed

if TYPE_CHECKING:
    from benchseal.format.records import Problem
    from benchseal.report import Report, verify
    from benchseal.sealing.sealer import Sealed, seal

__all__ = ["BadEvidence", "BenchsealError", "CannotProceed", "Problem", "Report", "Sealed", "seal", "verify"]

# Loaded on first use, since the command line imports this package even for `--help`.
_HOMES = {
    "Problem": "format.records",
    "Report": "report",
    "verify": "report",
    "Sealed": "sealing.sealer",
    "seal": "sealing.sealer",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
