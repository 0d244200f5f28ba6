"""The record of a plan, and how two of them differ."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from benchseal.errors import CannotProceed
from benchseal.records import brief, differences, sha256
from benchseal.run_format import Layer, Plan
from benchseal_runners.runner import Planned, Runner

LISTED = 12


def plan_record(runner: Runner, planned: Planned, layers: Mapping[str, Layer]) -> Plan[Any]:
    if not planned.units:
        raise CannotProceed(
            f"The settings leave {runner.name} nothing to do.", "Check the lists that select."
        )
    return Plan(
        protocol=runner.protocol,
        spec=planned.spec,
        units=planned.units,
        inputs=dict(planned.inputs),
        carried={name: sha256(data) for name, data in planned.carried.items()},
        layers=dict(layers),
        deviations=planned.deviations,
    )


def plan_differences(recorded: bytes, wanted: bytes, ignoring: Sequence[str] = ()) -> list[str]:
    lines = [
        f"  {place}: was {brief(old)}, is now {brief(new)}"
        for place, old, new in differences(msgspec.json.decode(recorded), msgspec.json.decode(wanted))
        if not place.startswith(tuple(ignoring))
    ]
    return [*lines[:LISTED], f"  and {len(lines) - LISTED} more"] if len(lines) > LISTED else lines
