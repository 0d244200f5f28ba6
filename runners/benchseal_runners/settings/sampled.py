"""The settings that benchseal adds to the table of another package's runner, if that uses a model."""

from functools import cache
from typing import Any, cast

import msgspec
from msgspec.structs import asdict, replace

from benchseal_runners.settings.model import SamplingSeed, Temperature
from benchseal_runners.settings.section import Section

_ADDED = {"temperature": Temperature, "sampling_seed": SamplingSeed}


def added_settings(own: type[Section]) -> list[str]:
    return [name for name in _ADDED if name not in own.__struct_fields__]


@cache
def with_sampling(own: type[Section]) -> type[Section]:
    """Extend a runner's table."""

    def for_repeat(table: Any, repeat: int) -> Any:
        # Even at temperature 0, since the runner may give a request its own.
        if "sampling_seed" not in added_settings(own):
            return table
        return replace(table, sampling_seed=table.sampling_seed + repeat - 1)

    # Dask pickles all settings, and this class has no name by which it could be imported.
    methods = {"for_repeat": for_repeat, "__reduce__": lambda table: (_rebuilt, (own, asdict(table)))}
    fields = [(name, _ADDED[name], 0) for name in added_settings(own)]
    table = msgspec.defstruct(own.__name__, fields, bases=(own,), namespace=methods, frozen=True)
    return cast("type[Section]", table)


def _rebuilt(own: type[Section], values: dict[str, Any]) -> Section:
    return with_sampling(own)(**values)
