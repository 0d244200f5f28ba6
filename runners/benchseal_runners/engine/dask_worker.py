"""What runs on a Dask worker: the same runner, once it has shown that it would make the same plan."""

import dataclasses
import tempfile
import weakref
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchseal.errors import CannotProceed
from benchseal.format.run_folder import RunnerName
from benchseal_runners.api import StageContext
from benchseal_runners.engine.packing import Packed, Packer
from benchseal_runners.engine.plans import plan_differences, plan_record
from benchseal_runners.host.provenance import code_sha256
from benchseal_runners.registry import runner_named
from benchseal_runners.settings import Settings

_MAY_DIFFER = ("layers", "spec.model", "spec.device", "spec.sandbox.cpus")
"""A worker needs neither the user's harness nor the model, and takes the device from the plan."""

_SESSIONS: "weakref.WeakSet[Session]" = weakref.WeakSet()


@dataclass(frozen=True)
class Assignment:
    token: str
    code_sha256: str
    runner: RunnerName
    settings: Settings
    ctx: StageContext


def no_notes(*_: object) -> None:
    raise CannotProceed("A Dask worker cannot write notes.")


class Session:
    """An open stage. Dask holds it as a task's result, and so lets it close when the client is gone."""

    def __init__(self, assignment: Assignment, jobs: int) -> None:
        if code_sha256() != assignment.code_sha256:
            raise CannotProceed(
                "It runs a different build of benchseal.", "Install the same build, and restart it."
            )
        self.token = assignment.token
        self._packer = Packer(assignment.settings)
        runner = runner_named(assignment.runner, assignment.settings)
        runner.skip_model()
        runner.prepare()
        recorded = self._packer.encode(assignment.ctx.plan)
        own = self._packer.encode(plan_record(runner, runner.plan({}), {}))
        if lines := plan_differences(runner, recorded, own, ignoring=_MAY_DIFFER):
            raise CannotProceed("\n".join(["Its inputs or toolchains are not those of the plan:", *lines]))
        stack = ExitStack()
        self.close = weakref.finalize(self, stack.close)
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchseal-worker-")))
        stage = dataclasses.replace(assignment.ctx.stage, jobs=jobs)
        self._do = stack.enter_context(
            runner.open(dataclasses.replace(assignment.ctx, stage=stage, work=work))
        )
        _SESSIONS.add(self)

    def perform(self, unit: str) -> Packed:
        return self._packer.perform(self._do, unit)


def close_sessions(token: str) -> None:
    """Kills the units that are still running."""
    for session in list(_SESSIONS):
        if session.token == token:
            session.close()
