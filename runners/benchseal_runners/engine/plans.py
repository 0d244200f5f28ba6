"""The record of a plan, and how two of them differ."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import brief, differences, sha256
from benchseal.format.run_folder import Layer, Plan
from benchseal_runners.api import Planned, Runner
from benchseal_runners.config.loading import known_keys

LISTED = 12


def plan_record(runner: Runner, planned: Planned, layers: Mapping[str, Layer]) -> Plan[Any]:
    if not planned.units:
        raise CannotProceed(
            f"The settings leave {runner.name} nothing to do.",
            "Check the settings that select tasks, lessons or seeds.",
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


def plan_differences(
    runner: Runner, recorded: bytes, wanted: bytes, ignoring: Sequence[str] = ()
) -> list[str]:
    """Give one indented line for each difference, under the name of its setting where it has one."""
    lines = [
        f"  {_setting_at(place, runner)} changed from {brief(old)} to {brief(new)}"
        for place, old, new in differences(msgspec.json.decode(recorded), msgspec.json.decode(wanted))
        if not any(fnmatchcase(place, f"{glob}*") for glob in ignoring)
    ]
    return listed(lines)


def listed(lines: list[str]) -> list[str]:
    return [*lines[:LISTED], f"  and {len(lines) - LISTED} more"] if len(lines) > LISTED else lines


def resume_changes(runner: Runner, recorded: bytes, wanted: bytes, ignoring: Sequence[str] = ()) -> list[str]:
    """List what keeps a run from resuming. A later version of its protocol does not: it reads all records."""
    is_upgrade = _is_earlier_version(msgspec.json.decode(recorded)["protocol"], runner.protocol)
    return plan_differences(
        runner, recorded, wanted, [*ignoring, *runner.may_change, *["protocol"] * is_upgrade]
    )


def _is_earlier_version(one: str, other: str) -> bool:
    family, _, version = one.rpartition("-v")
    other_family, _, other_version = other.rpartition("-v")
    return family == other_family and int(version) < int(other_version)


def _setting_at(place: str, runner: Runner) -> str:
    """`spec.rules.seed` in a plan is the setting `RUNNER.seed`. An input's hash has no setting."""
    if place == "spec.sandbox.backend":
        return "sandbox"
    own = re.fullmatch(r"spec\.(?:rules\.|overrides\.|settings\.)?(\w+)", place)
    if own and (runner.name, own[1]) in known_keys():
        return f"{runner.name}.{own[1]}"
    return place.removeprefix("spec.")
