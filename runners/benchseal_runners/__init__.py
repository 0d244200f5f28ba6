"""How evidence is produced and replayed.

Public are the names below, for a runner in another package, and the rewards in `benchseal_runners.ipo`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchseal_runners.items import LOSS, NUMBER, VERDICT, ItemRunner, Section, Task, about

__all__ = ["LOSS", "NUMBER", "VERDICT", "ItemRunner", "Section", "Task", "about"]


def __getattr__(name: str) -> object:
    # Loaded on first use, since every command imports this package.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.items"), name)
