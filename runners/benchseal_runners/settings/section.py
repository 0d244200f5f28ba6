"""What every table of settings is made of."""

from typing import Any, ClassVar, Self

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of settings.

    Each field has a default and is annotated with `about`, from which the reference is written.
    """

    may_change: ClassVar[tuple[str, ...]] = ()
    """The only fields that may differ on a resume: those that can affect no result, and those whose effect
    the plan holds, such as a path whose content it hashes."""

    def for_repeat(self, repeat: int) -> Self:
        """Give this table for a sweep's repeat, from 1. One that samples gives each repeat its own seed."""
        return self


def about(description: str, **limits: Any) -> msgspec.Meta:
    """Annotate a setting with its description, and with limits such as `ge=1`."""
    return msgspec.Meta(description=description, **limits)
