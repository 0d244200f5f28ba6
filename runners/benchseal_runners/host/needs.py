"""What a run needs on this machine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    """Something that is not in the cache yet."""

    what: str
    megabytes: int
    disk_megabytes: int
