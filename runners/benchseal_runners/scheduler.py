"""Take one runner from settings to summary: plan, resume, do the units, and conclude."""

import dataclasses
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

import msgspec
from tqdm import tqdm

from benchseal.cli import explain
from benchseal.cli.output import say
from benchseal.errors import CannotProceed
from benchseal.evidence import Evidence
from benchseal.recompute import RunnerOutcome
from benchseal.records import brief, differences, sha256
from benchseal.run_format import PLAN, WORK, Closed, Plan, RunnerName
from benchseal_runners.dispatch import Workers, dispatch, local_workers
from benchseal_runners.layers import capture_layers
from benchseal_runners.run_writer import RunnerFolder, announce
from benchseal_runners.runner import Planned, Runner, Sitting, Stage
from benchseal_runners.units import Packed, Packer


def execute(
    run: Path, runner: Runner, *, resume: bool = False, packer: Packer | None = None
) -> RunnerOutcome:
    """Whatever stops the runner is put on record before it is raised."""
    announce(run, [runner])
    folder = RunnerFolder(run, runner, packer or Packer(runner.settings))
    with folder.locked():
        refuse_to_overwrite(run, runner.name, resume=resume)
        before = folder.read()
        try:
            runner.prepare()
            planned = runner.plan(
                {name: before.runners[name] for name in runner.rests_on if name in before.runners}
            )
            plan = _plan(runner, planned)
        except Exception as error:
            if not folder.has_plan:
                folder.close("stopped", _reason(error))
            raise
        encoded = folder.packer.encode(plan)
        if evidence := before.runners[runner.name].evidence:
            _refuse_other_plan(folder.path, encoded)
            if evidence.finished and evidence.journal and isinstance(evidence.journal[-1], Closed):
                return folder.write_derived(before)
        jobs = max((stage.jobs for stage in planned.stages), default=1)
        folder.open(encoded, planned.carried, {"jobs": str(jobs), **planned.conditions})
        try:
            _do_units(folder, planned.stages)
        except BaseException as error:
            # On a full disk this fails too, and the run is left as a killed one, which resumes as well.
            with suppress(OSError):
                folder.close("stopped", _reason(error))
            raise
        outcome = folder.close("finished")
        runner.finished(run, outcome)
        return outcome


def leave_out(run: Path, runner: Runner, reason: str, packer: Packer) -> None:
    folder = RunnerFolder(run, runner, packer)
    with folder.locked():
        if not folder.has_plan:
            folder.close("skipped", reason)


def refuse_to_overwrite(run: Path, runner: RunnerName, *, resume: bool) -> None:
    if not resume and (run / runner / PLAN).exists():
        raise CannotProceed(
            f"{run / runner} already holds results, which are never overwritten.",
            "Add --resume to go on with them, or choose another --out.",
        )


def _plan(runner: Runner, planned: Planned) -> Plan[Any]:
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
        layers=capture_layers(runner.settings.layers),
        deviations=planned.deviations,
    )


def plan_differences(recorded: bytes, wanted: bytes) -> list[str]:
    changes = list(differences(msgspec.json.decode(recorded), msgspec.json.decode(wanted)))
    lines = [f"  {place}: was {brief(old)}, is now {brief(new)}" for place, old, new in changes[:12]]
    return [*lines, f"  and {len(changes) - len(lines)} more"] if len(changes) > len(lines) else lines


def _refuse_other_plan(folder: Path, wanted: bytes) -> None:
    if lines := plan_differences((folder / PLAN).read_bytes(), wanted):
        raise CannotProceed(
            "\n".join([f"{folder} cannot be resumed, because its plan was another:", *lines]),
            "Go back to those settings and inputs, or choose another --out.",
        )


def _reason(error: BaseException) -> str:
    if not isinstance(error, Exception):
        return "interrupted"
    return known.cause if (known := explain(error)) else f"{type(error).__name__}: {error}"


def _evidence(folder: RunnerFolder) -> Evidence[Any, Any, Any]:
    evidence = folder.read().runners[folder.runner.name].evidence
    assert evidence
    return evidence


def _do_units(folder: RunnerFolder, stages: tuple[Stage, ...]) -> None:
    evidence = _evidence(folder)
    if not evidence.units and (source := folder.runner.carry(evidence.plan)):
        for unit in evidence.plan.units:
            folder.carry(source, unit)
        say(f"{folder.runner.name}: carried over from an earlier run on this machine.")
        return
    for number, stage in enumerate(stages):
        evidence = _evidence(folder) if number else evidence
        if todo := tuple(unit for unit in stage.units if unit not in evidence.units):
            left = dataclasses.replace(stage, units=todo)
            sitting = Sitting(
                evidence.plan, left, evidence.units, evidence.notes, folder.run / WORK, folder.note
            )
            _do_stage(folder, sitting, len(stage.units))


def _do_stage(folder: RunnerFolder, sitting: Sitting, total: int) -> None:
    stage = sitting.stage
    # A log file gets a line every half minute; a terminal gets a live bar.
    interval: Mapping[str, Any] = {} if sys.stderr.isatty() else {"mininterval": 30, "maxinterval": 600}
    label = f"{folder.runner.name} {stage.name}"
    with (
        _workers(folder, sitting) as workers,
        tqdm(
            desc=label, total=total, initial=total - len(stage.units), smoothing=0, unit="", **interval
        ) as bar,
    ):

        def commit(packed: Packed) -> None:
            folder.commit(packed)
            bar.update()

        dispatch(stage.units, workers, folder.start, commit)


def _workers(folder: RunnerFolder, sitting: Sitting) -> AbstractContextManager[Workers]:
    return local_workers(folder.runner, sitting, folder.packer)
