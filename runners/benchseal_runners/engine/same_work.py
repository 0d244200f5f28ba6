"""A reproduction runs only if the plan that it made afresh is the original's."""

from dataclasses import replace

from benchseal.analysis.reproduction import REPRODUCES, another_model
from benchseal.errors import CannotProceed
from benchseal.format.records import decode, plain
from benchseal.format.run_folder import Plan
from benchseal.verifier.run_reader import specialised
from benchseal_runners.api import Original, Planned, Runner
from benchseal_runners.engine.packing import Packer
from benchseal_runners.engine.plans import plan_differences, plan_record

_READERS_OWN = (
    *("protocol", "layers", "deviations", "carried.*.lock.json"),
    *("spec.device", "spec.sandbox", "spec.toolchains", "spec.model"),
)
"""The places at which any plan may differ from the original's. The model is compared by its own rule."""


def as_reproduction(runner: Runner, planned: Planned, original: Original, packer: Packer) -> Planned:
    """Refuse other work than the original's, and put that bundle on record."""
    wanted = packer.encode_plan(plan_record(runner, planned, {}))
    theirs, ours = original.plan, decode(wanted, specialised(Plan, type(planned.spec)))
    if cause := another_model(getattr(theirs.spec, "model", None), getattr(ours.spec, "model", None)):
        raise CannotProceed(f"Another model: {cause}.", "Name the original's, and add --resume.")
    ignoring = [*_READERS_OWN, *original.may_differ]
    if ours.protocol != theirs.protocol:
        # An earlier version records fewer settings.
        ignoring += [f"spec.{name}" for name in plain(ours.spec).keys() - plain(theirs.spec).keys()]
    if lines := plan_differences(runner, packer.encode_plan(theirs), wanted, ignoring):
        cause = "\n".join(["The work here would not be the original's:", *lines])
        raise CannotProceed(cause, "If a setting of yours causes that, change it and add --resume.")
    return replace(planned, conditions={**planned.conditions, REPRODUCES: original.manifest_sha256})
