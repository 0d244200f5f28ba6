"""The record of a plan, and how two of them differ."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from benchseal.errors import CannotProceed
from benchseal.format.records import brief, differences, encode, sha256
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
    """List what keeps a run from resuming."""
    return plan_differences(runner, upgraded_plan(recorded, wanted), wanted, [*ignoring, *runner.may_change])


def upgraded_plan(recorded: bytes, wanted: bytes) -> bytes:
    """Give the plan under which a recorded run goes on.

    One that an earlier release wrote takes today's version of its protocol, and what only that records. Any
    plan takes a higher limit for requests, since the replies that came in time would have done so under it.
    """
    plan, today = msgspec.json.decode(recorded), msgspec.json.decode(wanted)
    spec, wanted_spec = plan["spec"], today["spec"]
    if _is_earlier_version(plan["protocol"], today["protocol"]):
        plan["protocol"] = today["protocol"]
        spec |= {
            name: wanted_spec[name] for name in ("request_seconds", "sampling_seed") if name in wanted_spec
        }
        if spec.get("model") and "served" in (wanted_spec.get("model") or ()):
            spec["model"]["served"] = wanted_spec["model"]["served"]
    if "request_seconds" in spec and "request_seconds" in wanted_spec:
        spec["request_seconds"] = max(spec["request_seconds"], wanted_spec["request_seconds"])
    return encode(plan)


def _is_earlier_version(one: str, other: str) -> bool:
    family, _, version = one.rpartition("-v")
    other_family, _, other_version = other.rpartition("-v")
    return family == other_family and int(version) < int(other_version)


def _setting_at(place: str, runner: Runner) -> str:
    """`spec.rules.seed` in a plan is the setting `RUNNER.seed`. An input's hash has no setting."""
    if place == "spec.sandbox.backend":
        return "sandbox"
    if place == "spec.request_seconds":
        return "model.request_seconds"
    own = re.fullmatch(r"spec\.(?:rules\.|overrides\.|settings\.)?(\w+)", place)
    if own and (runner.name, own[1]) in known_keys():
        return f"{runner.name}.{own[1]}"
    return place.removeprefix("spec.")
