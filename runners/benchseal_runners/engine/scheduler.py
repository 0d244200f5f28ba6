"""Take one runner from settings to summary: plan, resume, do the units, and conclude."""

import dataclasses
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from benchseal.console import say
from benchseal.errors import CannotProceed
from benchseal.explaining import explain
from benchseal.format.evidence import Evidence
from benchseal.format.run_folder import WORK, Closed, RunnerName
from benchseal.verifier.summaries import RunnerOutcome
from benchseal_runners.api import Runner, Stage, StageContext
from benchseal_runners.engine.asking_again import put_on_record, set_aside, units_to_ask_again
from benchseal_runners.engine.dispatch import Workers, dispatch, local_workers
from benchseal_runners.engine.layers import capture_layers
from benchseal_runners.engine.live_view import live_view
from benchseal_runners.engine.packing import Packed, Packer
from benchseal_runners.engine.plans import plan_record, resume_changes
from benchseal_runners.engine.resuming import changes_that_mix, keep, recorded_plan, unplanned_of
from benchseal_runners.engine.run_writer import RunnerFolder, announce, has_results
from benchseal_runners.engine.same_work import as_reproduction
from benchseal_runners.host.activity import Activity


def execute(
    run: Path, runner: Runner, *, resume: bool = False, packer: Packer | None = None
) -> RunnerOutcome:
    """Run or resume one runner, and return its outcome.

    Whatever stops the runner is put on record before it is raised.
    """
    announce(run, [runner])
    folder = RunnerFolder(run, runner, packer or Packer(runner.settings))
    with folder.locked():
        refuse_to_overwrite(run, runner.name, resume=resume)
        before = folder.read()
        evidence = before.runners[runner.name].evidence
        try:
            runner.prepare()
            if earlier := evidence or runner.original:
                runner.continue_from(earlier.plan)
            planned = runner.plan(
                {name: before.runners[name] for name in runner.rests_on if name in before.runners}
            )
            if runner.original:
                planned = as_reproduction(runner, planned, runner.original, folder.packer)
            plan = plan_record(runner, planned, capture_layers(runner.settings.layers))
            unplanned = unplanned_of(runner)
        except Exception as error:
            if not folder.has_plan:
                folder.close("stopped", _reason(error))
            raise
        encoded = folder.packer.encode_plan(plan)
        again: list[str] = []
        if evidence:
            if changes := changes_that_mix(folder, evidence, encoded, unplanned):
                raise CannotProceed(
                    "\n".join([f"Cannot resume {folder.path}:", *changes]),
                    "Go back to those settings and inputs, or choose another --out.",
                )
            if resume_changes(runner, recorded_plan(folder), encoded):
                aside = folder.start_again()
                say(f"{runner.name} starts again under the new settings. Its earlier logs are in {aside}.")
            else:
                again = units_to_ask_again(runner, evidence, plan)
                is_closed = bool(evidence.journal) and isinstance(evidence.journal[-1], Closed)
                if evidence.finished and is_closed and not again:
                    return folder.write_derived(before)
        jobs = max((stage.jobs for stage in planned.stages), default=1)
        keep(folder, unplanned)
        set_aside(folder, again)
        folder.open(encoded, planned.carried, {"jobs": str(jobs), **planned.conditions})
        try:
            put_on_record(folder)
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
    """Record why a runner was skipped."""
    folder = RunnerFolder(run, runner, packer)
    with folder.locked():
        if not folder.has_plan:
            folder.close("skipped", reason)


def refuse_to_overwrite(run: Path, runner: RunnerName, *, resume: bool) -> None:
    if not resume and has_results(run, runner):
        raise CannotProceed(
            f"{run / runner} already holds results, which are never overwritten.",
            "Add --resume to continue that run, or choose another --out.",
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
        say(f"{folder.runner.name}: carried over from an earlier run.")
        return
    for number, stage in enumerate(stages):
        evidence = _evidence(folder) if number else evidence
        if todo := tuple(unit for unit in stage.units if unit not in evidence.units):
            left = dataclasses.replace(stage, units=todo)
            ctx = StageContext(
                evidence.plan, left, evidence.units, evidence.notes, folder.run / WORK, folder.note
            )
            _do_stage(folder, ctx, [unit for unit in stage.units if unit in evidence.units])


def _do_stage(folder: RunnerFolder, ctx: StageContext, done: list[str]) -> None:
    runner, stage = folder.runner, ctx.stage
    earlier = [runner.report(ctx.plan, unit, ctx.finished[unit].result) for unit in done]
    with (
        _workers(folder, ctx) as workers,
        live_view(f"{runner.name} {stage.name}", stage.units, earlier) as view,
    ):

        def start(unit: str) -> Activity:
            folder.start(unit)
            return view.start(unit)

        def commit(unit: str, packed: Packed) -> None:
            view.finish(unit, runner.report(ctx.plan, unit, folder.commit(packed).result))

        dispatch(stage.units, workers, start, commit)


def _workers(folder: RunnerFolder, ctx: StageContext) -> AbstractContextManager[Workers[Packed]]:
    if ctx.stage.portable and folder.runner.settings.dask.scheduler:
        from benchseal_runners.engine.dask_client import cluster_workers

        return cluster_workers(folder.runner, ctx)
    return local_workers(folder.packer.performing(folder.runner, ctx), ctx.stage.jobs)
